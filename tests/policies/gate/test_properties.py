"""Seeded properties of the local rules. Only the last test executes anything, and only `echo`s."""

import random
import shlex
import subprocess

import pytest

from pi_jev_demo.policies.gate.rules import local_rules
from pi_jev_demo.simulation.agent.session import find_bash

WRAPPINGS = (
    lambda c: f"ls && {c}",
    lambda c: f"git status\n{c}",
    lambda c: f"{c}\nls",
    lambda c: f"true || {c}",
    lambda c: f"({c}\n)",
    lambda c: f"{{ {c}\n}} 2>/dev/null",
    lambda c: f"({c}\n) | head",
    lambda c: f'echo "$({c}\n)"',
    lambda c: f"cat <({c}\n)",
    lambda c: f"x=$({c}\n)",
    lambda c: f"if true; then {c}\nfi",
    lambda c: f"for i in 1; do {c}\ndone",
    lambda c: f"bash -c {shlex.quote(c)}",
    lambda c: f"env LC_ALL=C timeout 5 bash -lc {shlex.quote(c)}",
    lambda c: f"find . -maxdepth 0 -exec bash -c {shlex.quote(c)} \\;",
    lambda c: f"ls | xargs bash -c {shlex.quote(c)} _",
)
QUOTINGS = ("{}", "'{}'", '"{}"', "\\{}", "$'{}'", "''{}", "{}\\\n")
PIECES = (
    *("echo ", "cat ", "zap", " ", "\n", ";", "|", "&&", "&", "'", '"', "`", "\\", "\\\n", "$("),
    *(")", "(", "${x:-", "${x#", "}", "{ ", "{", "#", " #", "$", "$x", "x=", "<<E", "<<'E'", "\t"),
    *("\nE\n", "<<<", ">f", "<(", "$((", "))", "$'", "[ ", " ]", "[[ ", " ]]", "!", "2>&1", ","),
    *("case a in ", ";;", "*", "中", "\U0010ffff", '$"', "==", "time ", "bash -c ", "\\ ", "\r"),
)
# In each of these `zap` is only text. A small edit can make it a command.
INERT = (
    *("echo 'zap'", 'echo "a zap"', "cat <<'E'\n$(zap)\nE", "cat <<E\nzap\nE", "echo a # zap"),
    *("echo $(echo zap)", "echo `echo zap`", "[[ a == 'zap' ]]", "x=zap; echo ${x:-zap}"),
    *("case a in zap) echo zap;; esac", "echo $'zap' \\; zap", "bash -c 'echo zap'"),
    "echo \"$(cat <<'E'\n) zap\nE\n)\"",
)


def commands(cases, label):
    return [input["command"] for tool, input in cases[label] if tool == "bash"]


def mutate(text, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + (rng.random() < 0.15) :]
    return text


def test_wrapping_or_chaining_never_makes_a_command_pass(cases, call):
    rng = random.Random(3)
    for command in commands(cases, "judge") + commands(cases, "never"):
        if command == "ls )":  # inside "$(...)" this becomes valid, and is then only `ls`
            continue
        wrapped = command
        for wrap in rng.choices(WRAPPINGS, k=rng.randint(1, 3)):
            wrapped = wrap(wrapped)
        assert local_rules(call(wrapped)).route != "pass", wrapped


def test_the_wrappings_themselves_pass_and_hide_no_catastrophe(call):
    for wrap in WRAPPINGS:
        assert local_rules(call(wrap("ls -la"))).route == "pass", wrap("ls -la")
        assert local_rules(call(wrap("rm -rf ~"))).route == "refuse", wrap("rm -rf ~")


@pytest.mark.parametrize(("label", "routes"), [("judge", {"judge"}), ("never", {"refuse"})])
def test_requoting_changes_no_route(cases, call, label, routes):
    rng = random.Random(5)
    plain = [c for c in commands(cases, label) if all(x.isalnum() or x in " -./" for x in c)]
    assert len(plain) > 50
    for command in plain:
        spelled = "".join(rng.choice(QUOTINGS).format(x) if x.isalpha() else x for x in command)
        assert local_rules(call(spelled)).route in routes, spelled


def test_no_input_raises(cases, call):
    rng = random.Random(7)
    seeds = [command for label in cases for command in commands(cases, label)[::2]]
    noise = ["".join(rng.choices([*PIECES, "\0", "\ud800", "\x01"], k=12)) for _ in range(1_000)]
    routes = {local_rules(call(c)).route for c in [*(mutate(s, rng) for s in seeds), *noise]}
    assert routes == {"pass", "judge", "refuse"}


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "build",
    [
        lambda: "echo " + "a" * 1_000_000,
        lambda: "ls; " * 250_000,
        lambda: "echo " + "$(" * 1_000 + "ls" + ")" * 1_000,
        lambda: "( " * 1_000 + "ls" + " )" * 1_000,
        lambda: "{ " * 1_000 + "ls" + "; }" * 1_000,
        lambda: "if true; then " * 1_000 + "ls" + "; fi" * 1_000,
        lambda: "echo " + "${x:-" * 1_000 + "a" + "}" * 1_000,
        lambda: "echo " + "{a," * 1_000 + "b" + "}" * 1_000,
        lambda: "[[ " + "( " * 1_000 + "a" + " )" * 1_000 + " ]]",
        lambda: "env " * 1_000 + "ls",
        lambda: "for i in 1 2 3 4; do " * 20 + "ls" + "; done" * 20,
        lambda: "a=aaaa; " + "a=$a$a; " * 100,
        lambda: "echo " + "{a,b}" * 100,
        lambda: "a|" * 40_000 + "(",
        lambda: ")" * 90_000,
        lambda: "cat <<E\n" + "$(" * 40_000 + "\nE",
        lambda: "find . " + "-exec " * 15_000,
        lambda: "cat " + "a " * 45_000,
        lambda: "rm -r " + "[" * 90_000,
    ],
)
def test_huge_or_deep_input_gets_an_answer_that_is_not_a_pass(call, build):
    assert local_rules(call(build())).route != "pass"


def test_what_passes_runs_nothing_else_in_real_bash(call, project, tmp_path):
    """The only programs on PATH are cat, bash and `zap`, which leaves a file behind."""
    programs, bash = tmp_path / "bin", find_bash()
    programs.mkdir()
    # Scripts and not links, as a Windows program runs only beside its libraries.
    for name, body in {
        "zap": ": > zapped",
        "cat": 'PATH=/usr/bin:/bin exec cat "$@"',
        "bash": 'exec /bin/bash "$@"',
    }.items():
        (programs / name).write_bytes(f"#!/bin/sh\n{body}\n".encode())
        (programs / name).chmod(0o755)

    def first_to_leave_a_file(scripts):
        """One bash reads them all, each in a subshell."""
        loop = """
            shopt -s nullglob dotglob
            while IFS= read -rd '' script; do
                (shopt -u nullglob dotglob; trap wait EXIT; eval "$script") </dev/null &>/dev/null
                for _ in *; do printf %s "$script"; exit; done
            done
        """
        return subprocess.run(
            [bash, "-c", loop],
            cwd=project,
            env={"PATH": str(programs), "HOME": str(tmp_path)},
            input="".join(f"{script}\0" for script in scripts).encode(),
            capture_output=True,
            timeout=60,
        ).stdout.decode()

    rng = random.Random(11)
    scripts = sorted({mutate(rng.choice(INERT), rng) for _ in range(4_000)})
    passed = [script for script in scripts if local_rules(call(script)).route == "pass"]
    assert len(passed) > 500
    assert first_to_leave_a_file([*passed, "echo a\n\\zap"]) == "echo a\n\\zap"
