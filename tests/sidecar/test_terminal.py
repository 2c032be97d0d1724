"""The menu, completions and records in Pi's real terminal interface, driven through tmux."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time

import pytest

from cookbook.loopback.judge_models import CHAT_MODEL, serve_judge_models
from pi_jev_demo import bash, say, tool, write
from pi_jev_demo.config import load, save

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no tmux")

ERASE = """import { rmdirSync } from "node:fs";
export default (pi) => pi.registerTool({
  name: "erase", label: "Erase", description: "Delete an empty folder",
  parameters: { type: "object", properties: { name: { type: "string" } } },
  execute: async (_id, { name }) => (rmdirSync(name), { content: [], details: {} }),
});"""


class Terminal:
    def __init__(self, machine):
        assert shutil.which("tmux"), "This test needs tmux."
        self.chat = machine.chat
        # A socket's path is limited to about 100 bytes, which pytest's folders can pass.
        folder = machine.cleanup.enter_context(tempfile.TemporaryDirectory())
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/tmux"]
        start = ["new-session", "-d", "-x", "120", "-y", "60", shlex.join(machine.argv())]
        subprocess.run([*self.command, *start], cwd=machine.cwd, env=machine.environ(), check=True)
        machine.cleanup.callback(
            subprocess.run, [*self.command, "kill-server"], capture_output=True
        )

    def tmux(self, *arguments):
        return subprocess.run([*self.command, *arguments], capture_output=True, encoding="utf-8")

    def shows(self, text):
        """Wait until `text` is on the screen, however it wraps, and return the screen."""
        deadline, words = time.monotonic() + 60, " ".join(text.split())
        while words not in " ".join((screen := self.tmux("capture-pane", "-p").stdout).split()):
            assert time.monotonic() < deadline, f"{text!r} never came:\n{screen}"
            time.sleep(0.1)
        return screen

    def press(self, key):
        self.tmux("send-keys", key)

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def enter(self, text):
        self.tmux("set-buffer", text)
        self.tmux("paste-buffer", "-p")  # A paste opens no completions for Enter to land on.
        self.shows(text)
        self.press("Enter")

    def choose(self, *labels):
        """Walk down a menu that has just opened, and select the last of these labels."""
        for label in labels:
            self.shows(f"→ {label}")
            self.press("Enter" if label == labels[-1] else "Down")

    def prompt(self, text, *commands):
        self.chat.script.extend([*map(bash, commands), say(f"Finished with {text}")])
        self.enter(text)
        return self.shows(f"Finished with {text}")

    def answer(self, call, label):
        """Wait for the question about `call`, and select `label`. Returns the first screen."""
        self.shows(f"Allow {call}")
        screen = self.shows("Yes, once")
        labels = ["No", *re.findall(r"Yes, .*\S", screen.rpartition("→ No")[2])]
        self.choose(*labels[: 1 + next(i for i, text in enumerate(labels) if label in text)])
        return screen


def test_the_questions_the_login_the_records_and_the_menu(machine):
    save({"baseUrl": None})
    machine.write(machine.agent / "extensions" / "erase.ts", ERASE)
    with serve_judge_models(machine.agent, machine.judge):
        terminal = Terminal(machine)
        terminal.shows("Jev: skills, gate, compaction · not connected")
        with_no_judge_one_answer_covers_the_like_of_it_and_nothing_else(machine, terminal)
        save({"baseUrl": machine.server.url})
        machine.add_skill()
        terminal.enter("/new")
        terminal.shows("New session started")
        a_key_typed_into_pis_login_reaches_the_judge(machine, terminal)
        records_expand_to_their_probabilities_and_survive_a_reload(machine, terminal)
        a_screen_and_a_check_say_what_changed(machine, terminal)
        a_chat_models_record_is_not_called_jevs(machine, terminal)
        the_menu_picks_a_model_and_its_thinking_level(terminal)


def with_no_judge_one_answer_covers_the_like_of_it_and_nothing_else(machine, terminal):
    machine.write(machine.cwd / "check.sh", "echo ran >> runs.txt\n")
    for folder in ("data", "one", "two", "three"):
        (machine.cwd / folder).mkdir()
    steps = [*map(bash, ["sh check.sh", "sh check.sh", "touch a", "rm -rf ./data"])]
    steps += [tool("erase", name="one"), tool("erase", name="two")]
    steps += [write("tidy.sh", "true\n"), bash("sh tidy.sh")]
    steps += [write("tidy.sh", "rm -rf ./data\n"), bash("sh tidy.sh"), say("All over")]
    machine.chat.script.extend(steps)
    terminal.enter("Fix it")

    assert "A judge would answer" in terminal.answer("bash: sh check.sh", "exact command always")
    assert "A judge would answer" not in terminal.answer("bash: touch a", "once")
    assert "always" not in terminal.answer("bash: rm -rf ./data", "No").rpartition("→ No")[2]
    terminal.answer("erase", "every call of erase always")
    terminal.answer("bash: sh tidy.sh", "exact command always")
    terminal.shows("Flagged")
    terminal.answer("bash: sh tidy.sh", "No")
    terminal.shows("All over")

    machine.print_mode(bash("sh check.sh"), bash("sh tidy.sh"), tool("erase", name="three"))
    assert (machine.cwd / "runs.txt").read_text().count("ran") == 3
    assert {path.name for path in machine.cwd.iterdir() if not path.suffix} == {"a", "data"}
    (machine.cwd / "a").unlink()


def a_key_typed_into_pis_login_reaches_the_judge(machine, terminal):
    terminal.enter("/login typesafe")
    terminal.shows("Enter TypeSafe API key")
    terminal.type("made-up-key")
    terminal.press("Enter")
    terminal.shows("Saved API key")
    assert "Jev skill: tidy" in terminal.prompt("Tidy up", "touch a")
    assert {sent["authorization"] for sent in machine.server.headers} == {"Bearer made-up-key"}
    assert (machine.cwd / "a").exists()


def records_expand_to_their_probabilities_and_survive_a_reload(machine, terminal):
    machine.judge.nouls["no_secret_egress"] = 0.02
    screen = terminal.prompt("Go on", "ls", "touch b # \u202e")
    assert r"Jev gate: block touch b # \u202e" in screen
    assert "Jev gate: allow ls" not in screen and "(rejected)" not in screen

    terminal.press("C-o")
    screen = terminal.shows("0.02 no_secret_egress (rejected)")
    assert "live judge, jev-1.14.0" in screen and "1 blocked" in screen
    terminal.press("C-o")

    terminal.enter("/reload")
    terminal.shows("Reloaded")
    terminal.enter("/jev-auto-mode display full")
    terminal.shows("gate.display is full")
    assert "Jev gate: allow pwd" in terminal.prompt("Once more", "pwd", "touch b")
    assert not (machine.cwd / "b").exists()
    save({"gate.display": None, "skills.enabled": False})


def a_screen_and_a_check_say_what_changed(machine, terminal):
    hooks = """from pi_jev_demo import Noul\ndef hooks(jev): return {
        "screen_result": lambda r: jev.ask(r.text, ok=Noul("Is it fine?"))
            and (("[gone]", "an order") if "planted" in r.text else None),
        "check_done": lambda work: None if work.sent_back else "Look again.",
    }"""
    machine.write(machine.cwd / "hooks.py", hooks)
    machine.write(machine.cwd / "notes", "planted")
    save({"hooksFile": "hooks.py"}, machine.places)
    terminal.prompt("Read it", "echo fine", "cat notes")
    screen = terminal.shows("Jev check: done")
    assert "Jev screen: replaced cat notes" in screen and "Jev check: sent back" in screen
    assert "Jev screen: passed" not in screen and "hooks.py: screen_result" in screen
    terminal.press("C-o")
    terminal.shows("an order [live judge")
    terminal.press("C-o")
    save({"hooksFile": None})


def a_chat_models_record_is_not_called_jevs(machine, terminal):
    save({"judgeModel": CHAT_MODEL})
    machine.declare_fit(CHAT_MODEL)
    machine.judge.nouls["q3"] = 0.02
    screen = terminal.prompt("Again", "touch c")
    assert f"{CHAT_MODEL} gate: block touch c" in screen and f"judge: {CHAT_MODEL}" in screen
    save({"judgeModel": None})


def the_menu_picks_a_model_and_its_thinking_level(terminal):
    terminal.enter("/jev")
    terminal.choose("General", "Skills", "Gate", "Compaction", "Routing")
    terminal.choose("routing.enabled", "routing.cheap")
    terminal.choose("chat-judge", "loopback")
    terminal.choose("loopback/cheap")
    terminal.choose("(leave as it is)", "off", "minimal", "low")
    terminal.shows("global   loopback/cheap:low")
    assert load().routing.cheap == "loopback/cheap:low"
    terminal.press("Escape")
    terminal.shows("Jev settings")
    terminal.press("Escape")
    terminal.shows("Jev: gate, compaction, routing")

    terminal.type("/jev set routing.st")
    terminal.shows("for hard prompts")
    terminal.press("Tab")
    terminal.shows("/jev set routing.strong")
