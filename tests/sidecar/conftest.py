"""A user's machine in a temporary folder: real Pi, with a judge and a chat model on loopback."""

import json
import os
import queue
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest

from cookbook.loopback.chat import serve_chat
from pi_jev_demo.config import Places
from pi_jev_demo.pi.install import EXTENSION
from pi_jev_demo.pi.rpc import RpcProcess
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


class Client:
    """An ordinary RPC client, which knows nothing of our channel."""

    def __init__(self, argv, machine):
        self.chat, self.events = machine.chat, []
        self.answers, self.dialogs = [], []
        self.settled = queue.SimpleQueue()
        self.process = RpcProcess(argv, machine.cwd, machine.environ(), self.take, self.settled.put)

    def take(self, event):
        self.events.append(event)
        if event["type"] == "agent_settled":
            self.settled.put(None)
        if event.get("method") in ("select", "input", "confirm", "editor"):
            self.dialogs.append(event)
            answer = self.answers.pop(0) if self.answers else None
            if event["method"] == "select" and answer:
                answer = next((o for o in event["options"] if o.startswith(answer)), None)
            field = "confirmed" if event["method"] == "confirm" else "value"
            reply = {"cancelled": True} if answer is None else {field: answer}
            self.process.send({"type": "extension_ui_response", "id": event["id"], **reply})

    def request(self, command, **fields):
        return self.process.request(command, **fields).result(PATIENCE)

    def slash(self, text, *answers):
        """Run a command, answering its dialogs in order. Returns what it notified."""
        self.answers[:], before = answers, len(self.notices)
        self.request("prompt", message=text)
        return "\n".join(self.notices[before:])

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
    def notices(self):
        return [event["message"] for event in self.events if event.get("method") == "notify"]

    @property
    def status(self):
        return [e["statusText"] for e in self.events if e.get("method") == "setStatus"][-1]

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

    def environ(self):
        return self.pi_command.environ(os.environ) | self.variables

    def argv(self, *arguments, installed=False):
        return [*self.pi_command.argv, *([] if installed else ["-e", str(EXTENSION)]), *arguments]

    def rpc(self, *arguments, installed=False):
        client = Client(self.argv("--mode", "rpc", *arguments, installed=installed), self)
        self.cleanup.callback(client.process.close, "The test is over.")
        return client

    def print_mode(self, *script, installed=False):
        self.chat.script.extend(script)
        return self.run(self.argv("-p", "Do it", installed=installed))

    def pi_jev(self, *arguments):
        return self.run([sys.executable, "-m", "pi_jev_demo.cli", *arguments])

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
