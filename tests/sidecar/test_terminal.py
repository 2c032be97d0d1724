"""The menu, completions and records in Pi's real terminal interface, driven through tmux."""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time

import pytest

from cookbook.loopback.judge_models import CHAT_MODEL, serve_judge_models
from pi_jev_demo import bash, say, write
from pi_jev_demo.config import load, save

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no tmux")


class Terminal:
    def __init__(self, machine):
        assert shutil.which("tmux"), "This test needs tmux."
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
        """Wait until `text` is on the screen, and return the screen."""
        deadline = time.monotonic() + 60
        while text not in (screen := self.tmux("capture-pane", "-p").stdout):
            assert time.monotonic() < deadline, f"{text!r} never came:\n{screen}"
            time.sleep(0.05)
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


@pytest.fixture
def terminal(machine):
    machine.add_skill()
    opened = Terminal(machine)
    opened.shows("Jev: skills, gate, compaction")
    return opened


def test_the_menu_picks_a_model_and_its_thinking_level(terminal):
    terminal.enter("/jev")
    terminal.choose("General", "Skills", "Gate", "Compaction", "Routing")
    terminal.choose("routing.enabled", "routing.cheap")
    terminal.choose("loopback/cheap")
    terminal.choose("(leave as it is)", "off", "minimal", "low")
    terminal.shows("global   loopback/cheap:low")
    assert load().routing.cheap == "loopback/cheap:low"
    terminal.press("Escape")
    terminal.shows("Jev settings")
    terminal.press("Escape")
    terminal.shows("Jev: skills, gate, compaction, routing")

    terminal.type("/jev set routing.st")
    terminal.shows("for hard prompts")
    terminal.press("Tab")
    terminal.shows("/jev set routing.strong")


def test_a_key_typed_into_pis_login_reaches_the_judge_at_the_next_prompt(machine, terminal):
    terminal.enter("/login typesafe")
    terminal.shows("Enter TypeSafe API key")
    terminal.type("made-up-key")
    terminal.press("Enter")
    terminal.shows("Saved API key")
    machine.chat.script.extend([bash("touch a"), say("All finished")])
    terminal.enter("Tidy up")
    terminal.shows("All finished")
    assert {sent["authorization"] for sent in machine.server.headers} == {"Bearer made-up-key"}
    assert (machine.cwd / "a").exists()


def test_records_expand_to_their_probabilities_and_survive_a_reload(machine, terminal):
    machine.judge.nouls["no_secret_egress"] = 0.02
    machine.chat.script.extend([bash("ls"), bash("touch a # \u202e"), say("All finished")])
    terminal.enter("Tidy up")
    screen = terminal.shows("All finished")
    assert "Jev skill: tidy" in screen and r"Jev gate: block touch a # \u202e" in screen
    assert "Jev gate: allow" not in screen and "(rejected)" not in screen

    terminal.press("C-o")
    screen = terminal.shows("0.02 no_secret_egress (rejected)")
    assert "live judge, jev-1.14.0" in screen and "1 blocked" in screen

    terminal.enter("/reload")
    terminal.shows("Reloaded")
    terminal.enter("/jev-auto-mode display full")
    terminal.shows("gate.display is full")
    machine.chat.script.extend([bash("pwd"), bash("touch b"), say("Finished again")])
    terminal.enter("Once more")
    assert "Jev gate: allow pwd" in terminal.shows("Finished again")
    assert not list(machine.cwd.iterdir())


def answer(terminal, command, label):
    """Wait for the question about `command`, and walk down from No to `label`."""
    screen = terminal.shows(f"Allow bash: {command}")
    labels = ["No", "Yes, once", "Yes, this exact command for", "Yes, this exact command always"]
    terminal.choose(*labels[: 1 + next(i for i, text in enumerate(labels) if label in text)])
    return screen


def test_a_session_with_no_judge_asks_once_for_each_distinct_command(machine):
    save({"baseUrl": None})
    machine.run(["git", "init"])
    test, add = "sh check.sh", "git add ."
    commit = "git -c user.name=t -c user.email=t@example.com commit -m change"
    edit = write("check.sh", "echo ran >> runs.txt\n")
    machine.chat.script.extend([edit, *map(bash, [test, test, test, add, commit]), say("All over")])
    terminal = Terminal(machine)
    terminal.shows("not connected")
    terminal.enter("Fix it")
    for command, label in [(test, "always"), (add, "for"), (commit, "once")]:
        assert "no live judge is connected" in answer(terminal, command, label)
    terminal.shows("All over")
    assert (machine.cwd / "runs.txt").read_text().count("ran") == 3
    assert "change" in machine.run(["git", "log"]).stdout

    flagged = "rm -rf ./build"
    machine.chat.script.extend([*map(bash, [add, flagged, f"{test} again"]), say("Over again")])
    terminal.enter("Once more")
    answer(terminal, flagged, "No")
    answer(terminal, f"{test} again", "No")
    terminal.shows("Over again")

    def runs_unattended():
        machine.print_mode(bash(test))
        return (machine.cwd / "runs.txt").read_text().count("ran") - 3

    assert machine.pi_jev("config", "approved").stdout.strip() == test
    assert runs_unattended() == 1
    save({"gate.disallowedCommands": ["sh *"]})
    assert runs_unattended() == 1
    save({"gate.disallowedCommands": None})
    machine.pi_jev("config", "approved", "clear")
    assert runs_unattended() == 1


def test_a_flagged_call_cannot_be_allowed_always(machine):
    save({"baseUrl": None})
    (machine.cwd / "build").mkdir()
    machine.chat.script.extend([bash("rm -rf ./build"), say("All over")])
    terminal = Terminal(machine)
    terminal.shows("not connected")
    terminal.enter("Tidy up")
    screen = terminal.shows("for the session")
    assert "→ No" in screen and "always" not in screen
    terminal.press("Enter")
    terminal.shows("All over")
    assert (machine.cwd / "build").exists()


def test_a_yes_for_the_session_holds_when_it_was_given_after_three_blocks(machine):
    save({"baseUrl": None, "gate.noJudge": "deny"})
    count = "sh -c 'echo ran >> runs.txt'; mkdir -p out"
    machine.chat.script.extend([*[bash(count)] * 5, bash("touch other"), say("All over")])
    terminal = Terminal(machine)
    terminal.shows("not connected")
    terminal.enter("Go")
    assert "after 3 blocks" in answer(terminal, count, "for")
    terminal.shows("All over")
    assert (machine.cwd / "runs.txt").read_text().count("ran") == 2
    assert not (machine.cwd / "other").exists()


def test_the_records_of_a_screen_and_a_check_say_what_changed(machine):
    hooks = """def hooks(jev): return {
        "screen_result": lambda r: ("[gone]", "an order") if "planted" in r.text else None,
        "check_done": lambda work: None if work.sent_back else "Look again.",
    }"""
    machine.write(machine.cwd / "hooks.py", hooks)
    machine.write(machine.cwd / "notes", "planted")
    save({"hooksFile": "hooks.py"}, machine.places)
    machine.chat.script.extend([bash("pwd"), bash("cat notes"), say("Over"), say("Really")])
    terminal = Terminal(machine)
    terminal.shows("hooks.py: screen_result")
    terminal.enter("Go")
    screen = terminal.shows("Jev check: done")
    assert "Jev screen: replaced cat notes" in screen and "Jev check: sent back" in screen
    assert "Jev screen: passed" not in screen
    terminal.press("C-o")
    terminal.shows("an order [no judge asked]")


def test_a_chat_models_record_is_not_called_jevs(machine):
    save({"judgeModel": CHAT_MODEL})
    machine.judge.nouls["q3"] = 0.02
    machine.chat.script.extend([bash("touch a"), say("All finished")])
    with serve_judge_models(machine.agent, machine.judge):
        terminal = Terminal(machine)
        terminal.shows(f"judge: {CHAT_MODEL}")
        terminal.enter("Tidy up")
        screen = terminal.shows("All finished")
    assert f"{CHAT_MODEL} gate: block touch a" in screen and "Jev gate" not in screen
