"""A course of one small chapter, in a temporary folder."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from cookbook import __main__, layout, translation
from cookbook.chapter import read_chapter

CHAPTER = """\
# %% [markdown]
# # 01 A gate
#
# It looks like this: ![a gate](figures/01_gate.svg)

# %% tags=["parameters"]
PI = "auto"
JUDGE = "auto"

# %%
from cookbook import case, check, start
from pi_jev_demo import Noul, Pi, bash, say

jev = start(PI, JUDGE)

# %% tags=["yours"]
allow_from = 0.5  # a probability

# %% tags=["other"]
allow_from = 1.1

# %%
def gate(call):
    p = jev.ask(call.state, safe=Noul("Is `command` safe to run unattended?")).safe.noul
    return "allow" if p >= allow_from else "block"

# %%
with Pi(gate=gate) as pi:
    run = pi.prompt("Look around", script=[bash("ls"), say("Done")])
    print(pi.workspace)

# %% tags=["claim"]
assert run.calls[0].ran, "ls is allowed"

# %%
# needs real Pi
pi.mode

# %% tags=["claim"]
assert pi.mode == "real", "this Pi is real"

# %% [markdown]
# ## Exercise: allow from the threshold up

# %% tags=["exercise"]
def allows(p):
    # BEGIN SOLUTION
    return p >= 0.8
    # END SOLUTION

# %% tags=["wrong"]
def allows(p):
    return p > 0.8

# %%
cases = [case(0.9, gives=True), case(0.8, gives=True, hint="0.8 is enough.")]
check(allows, *cases, case(0.79, gives=False), hint="Compare.")
"""
CHINESE = """\
<!-- cell -->
# 01 门控

如图：![门控](figures/01_gate.svg)

<!-- cell -->
## 练习：达到阈值就放行
"""
PHRASES = """\
[code]
"a probability" = "一个概率"
"0.8 is enough." = "0.8 就够了。"
"Compare." = "比较一下。"

[figures]
"Gate & judge" = "门控 & 判断器"
"""
FIGURE = "<svg><text>Gate &amp; judge</text></svg>"


@dataclass(frozen=True)
class Course:
    root: Path

    @property
    def source(self):
        return self.root / "chapters" / "01_gate.py"

    @property
    def chinese(self):
        return self.root / "zh" / "01_gate.md"

    @property
    def phrases(self):
        return self.chinese.with_suffix(".toml")

    @property
    def translation(self):
        return translation.of_chapter(read_chapter(self.source))

    def without_pi(self):
        """For tests that a Pi would only slow down."""
        start, end = CHAPTER.index("with Pi("), CHAPTER.index("# %% [markdown]\n# ## Exercise")
        self.edit(CHAPTER[start:end], "run = [allow_from] * (allow_from < 1)\n\n")
        return self

    def edit(self, old, new, path=None):
        path = path or self.source
        text = path.read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new), encoding="utf-8")


@pytest.fixture
def course(tmp_path, monkeypatch):
    course = Course(tmp_path / "我的 课程 {x}")
    figure = course.source.parent / "figures" / "01_gate.svg"
    files = {course.source: CHAPTER, course.chinese: CHINESE, course.phrases: PHRASES}
    for path, text in {**files, figure: FIGURE}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    monkeypatch.setattr(layout, "CHAPTERS", course.source.parent)
    monkeypatch.setattr(layout, "TRANSLATIONS", course.chinese.parent)
    monkeypatch.setattr(layout, "NOTEBOOKS", course.root / "notebooks")
    monkeypatch.chdir(course.root)
    course.translation.stamp()
    return course


@pytest.fixture
def cookbook(monkeypatch, capsys):
    """Runs `python -m cookbook` in this process. A `status` that is text is an error's message."""
    monkeypatch.setattr(__main__, "ensure_environment", lambda extras: None)
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)

    def run(*arguments):
        with patch.object(sys, "argv", ["cookbook", *map(str, arguments)]), patch.dict(os.environ):
            try:
                status = __main__.main()
            except SystemExit as exit:
                status = exit.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
