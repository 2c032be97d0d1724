"""A user's refusal holds however a command is spelled. Every command here is text."""

from pathlib import Path

import pytest

from pi_jev_demo import Gate, Jev
from pi_jev_demo.policies.gate import layers
from pi_jev_demo.policies.gate.rules import local_rules, refusal
from pi_jev_demo.policies.gate.settings import GateSettings

REFUSED = {
    "git commit *": [
        *("git -C web commit -m wip", "git -c user.name=a --no-pager commit -a", "git commit"),
        *("git --git-dir .git commit -m a", "git.exe commit -m a", "/usr/bin/git -C a commit"),
    ],
    "git commit:*": ["git commit", "git -C web commit -m wip"],
    "Bash(git commit *)": ["git commit -m wip", "cd a && git commit"],
    "Bash(npm run test:*)": ["npm run test", "npm run test:unit", "npm --prefix a run test -- b"],
    "terraform apply*": ["terraform -chdir=infra apply -auto-approve"],
    "terraform apply": ["terraform -chdir=infra apply"],
    "kubectl delete pod *": ["kubectl -n prod --context=a delete -n b pod web"],
    "docker compose down*": ["docker --context a compose -f b.yml down -v"],
    "cargo publish*": ["cargo +nightly publish"],
    "git push --force*": ["git push origin main --force", "git -C a push -u --force-with-lease"],
    "rm -rf *": ["rm -fr a", "rm -r -f a", "rm a -rfv"],
    "pip install *": ["python3.12 -m pip install a", "pip -q install a"],
    "pip install*": ["pip3 install a", "python3 -u -m pip install a", "py -3 -m pip install a"],
    "docker compose up*": ["docker-compose -f a.yml up"],
    "docker rm *": ["docker container rm a"],
    "BASH(git push:*)": [
        *("cmd //c git push", "cmd.exe /C 'cd a && git push'", "fish -c 'git push origin'"),
        "powershell -NoProfile -Command 'git -C a push'",
    ],
    "git push -f*": ["git push --force origin"],
    "Bash(npm install:*)": ["npm i a", "npm.cmd install", "'C:\\nodejs\\npm.cmd' install"],
    "run_shell_command(git push)": ["git push", "git -C a push origin"],
    "Shell(curl)": ["curl a", "ls | xargs curl"],
    "pytest*": ["uv --directory a run pytest -q", "poetry -C a run pytest"],
    "prisma migrate*": ["yarn prisma migrate reset"],
    "mvn deploy*": ["mvn -q clean deploy"],
    "rm -r ~/data": ["cd /tmp && rm --recursive $HOME/data/"],
    "rm -r C:/data": ["rm -r /c/Data", "rm -r 'c:\\data'", "rm -r /mnt/c/data"],
    "vercel deploy*": ["npx -y vercel@latest deploy", "pnpm dlx vercel deploy --prod"],
}
NOT_REFUSED = {
    "git commit *": ["git -C commit status", "git --no-pager log commit", "git commit-tree a"],
    "git commit:*": ["git log --grep commit", "echo git commit"],
    "git push --force*": ["git push origin main", "git fetch --force"],
    "terraform apply": ["terraform -chdir=infra plan", "terraform apply a.plan"],
    "kubectl delete *": ["kubectl -n a get pod delete", "kubectl auth can-i delete pods"],
    "rm -rf *": ["rm -f a"],
    "git push*": ["cmd /c echo git push", "echo cmd /c git push"],
    "rm *": ["pnpm rm a", "git rm a"],
    "mvn deploy*": ["mvn clean test"],
}


def pairs(table):
    return [(pattern, command) for pattern, commands in table.items() for command in commands]


@pytest.mark.parametrize(("pattern", "command"), pairs(REFUSED))
def test_a_disallowed_command_is_refused_in_another_spelling(call, pattern, command):
    settings = GateSettings(disallowed_commands=[pattern], allowed_commands=["*"])
    assert not list(settings.never_matching())
    assert local_rules(call(command), settings).layer == "disallowed"
    assert refusal(call(command), settings).layer == "disallowed"


@pytest.mark.parametrize(("pattern", "command"), pairs(NOT_REFUSED))
def test_another_command_with_the_same_words_is_not(call, pattern, command):
    assert refusal(call(command), GateSettings(disallowed_commands=[pattern])) is None


def test_the_never_list_comes_first_and_covers_further_homes(call):
    settings = GateSettings(disallowed_commands=["rm *"])
    assert refusal(call("rm -rf /data/ada"), settings).layer == "disallowed"
    assert refusal(call("rm -rf /data/ada"), settings, [Path("/data/ada")]).layer == "never"
    assert refusal(call(tool="write", path="rm a"), settings) is None


def test_a_refusal_holds_in_a_line_of_powershell(call):
    made = call("cd web; & 'C:\\Git\\git.exe' -C a commit -m wip", tool="powershell")
    assert refusal(made, GateSettings(disallowed_commands=["git commit *"])).layer == "disallowed"


def test_claude_codes_form_also_passes_but_a_bare_colon_is_not_widened(call):
    def route(pattern, command):
        return local_rules(call(command), GateSettings(safe_commands=[pattern])).route

    assert route("Bash(npm test:*)", "npm test") == route("Bash(make *)", "make a") == "pass"
    assert (route("rake db:*", "rake db:seed"), route("rake db:*", "rake db a")) == (
        "pass",
        "judge",
    )


class TestShellTools:
    SETTINGS = GateSettings(shell_tools=["exec_command:cmd", "sh"], disallowed_commands=["make"])

    @pytest.mark.parametrize(
        ("input", "layer"),
        [
            ({"cmd": "rm -rf ~"}, "never"),
            ({"cmd": ["bash", "-lc", "rm -rf ~"]}, "never"),
            ({"cmd": "rm -rf .", "workdir": "~"}, "never"),
            ({"cmd": "make"}, "disallowed"),
            ({"cmd": "git reset --hard"}, "dangerous"),
            ({"cmd": "ls"}, "read-only"),
            ({"script": "ls"}, "scope"),
        ],
    )
    def test_the_shell_rules_apply_to_the_named_argument(self, call, input, layer):
        made = call(tool="exec_command", **input)
        assert local_rules(made, self.SETTINGS).layer == layer
        assert bool(refusal(made, self.SETTINGS)) == (layer in ("never", "disallowed"))

    def test_the_judge_and_the_record_get_the_command(self, call):
        decision = Gate(Jev("simulated"), self.SETTINGS)(call("git reset --hard", tool="sh"))
        assert decision.subject == decision.asked[0].state["command"] == "git reset --hard"
        assert decision.action == "block"


def test_a_call_on_which_the_rules_fail_is_blocked(call, monkeypatch):
    monkeypatch.setattr(layers, "catastrophe", lambda *_: 1 / 0)
    for decision in (refusal(call("ls")), Gate(Jev("simulated"))(call("ls"))):
        assert decision.is_final and "ZeroDivisionError" in decision.reason
