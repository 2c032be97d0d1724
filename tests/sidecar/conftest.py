"""A user's machine in a temporary folder: real Pi, with a judge and a chat model on loopback.

A launch of Pi costs as much as fifty prompts. So `machine.sidecar()` drives our Python with no Pi,
and the tests that take `reused` share one Pi. `machine` is for those that need their own.
"""

import json
import os
import queue
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from io import StringIO
from unittest.mock import patch

import psutil
import pytest

from cookbook.loopback.chat import serve_chat
from pi_jev_demo import bash, cli
from pi_jev_demo.config import Places
from pi_jev_demo.jev.fitness import VERDICTS_FILE
from pi_jev_demo.pi.install import EXTENSION
from pi_jev_demo.pi.rpc import Channel, RpcProcess
from pi_jev_demo.sidecar.service import Service
from pi_jev_demo.simulation.server import serve_judge
from pi_jev_demo.transcript import text_of

PATIENCE = 90
JEV = "jev-1.14.0"
"""A judge that signs with a version of Jev is spared the fitness check."""


class Judge:
    """Says yes to all and picks the first option, unless a test has told it otherwise."""

    def __init__(self):
        self.nouls, self.level, self.override = {}, 1, None

    def __call__(self, request):
        if self.override:
            return self.override(request)
        answers = {name: self.answer(name, q) for name, q in request["questions"].items()}
        return {"model": JEV, "answers": answers}

    def answer(self, name, question):
        kind = question["type"]
        if kind == "noul":
            return {"type": kind, "noul": self.nouls.get(name, 0.99)}
        options = list(question["criteria"])
        if kind == "score":
            options = [str(level) for level in range(len(options))]
        value = self.level if kind == "score" else options[0]
        chances = {option: float(option == str(value)) for option in options}
        legend = {"legend": dict(enumerate(question["criteria"]))} if kind == "score" else {}
        return {"type": kind, kind: value, "confidence": 1, "probabilities": chances} | legend


class User:
    """Sees notices and the status line, and takes the answer to each dialog from `answers`."""

    def __init__(self):
        self.events, self.answers, self.dialogs = [], [], []

    def answer(self, dialog):
        self.dialogs.append(dialog)
        answer = self.answers.pop(0) if self.answers else None
        if dialog["method"] == "select" and answer:
            return next((option for option in dialog["options"] if option.startswith(answer)), None)
        return answer

    def slash(self, text, *answers):
        """Run a command, answering its dialogs in order. Returns what it notified."""
        self.answers[:], before = answers, len(self.notices)
        self.type(text)
        return "\n".join(self.notices[before:])

    @property
    def notices(self):
        return [event["message"] for event in self.events if event.get("method") == "notify"]

    @property
    def status(self):
        return [e["statusText"] for e in self.events if e.get("method") == "setStatus"][-1]


class Sidecar(User):
    """Our Python in this process, with this class in the place of Pi. It runs no tool."""

    def __init__(self, cwd, mode):
        super().__init__()
        self.records, self.keys = [], {}
        self.about = {"cwd": str(cwd), "mode": mode, "has_ui": mode != "print", "session": "one"}
        self.channel = Channel(Service().handle)

    def send(self, hook, **payload):
        replies, exchange = queue.SimpleQueue(), uuid.uuid4().hex
        message = {"hook": hook, "payload": {"forced": False, **self.about, **payload}}
        while True:
            self.channel.receive({"id": exchange, **message}, replies.put)
            reply = replies.get(timeout=PATIENCE)
            for effect in reply["effects"]:
                self.do(*effect)
            if "call" not in reply:
                break
            message = {"answer": self.do(*reply["call"])}
        if "error" in reply:
            self.do("notify", reply["error"])
        return reply.get("result")

    def do(self, method, first=None, second=None, *_):
        match method:
            case "notify":
                self.events.append({"method": "notify", "message": first})
            case "status":
                self.events.append({"method": "setStatus", "statusText": first})
            case "record":
                self.records.append(first)
            case "key":
                return self.keys.get(first)
            case "select" | "confirm" | "input" | "editor":
                return self.answer({"method": method, "title": first, "options": second})
        return None

    def type(self, text):
        command, _, rest = text.removeprefix("/").partition(" ")
        self.send("command", command=command, text=rest)

    def begin(self):
        """The start of a prompt, in a Pi with no skills and no model."""
        self.send("before_agent_start", prompt="Go", user_messages=[], skills=[], model=None)

    def refusal(self, step, *answers):
        """Why the call is blocked, or None if Pi would run it."""
        step, self.answers[:] = bash(step) if isinstance(step, str) else step, answers
        reply = self.send(
            "tool_call", id="1", tool=step.tool, input=step.input, user_messages=["Go"]
        )
        return None if reply.get("allow") else reply["reason"]

    def allows(self, step, *answers):
        return self.refusal(step, *answers) is None


class Client(User):
    """An ordinary RPC client, which knows nothing of our channel."""

    def __init__(self, argv, machine):
        super().__init__()
        self.chat = machine.chat
        self.settled = queue.SimpleQueue()
        self.process = RpcProcess(argv, machine.cwd, machine.environ(), self.take, self.settled.put)

    def take(self, event):
        self.events.append(event)
        if event["type"] == "agent_settled":
            self.settled.put(None)
        if event.get("method") in ("select", "input", "confirm", "editor"):
            answer = self.answer(event)
            field = "confirmed" if event["method"] == "confirm" else "value"
            reply = {"cancelled": True} if answer is None else {field: answer}
            self.process.send({"type": "extension_ui_response", "id": event["id"], **reply})

    def request(self, command, **fields):
        return self.process.request(command, **fields).result(PATIENCE)

    def type(self, text):
        self.request("prompt", message=text)

    def start(self, text, *script):
        self.chat.script.clear()
        self.chat.script.extend(script)
        self.request("prompt", message=text)

    def prompt(self, text, *script):
        """Run a prompt to its end. Returns the text of each tool result."""
        before = len(self.events)
        self.start(text, *script)
        assert self.settled.get(timeout=PATIENCE) is None
        ends = [event for event in self.events[before:] if event["type"] == "tool_execution_end"]
        return [text_of(event["result"]) for event in ends]

    @property
    def records(self):
        entries = self.request("get_entries")["entries"]
        return [e["data"] for e in entries if e.get("customType") == "pi-jev-decision"]

    @property
    def pythons(self):
        children = psutil.Process(self.process.pid).children(recursive=True)
        alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
        return [child for child in alive if "pi_jev_demo.sidecar" in " ".join(child.cmdline())]


class Machine:
    def __init__(self, pi_command, cwd, cleanup):
        self.pi_command, self.cwd, self.cleanup = pi_command, cwd, cleanup
        self.places, self.judge = Places(cwd), Judge()
        self.agent = self.places.agent
        self.server = cleanup.enter_context(serve_judge(self.judge))
        self.chat = cleanup.enter_context(serve_chat())
        self.variables = {"PI_JEV_PYTHON": sys.executable}
        # Should a bug send anything towards a real provider, it ends at our own server.
        proxy = self.server.url.removesuffix("/v1/systemone")
        for name, value in {"https_proxy": proxy, "no_proxy": "127.0.0.1"}.items():
            self.variables |= {name: value, name.upper(): value}
        self.set_up()

    def set_up(self):
        self.write(self.agent / "models.json", self.chat.models_json)
        own = {"defaultProvider": "loopback", "defaultModel": "default", "quietStartup": True}
        self.write(self.agent / "settings.json", own | {"compaction": {"keepRecentTokens": 1}})
        self.write(self.agent / "jev.json", {"baseUrl": self.server.url})

    def write(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")

    def wait_for(self, path):
        deadline = time.monotonic() + PATIENCE
        while not path.exists():
            assert time.monotonic() < deadline, f"{path} never came"
            time.sleep(0.02)

    def add_skill(self):
        skill = "---\nname: tidy\ndescription: Tidying up\n---\nSweep the corners first.\n"
        self.write(self.agent / "skills" / "tidy" / "SKILL.md", skill)

    def declare_fit(self, *models):
        """As if these models in Pi had passed the fitness check, whatever they answer."""
        verdict = {"version": 1, "signature": None, "fit": True, "found": ""}
        lines = [json.dumps(verdict | {"judge": model}) for model in models]
        self.write(self.agent / VERDICTS_FILE, "\n".join(lines))

    def environ(self):
        return self.pi_command.environ(os.environ) | self.variables

    def argv(self, *arguments, installed=False):
        return [*self.pi_command.argv, *([] if installed else ["-e", str(EXTENSION)]), *arguments]

    def rpc(self, *arguments, installed=False):
        client = Client(self.argv("--mode", "rpc", *arguments, installed=installed), self)
        self.cleanup.callback(client.process.close, "The test is over.")
        return client

    def sidecar(self, mode="tui"):
        return Sidecar(self.cwd, mode)

    def print_mode(self, *script, installed=False):
        self.chat.script.extend(script)
        return self.run(self.argv("-p", "Do it", installed=installed))

    def pi_jev(self, *arguments):
        """Run the command in this process, and return what a subprocess would."""
        out, errors = StringIO(), StringIO()
        with (
            chdir(self.cwd),
            patch.dict(os.environ, self.environ()),
            patch("sys.argv", ["pi-jev", *arguments]),
            redirect_stdout(out),
            redirect_stderr(errors),
            pytest.raises(SystemExit) as stop,
        ):
            cli.main()
        status = stop.value.code or 0
        if isinstance(status, str):
            print(status, file=errors)
            status = 1
        return subprocess.CompletedProcess(arguments, status, out.getvalue(), errors.getvalue())

    def run(self, argv):
        return subprocess.run(
            argv,
            cwd=self.cwd,
            env=self.environ(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )


@pytest.fixture
def machine(pi_command, tmp_path):
    project = tmp_path / "my 项目"
    project.mkdir()
    with ExitStack() as cleanup:
        yield Machine(pi_command, project, cleanup)


class ReusedMachine(Machine):
    """Its Pi outlives a test. A new session starts our Python again, and rereads Pi's files.

    Pi itself trusts the project, which must give our own files no trust.
    """

    pi = None

    def rpc(self):
        if self.pi:
            self.pi.request("abort")
            self.pi.request("new_session")
            self.pi.events.clear(), self.pi.dialogs.clear(), self.pi.answers.clear()
            self.pi.settled = queue.SimpleQueue()
        self.pi = self.pi or super().rpc("--approve")
        return self.pi

    def wipe(self):
        for path in [*self.cwd.iterdir(), *self.agent.iterdir()]:
            if path.name != "sessions":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        for sent in (self.server.requests, self.server.headers, self.chat.requests):
            sent.clear()
        self.chat.script.clear()
        self.judge.__init__()
        self.set_up()


@pytest.fixture(scope="session")
def _reused(pi_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reused")
    with ExitStack() as cleanup:
        with patch.dict(os.environ, PI_CODING_AGENT_DIR=str(folder / ".pi" / "agent")):
            (folder / "my 项目").mkdir()
            machine = ReusedMachine(pi_command, folder / "my 项目", cleanup)
        yield machine


@pytest.fixture
def reused(_reused, monkeypatch):
    """A machine as good as new, whose `rpc()` launches nothing after the first time."""
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(_reused.cwd.parent))
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(_reused.agent))
    _reused.wipe()
    return _reused
