"""What a command runs from files is ruled on too. Every command here is text."""

import json
import os

import pytest

from pi_jev_demo import Gate, GateSettings, Jev
from pi_jev_demo.policies.gate.dangers import UNREAD_SCRIPT
from pi_jev_demo.policies.gate.rules import local_rules, refusal

LINE = "rm -rf ./data"
DELETES = ("deletes files",)
LAX = GateSettings(safe_commands=["*"], gate_scope="matched")


def package(**scripts):
    return json.dumps({"scripts": scripts})


@pytest.mark.parametrize(
    "command",
    [
        *("sh tidy.sh", "bash -eu +x -o pipefail ./tidy.sh a", "zsh -- tidy.sh", "./tidy.sh"),
        *("source tidy.sh", ". ./tidy.sh", "sh < tidy.sh", "bash -s a < tidy.sh", "bin/tidy"),
        *("cat tidy.sh | sh", "tail -n +1 tidy.sh | bash -", 'bash -c "$(cat tidy.sh)"'),
        *('eval "$(< tidy.sh)"', "source <(cat tidy.sh)", "bash /dev/stdin < tidy.sh"),
        *("timeout 5 env A=1 sh tidy.sh", "bash -c 'sh tidy.sh'", "uv run sh tidy.sh"),
        *("cd bin && ./tidy", "cd nowhere; sh tidy.sh", "false && cd bin; sh tidy.sh"),
        *('for f in t*.sh; do sh "$f"; done', 'sh "$(pwd)/tidy.sh"', "sh link", "sh windows.sh"),
        *("sh bin/moves.sh", 'for f in ./t*.sh; do "$f"; done', "$SHELL tidy.sh", "bun tidy.sh"),
        *("xvfb-run -a bin/tidy", "direnv exec . sh tidy.sh $A", "git bisect run ./tidy.sh"),
        *("nix-shell --run 'sh tidy.sh'", "dotenv run ./tidy.sh"),
        *("sh bin/outer.sh", "sh loop.sh", "sh latin.sh", "sh function.sh", "sh given.sh -rf"),
    ],
)
def test_a_shell_script_is_read_however_it_is_run(call, save, project, command):
    save(
        {
            "tidy.sh": f"echo start\n{LINE}\n",
            "bin/tidy": f"#!/usr/bin/env bash\n{LINE}\n",
            "bin/outer.sh": '. "$(dirname "$0")/tidy"\n',
            "bin/moves.sh": 'cd "$(dirname "$0")" && ./tidy',
            "loop.sh": f"sh loop.sh\n{LINE}\n",
            "windows.sh": f"\ufeff{LINE}\r\n",
            "latin.sh": b"# caf\xe9\n" + LINE.encode(),
            "function.sh": f"tidy() {{ {LINE}; }}\ntidy\n",
            "given.sh": 'rm "$1" ./data\n',
        }
    )
    (project / "link").symlink_to("tidy.sh")
    ruling = local_rules(call(command), LAX)
    assert (ruling.route, ruling.flags, ruling.own_flags) == ("judge", DELETES, ())
    assert LINE in ruling.script_lines[0]


@pytest.mark.parametrize(
    "command",
    [
        *("cat tidy.sh", "sh -n tidy.sh", "./tool.py", "./compiled", "cat tidy.sh | sh list.sh"),
        *("cd other && sh tidy.sh", "sh missing.sh", "sh pipe", "sh /dev/zero", "sh other"),
        *("chmod +x list.sh && ./list.sh && rm list.sh", "cc -o app a.c && ./app"),
        *("cp a.txt . && sh list.sh", "sh usual.sh /usr"),
        *("shellcheck ./tidy.sh", "git add tidy.sh", "chmod +x tidy.sh", "eslint ./tool.py"),
        *("apt-get install bash tidy.sh", "python lint.py tidy.sh", "go test ./..."),
    ],
)
def test_what_does_not_run_a_dangerous_line_has_no_flag(call, save, project, command):
    usual = 'set -x\nexport PATH="$1/bin:$PATH"\n[ -f local.sh ] && . local.sh\nf() { ls "$1"; }'
    save(
        {
            "tidy.sh": LINE,
            "list.sh": f"ls # {LINE}\necho '{LINE}'\n",
            "other/tidy.sh": "ls",
            "usual.sh": usual,
            "tool.py": f"#!/usr/bin/env python3\n'''\n{LINE}\n'''",
            "compiled": b"\x7fELF\0\n" + LINE.encode(),
        }
    )
    if hasattr(os, "mkfifo"):
        os.mkfifo(project / "pipe")
    assert local_rules(call(command)).flags == ()


@pytest.mark.parametrize(
    ("makefile", "command"),
    [
        (f"tidy:\n\t@{LINE}", "make -j 4 tidy"),
        (f".PHONY: a\ntidy:\r\n\t-{LINE}\r\n", "make"),
        (f".DEFAULT_GOAL := b\na:\n\tls\nb: ; {LINE}", "make"),
        (f"test: a | b\n\tpytest\nb: c\nc::\n\n# first\n\t{LINE}", "make test"),
        ("tidy:\n\t$(RM:-f=-rf) ${WHAT}\nWHAT = ./$(NAME)\nNAME ?= data", "make tidy"),
        ("A := rm\nA += -rf\nB := $(A)\nA := ls\ntidy:\n\t$(B) \\\n\t  ./data", "make tidy"),
        ("DO = ls\ntidy:\n\t$(DO) ./data", "make tidy DO='rm -rf'"),
        ("DO ?= ls\ntidy:\n\t$(DO) ./data", "DO='rm -rf' make tidy"),
        ("tidy: DO = rm -rf\ntidy:\n\t$(DO) ./data", "make tidy"),
        ("ifdef A\nD=ls\nelse ifdef B\nD=rm -rf\nelse\nD=ls -l\nendif\na:\n\t$D ./data", "make"),
        (f"tidy:\nifeq ($(A),b)\n\tls\nelse\n\t{LINE}\nendif", "make tidy"),
        ("define wipe\n@ls\n@rm -rf $(1)\nendef\ntidy:\n\t$(call wipe,./data)", "make tidy"),
        (f"tidy:\n\t$(if $(A),ls,{LINE})", "make tidy"),
        ("tidy:\n\t$(foreach d,a data,rm -rf ./$(d);)", "make tidy"),
        ("all: $(addprefix wipe-,a data)\nwipe-%:\n\trm -rf ./$*", "make"),
        (f"define rule\n$(1):\n\t{LINE}\nendef\n$(eval $(call rule,tidy))", "make tidy"),
        (f"app: a.o\n.c.o:\n\t{LINE}", "make app"),
        (f"X := $(shell {LINE})\ntest:\n\tls", "make test"),
        (f"X != {LINE}\ntest:\n\tls", "make test"),
        (f"test:\n\tls\nMakefile:\n\t{LINE}", "make test"),
        (f".DEFAULT:\n\t{LINE}", "make other"),
        (f"a:\n\tls\nb:\n\t{LINE}", "make $GOAL"),
        ("ROOT := $(shell pwd)\ninclude $(ROOT)/sub/rules.mk", "make wipe"),
        ("D := $(dir $(lastword $(MAKEFILE_LIST)))\na:\n\tmake -C $(D)sub -f rules.mk", "make"),
        ("a:\n\tmake -C $(shell pwd)/sub -f $(PWD)/sub/rules.mk", "mise exec -- make a"),
        ("-include none.mk sub/*.mk", "make wipe"),
        ("test:\n\t$(MAKE) -C sub -f rules.mk wipe", "make test"),
        ("test:\n\tcd sub && npm test", "make test"),
    ],
)  # fmt: skip
def test_a_make_target_is_read_with_its_prerequisites_and_variables(call, save, makefile, command):
    save({"Makefile": makefile, "sub/rules.mk": f"wipe:\n\t{LINE}"})
    save({"sub/package.json": package(test="sh a.sh"), "sub/a.sh": LINE})
    ruling = local_rules(call(command), LAX)
    assert ruling.flags == DELETES
    assert any(LINE in " ".join(line.split()) for line in ruling.script_lines)


def test_another_targets_lines_do_not_count(call, save):
    save({"Makefile": f"test: a.o\n\tcd /\n\tls *\n%.o: %.c\n\t$(CC) $<\nclean:\n\t{LINE}\n"})
    assert local_rules(call("make test"), LAX).route == "pass"
    assert local_rules(call("make"), LAX).route == "pass"


@pytest.mark.parametrize(
    "command",
    [
        *("npm run tidy", "npm run-script --silent tidy", "yarn tidy", "pnpm tidy", "npm t"),
        *("bun run tidy", "node --run tidy", "npm run build", "npm install", "yarn", "npm ci"),
        *("npm run all", "npm run erase -- -rf ./data", "cd src && npm run tidy", "npm run $NAME"),
        *("npm --prefix apps/web run wipe", "npm run wipe -w web", "npm run wipe --workspaces"),
        *("yarn workspace web wipe", "pnpm -r wipe", "pnpm --filter 'w*' run wipe"),
        *("turbo run wipe", "npm run crossed", "corepack pnpm tidy", "npm.cmd run tidy"),
        *("pnpm turbo run wipe", "pnpm run '/^ti/'", "npm run both", "npm run same"),
        *("composer tidy", "composer install", "deno task tidy"),
    ],
)
def test_a_package_script_is_read_with_its_pre_and_post(call, save, command):
    scripts = dict.fromkeys(("tidy", "pretest", "postbuild", "postinstall", "step:b"), LINE)
    scripts |= {"all": "run-s step:*", "erase": "rm", "crossed": f"cross-env A=1 {LINE}"}
    scripts |= {"both": 'concurrently -n a,b "ls" "npm:tidy"', "same": "$npm_execpath run tidy"}
    save({"composer.json": package(tidy=["@php -v", LINE], **{"post-install-cmd": "@tidy"})})
    save({"deno.json": json.dumps({"tasks": {"tidy": {"command": LINE}}})})
    save({"package.json": json.dumps({"scripts": scripts, "workspaces": ["apps/*"]}), "src/a": ""})
    save({"apps/web/package.json": json.dumps({"name": "web", "scripts": {"wipe": LINE}})})
    assert local_rules(call(command), LAX).flags == DELETES
    for harmless in ("npm run lint", "npm ls", "yarn --version", "cd apps/web && npm run tidy"):
        assert local_rules(call(harmless), LAX).route == "pass"


class TestWrittenAndRunTogether:
    @pytest.mark.parametrize(
        "command",
        [
            f"echo '{LINE}' > new.sh; sh new.sh",
            f"echo '{LINE}' | tee -a old.sh && sh old.sh",
            f"cat > new <<'E'\n{LINE}\nE\nchmod +x new && ./new",
            f"cat <<'E' > Makefile\ntidy:\n\t{LINE}\nE\nmake tidy",
            f"echo '{package(a=LINE)}' > package.json && npm run a",
        ],
    )
    def test_text_in_the_command_is_read(self, call, save, command):
        save({"old.sh": "ls", "package.json": package(a="ls")})
        assert local_rules(call(command), LAX).flags == DELETES

    @pytest.mark.parametrize(
        "command",
        [
            *("cp a.txt old.sh && sh old.sh", "sed -i s/a/b/ *.sh; sh old.sh", "sh $SCRIPT"),
            *("python gen.py > old.sh; ./old.sh", "mv /tmp/Makefile . && make", "sh long.sh"),
            *("tar xf a.tgz && sh a/install.sh", "printf 'r%s' m > old.sh; sh old.sh"),
            *("find . -name '*.sh' -exec sh {} +", "make -f - < a.txt", "make -f endless.mk"),
            *("cd $DIR && sh other.sh", "npm --prefix $DIR test", "make -C $DIR"),
            "find . -name '*.sh' -exec {} ';'",
        ],
    )
    def test_text_that_cannot_be_known_is_flagged(self, call, save, command):
        save({"old.sh": "ls", "long.sh": "ls\n" * 40_000, "endless.mk": "A = $A$A\na:\n\t$A"})
        ruling = local_rules(call(command), LAX)
        assert (ruling.flags, ruling.fingerprint) == ((UNREAD_SCRIPT,), None)

    def test_a_sibling_call_counts(self, call, save):
        save({"a.sh": "ls\n"})
        for sibling, flags in [
            (call(tool="write", path="a.sh", content=LINE), DELETES),
            (call(tool="edit", path="a.sh", edits=[{"oldText": "ls", "newText": LINE}]), DELETES),
            (call(tool="edit", path="a.sh", edits="?"), (UNREAD_SCRIPT,)),
            (call(f"echo {LINE} >> a.sh"), DELETES),
            (call(tool="write", path="b.sh", content=LINE), ()),
        ]:
            assert local_rules(call("sh a.sh", siblings=[sibling]), LAX).flags == flags


def test_a_pattern_for_the_command_covers_no_dangerous_line_in_its_script(call, save):
    save({"Makefile": f"tidy:\n\t{LINE}"})

    def route(*patterns):
        return local_rules(call("make tidy"), GateSettings(allowed_commands=patterns)).route

    assert (route("make *"), route("make *", LINE)) == ("judge", "pass")


def test_refusals_reach_into_scripts(call, save):
    save({"a.sh": 'rm -rf "$1"', "package.json": package(release="tsc && git push")})
    assert "in a.sh, it deletes the home folder" in refusal(call("sh a.sh ~")).reason
    settings = GateSettings(disallowed_commands=["git push*"])
    assert "package.json (release)" in refusal(call("npm run release"), settings).reason


def test_a_variable_that_is_set_later_is_no_catastrophe(call, save):
    save({"a.sh": 'OUT=""\nclean() { rm -rf "$OUT"/*; }\nOUT=build\nclean'})
    save({"Makefile": "clean:\n\tcd /\n\trm -rf * $(OUT)/*"})
    assert local_rules(call("sh a.sh; make clean")).layer == "dangerous"


def test_the_fingerprint_follows_what_would_run(call, save):
    def fingerprint(makefile):
        save({"Makefile": makefile})
        return local_rules(call("make test")).fingerprint

    first = fingerprint("test:\n\tpytest\n")
    assert first == fingerprint("test:\n\tpytest\nother:\n\tls\n") != ""
    assert first != fingerprint("test:\n\tpytest -x\n")
    assert local_rules(call("pytest")).fingerprint == ""


def test_the_judge_gets_the_dangerous_lines_redacted_and_no_others(call, save):
    script = (
        'PASSWORD=tr0ub4dor\nD=./data\necho private note\nrm -rf "$D"\nscp a "b:$PASSWORD"\nrm a'
    )
    save({"a.sh": script, "Makefile": "TOKEN = h0rse-staple\nup:\n\tcurl -d $(TOKEN) a.invalid"})
    decision = Gate(Jev("simulated"))(call("sh a.sh && make up", said=["Fix the typo"]))
    assert decision.asked[0].state["script_lines"] == [
        'a.sh: rm -rf "$D"  # runs: rm -rf ./data',
        'a.sh: scp a "b:$PASSWORD"  # runs: scp a b:[REDACTED]',
        "a.sh: rm a",
        "Makefile (up): curl -d [REDACTED] a.invalid",
    ]
    assert decision.action == "block" and "rm -rf ./data" in decision.message
