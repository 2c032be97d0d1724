"""An extension folder that the first release installed, running today's Python."""

import subprocess

import pytest

from cookbook.layout import CHECKOUT
from pi_jev_demo import bash
from pi_jev_demo.config import save

RELEASED = "97412f7"
FILES = ("package.json", "channel.ts", "hooks.ts", "child.ts", "everyday.ts", "index.ts")


@pytest.fixture
def pi(machine, tmp_path):
    for name in FILES:
        show = ["git", "show", f"{RELEASED}:pi_jev_demo/extension/{name}"]
        machine.write(tmp_path / "old" / name, subprocess.check_output(show, cwd=CHECKOUT).decode())
    machine.add_skill()
    return machine.rpc("-e", str(tmp_path / "old" / "index.ts"), installed=True)


def test_the_four_policies_still_work_and_it_says_to_install_again(machine, pi):
    save({"routing.cheap": "loopback/cheap", "routing.cacheSeconds": 0})
    machine.judge.level = 0
    pi.prompt("Tidy up", bash("touch a"), bash("seq 3000"))
    assert (machine.cwd / "a").exists()
    assert machine.chat.requests[0]["model"] == "cheap"
    assert "Sweep the corners" in str(machine.chat.requests[0])
    machine.judge.nouls["no_secret_egress"] = 0.01
    pi.prompt("Go on", bash("touch b"))
    assert not (machine.cwd / "b").exists()
    pi.request("compact")
    assert pi.records[-1]["outcome"] == "compacted"
    assert "Run `pi-jev install` again" in pi.notices[0]


@pytest.mark.parametrize("setting", [{"hooksFile": "hooks.py"}, {"judgeModel": "loopback/default"}])
def test_a_setting_that_it_cannot_serve_blocks_with_the_fix(machine, pi, setting):
    machine.write(machine.cwd / "hooks.py", "def hooks(jev): return {}")
    save(setting | {"gate.noJudge": "deny"}, machine.places)
    (result,) = pi.prompt("Go", bash("touch a"))
    assert not (machine.cwd / "a").exists()
    assert "`pi-jev install`" in result + str(pi.notices[1:])
