"""What runs inside a chapter's kernel.

That is `start`, the recording of what each cell decided, the functions that the commands call in
there, and the course's own messages in both languages.
"""

import ast
import html
import os
import re
import sys
import time
import tomllib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

from pi_jev_demo import Jev, PiJevError, background, journal
from pi_jev_demo.errors import PiUnavailable
from pi_jev_demo.files import read_text
from pi_jev_demo.jev.answers import Answers, current_scope, describe, is_stated
from pi_jev_demo.jev.providers import JUDGE_MODEL
from pi_jev_demo.pi import confirmation
from pi_jev_demo.pi.agent import choose_pi
from pi_jev_demo.pi.install import ensure_pi, find_pi
from pi_jev_demo.pi.run import Labels, PiMode
from pi_jev_demo.policies.decision import Decision

from . import VERSION, layout, regression
from .regression import records_of

PAYLOAD = "pi-jev-cookbook"
NEEDS_REAL_PI = ("# needs real Pi", "# 需要真实的 Pi")
ASSIGNMENT = re.compile(r"^(\w+) *= *(.)", re.MULTILINE)
NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?%?(?!\w)")
PARTS = re.compile(r"(?<=[.✓✗])( )")
"""Cuts a text after each sentence or mark, and keeps the spaces."""
MOST_STEPS = 100_000
"""Turns of a mutant's loops, after which it counts as endless."""

PI_BANNERS = {
    "real": "real hooks, tools and transcripts, in a temporary folder",
    "simulated": "a small Python stand-in; cells that need real Pi are skipped",
}
JUDGE_BANNERS = {
    "live": "questions go to the service and spend its key; JUDGE = 'simulated' sends nothing",
    "recorded": "live answers, replayed from a cassette",
    "simulated": "simple heuristics; its numbers say nothing about Jev",
}
# What "auto" means is read before `start` sets these, so that running it again can undo it.
_AUTO = {name: os.environ.get(name) or "auto" for name in ("PI_JEV_PI", "PI_JEV_JUDGE")}
_AUTO_MODEL = os.environ.get(JUDGE_MODEL, "")


class Recorder:
    """Collects what a cell did, and attaches it to the cell's reply for `run` to read.

    A reply's payload is not an output, so JupyterLab shows and saves none of this.
    """

    def __init__(self) -> None:
        self._notes: dict[str, list[Any]] = defaultdict(list)
        self._paused = False
        self._shell: Any = None

    def attach(self, shell: Any) -> None:
        if self._shell is None:
            self._shell = shell
            journal.subscribe(self._observe)
            shell.events.register("post_run_cell", self._send)
            shell.input_transformers_post.append(skip_without_real_pi)
            shell.display_formatter.format = in_language(shell.display_formatter.format)

    def note(self, topic: str, *values: Any) -> None:
        if self._shell is not None:
            self._notes[topic] += values

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = before

    def _observe(self, item: object) -> None:
        if isinstance(item, Labels):
            self.note("pi", item.pi)
        if isinstance(item, Answers):
            self.note("judge", item.judge)
            if item.judge != "simulated":
                self.note("judge_model", item.model)
                self.note("stated", is_stated(item.judge))
            if current_scope.get() is not None:
                return  # a hook asked: its answers come with the decision
        if not self._paused:
            self.note("records", *records_of(item))

    def _send(self, result: Any) -> None:
        if isinstance(getattr(result, "result", None), Decision):
            self._observe(result.result)
        notes, self._notes = self._notes, defaultdict(list)
        self._shell.payload_manager.write_payload({"source": PAYLOAD, **notes})


recorder = Recorder()


def watch(pi: str, judge: str, built: bool) -> None:
    """Set the modes and record decisions in a user's own notebook, which need not call `start`.

    If its records come from `build`, they know the working folder as a temporary one.
    """
    _AUTO.update(PI_JEV_PI=pi, PI_JEV_JUDGE=judge)
    os.environ.update(_AUTO)
    here = Path.cwd()
    project = next((up for up in (here, *here.parents) if (up / ".git").exists()), here)
    regression.own_folder = (here, regression.TEMPORARY) if built else (project, ".")
    recorder.attach(_shell())


def skip_without_real_pi(lines: list[str]) -> list[str]:
    if not lines or lines[0].strip() not in NEEDS_REAL_PI or os.environ["PI_JEV_PI"] == "real":
        return lines
    recorder.note("skipped", True)
    return [f"print({message('Skipped: this cell needs real Pi, and this Pi is simulated.')!r})\n"]


def wrap_lone_strings(result: Any) -> None:
    """Where a cell tagged "yours" had a list, a string means one item, and not its letters."""
    names, cell = _shell().user_ns, result.info.raw_cell if result else ""
    assigned = frozenset(name for name, _ in ASSIGNMENT.findall(cell))
    for name in sorted(_lists_in_yours().get(assigned, ())):
        if isinstance(names.get(name), str):
            names[name] = value = [names[name]]
            taken = "`{name}` should be a list, so it is taken as {value}."
            print(message(taken, name=name, value=value))


@cache
def _lists_in_yours() -> dict[frozenset[str], set[str]]:
    """For the names that such a cell assigns, those that are lists wherever it occurs."""
    found: dict[frozenset[str], set[str]] = {}
    for chapter in layout.CHAPTERS.glob("*.py"):
        for cell in read_text(chapter).split("\n# %%"):
            if "yours" in cell.partition("\n")[0]:
                values = dict(ASSIGNMENT.findall(cell))
                lists = {name for name, first in values.items() if first == "["}
                found[frozenset(values)] = found.get(frozenset(values), lists) & lists
    return found


def check_claims(claims: str, names: dict[str, Any]) -> None:
    """Note each claim that is false. The names that claims define stay out of the chapter's."""
    names = dict(names)
    with recorder.paused():
        for statement in ast.parse(claims).body:
            try:
                exec(ast.unparse(statement), names)
            except AssertionError as error:
                recorder.note("claims", f"this claim is false: {error}")
            except Exception as error:
                recorder.note("claims", f"the claim `{ast.unparse(statement)}` raised {error!r}")


class Namespaces:
    """For `grade`: the course's names and the learner's, so that neither spoils the other."""

    def __init__(self) -> None:
        self._modules: dict[str, Any] = {}
        self._before: dict[str, Any] = {}
        self._bound: list[dict[str, Any]] = []

    def note(self) -> None:
        """Remember the names that the course's last cell has bound."""
        shell = _shell()
        names = {n: v for n, v in shell.user_ns.items() if n not in shell.user_ns_hidden}
        self._bound.append({n: v for n, v in names.items() if self._before.get(n, self) is not v})
        self._before = names

    def begin_learner(self, cells: list[int]) -> None:
        """Give the learner a namespace with only what those of the course's cells have bound."""
        shell = _shell()
        self._modules = {"course": shell.user_module, "learner": shell.prepare_user_module()[0]}
        self.use("learner")
        shell.init_user_ns()
        shell.ask_exit = lambda: None
        shell.display_formatter.active_types = ["text/plain"]
        sys.stdout = sys.stderr = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
        for number in cells:
            self.share(number)

    def share(self, cell: int) -> None:
        """Bind for the learner what that cell bound, as if they had run it."""
        vars(self._modules["learner"]).update(self._bound[cell])

    def hand_in(self, names: list[str]) -> None:
        """If the learner has the first of `names`, turn to the course's namespace with them."""
        global language
        own, language = vars(self._modules["learner"]), "en"
        if names[0] in own:
            vars(self._modules["course"]).update({n: own[n] for n in names if n in own})
            self.use("course")
            recorder.note("handed in", True)

    def use(self, whose: str) -> None:
        shell = _shell()
        shell.user_module = sys.modules["__main__"] = self._modules[whose]
        shell.user_ns = vars(shell.user_module)


namespaces = Namespaces()


def _shell() -> Any:
    from IPython.core.getipython import get_ipython  # The commands import this file without it.

    return get_ipython()


def step_counter() -> Callable[[], bool]:
    """A function that a mutant calls at each turn of its loops."""
    steps = count()

    def step() -> bool:
        if next(steps) > MOST_STEPS:
            raise RuntimeError("This loop does not end.")
        return True

    return step


_processes: list[int] = []


def count_processes() -> None:
    """Note how many this kernel has. Any more than at the first count get time to end."""
    import psutil

    def running() -> int:
        found = 0
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                found += child.status() != psutil.STATUS_ZOMBIE
        return found

    deadline = time.monotonic() + 3
    while _processes and running() > _processes[0] and time.monotonic() < deadline:
        time.sleep(0.05)
    _processes.append(running())
    recorder.note("processes", _processes[-1])


def prepare_pi(mode: str | None) -> PiMode:
    """Install Pi if it is wanted and missing. Only "auto" makes do with the simulated one."""
    mode = (mode or _AUTO["PI_JEV_PI"]).strip().lower()
    if mode not in ("auto", "real"):
        return choose_pi(mode)[0]
    try:
        ensure_pi()
    except PiUnavailable as error:
        if not os.environ.get("PI_EXE") and (own := find_pi()):
            print(
                error,
                message("Going on with the Pi {version} on PATH.", version=own.version),
                sep="\n",
            )
            os.environ["PI_EXE"] = own.argv[0]  # so that no kernel tries to install again
        elif mode == "auto":
            print(error, message("Going on with the simulated Pi."), sep="\n")
            return "simulated"
        else:
            raise
    return "real"


def choose_judge(judge: str) -> Jev:
    """`judge` is a mode, or the `provider/id` of a model in the user's Pi."""
    named = "/" in judge
    os.environ[JUDGE_MODEL] = judge if named else _AUTO_MODEL
    return Jev("live" if named else judge)


def start(
    pi: str = "auto",
    judge: str = "auto",
    *,
    version: int = 1,
    lang: str = "en",
    plots: bool = False,
) -> Jev:
    """Settle which Pi and which judge this kernel uses, say so, and return the judge.

    From here on, they are what a bare `Pi()` or `Jev()` gives. `version` is the course's when the
    notebook was built, and `lang` is the language of banners and verdicts. With `plots`, matplotlib
    loads in the background, while the first cells run and Pi starts.
    """
    global language
    language = lang
    confirmation.TRANSLATIONS = _output_phrases() if lang == "zh" else {}
    if version > VERSION:
        raise PiJevError(
            message(
                "This notebook is newer than the installed package. Upgrade pi-jev-cookbook (in a "
                "clone, run `git pull`), then restart the kernel."
            )
        )
    jev = choose_judge(_AUTO["PI_JEV_JUDGE"] if judge == "auto" else judge)
    if not (pi == "real" and find_pi()):  # `run` gives "real", and has checked Pi's files.
        pi = prepare_pi(_AUTO["PI_JEV_PI"] if pi == "auto" else pi)
    os.environ.update(PI_JEV_PI=pi, PI_JEV_JUDGE=jev.mode)
    print(message("pi:    {mode} ({meaning})", mode=pi, meaning=message(PI_BANNERS[pi])))
    meaning = message(JUDGE_BANNERS[jev.mode])
    print(message("judge: {mode} ({meaning})", mode=describe(jev.mode), meaning=meaning))
    print(
        message(
            "model: scripted (its replies are written in the cells), unless a cell names a live one"
        )
    )
    if plots:
        background.start(lambda: import_module("matplotlib.figure"))
    if shell := _shell():
        recorder.attach(shell)
        shell.events.register("post_run_cell", wrap_lone_strings)
        recorder.note("started", {"pi": pi, "judge": jev.mode})
    return jev


# What the course itself says, in the language of the notebook

language = "en"
"""Set by `start`."""

CHINESE = {
    # Banners
    "pi:    {mode} ({meaning})": "Pi：{mode}（{meaning}）",
    "judge: {mode} ({meaning})": "判断器：{mode}（{meaning}）",
    "model: scripted (its replies are written in the cells), unless a cell names a live one": (
        "模型：scripted（回复是写在单元格里的脚本），除非某个单元格指定了在线模型"
    ),
    "real hooks, tools and transcripts, in a temporary folder": (
        "真实的钩子、工具和会话记录，在临时文件夹里运行"
    ),
    "a small Python stand-in; cells that need real Pi are skipped": (
        "用 Python 写的小型替身；需要真实 Pi 的单元格会被跳过"
    ),
    "questions go to the service and spend its key; JUDGE = 'simulated' sends nothing": (
        "问题会发给在线服务，并消耗密钥的额度；设为 JUDGE = 'simulated' 则什么都不发送"
    ),
    "live answers, replayed from a cassette": "从录制文件回放的在线答案",
    "simple heuristics; its numbers say nothing about Jev": "简单的启发式规则；其数字不代表 Jev",
    "Going on with the Pi {version} on PATH.": "改用 PATH 上的 Pi {version}。",
    "Going on with the simulated Pi.": "改用模拟的 Pi。",
    "Skipped: this cell needs real Pi, and this Pi is simulated.": (
        "已跳过：这个单元格需要真实的 Pi，而当前的 Pi 是模拟的。"
    ),
    "This notebook is newer than the installed package. Upgrade pi-jev-cookbook (in a clone, run "
    "`git pull`), then restart the kernel.": (
        "此 notebook 比已安装的软件包新。请升级 pi-jev-cookbook（在克隆的仓库里运行 `git pull`），"
        "然后重启内核。"
    ),
    "This was practice, in a temporary folder. Your own Pi is unchanged: nothing to undo.": (
        "这只是在临时文件夹里的练习。你自己的 Pi 没有变化，无需撤销。"
    ),
    "`{name}` should be a list, so it is taken as {value}.": (
        "`{name}` 应该是列表，因此按 {value} 处理。"
    ),
    # Verdicts
    "passed": "通过",
    "not attempted": "尚未作答",
    "wrong": "不正确",
    "fill in the cell above, run it, then run this one.": "请填写并运行上一格，再运行这一格。",
    "{count} of {count} cases.": "{count} 个用例全部通过。",
    "{call} {mistake}; expected {expected}.\nHint: {hint}": (
        "{call} {mistake}；应为 {expected}。\n提示：{hint}"
    ),
    "gave {result}": "得到 {result}",
    "raised {error}": "抛出了 {error}",
    "delete the raise line: `raise NotImplementedError`.": (
        "请删除 `raise NotImplementedError` 这一行。"
    ),
    "Fix the error first.": "请先修复这个错误。",
    "Fix the error first. It comes from `{line}`.": "请先修复这个错误。它来自 `{line}`。",
    "The result must be of type `{wanted}`, and yours is of type `{got}`.": (
        "结果的类型应为 `{wanted}`，而你的是 `{got}`。"
    ),
    "something else": "别的结果",
    "Ask a Noul that names `{field}`, about a state with that field.": (
        "请提一个写明 `{field}` 的 Noul，并在状态里放入这个字段。"
    ),
    "Ask the `judge` that your function is given, and not `jev`.": (
        "要问传给你的函数的那个 `judge`，而不是 `jev`。"
    ),
    "Every path through your function needs a `return` with a value.": (
        "函数的每个分支都需要用 `return` 返回一个值。"
    ),
    # Comments that any chapter may have
    "your code here": "在这里写你的代码",
    "needs real Pi": "需要真实的 Pi",
    "auto, real or simulated": "可选 auto、real 或 simulated",
    "auto, live, recorded or simulated": "可选 auto、live、recorded 或 simulated",
    "if this fails, upgrade the package": "如果这一行报错，请升级软件包",
}


def message(english: str, **values: object) -> str:
    return (CHINESE.get(english, english) if language == "zh" else english).format(**values)


def in_language(format_: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap IPython's formatter, so that the library's cards and plots have Chinese words too."""

    def formatted(*arguments: Any, **options: Any) -> Any:
        data, metadata = format_(*arguments, **options)
        if language == "zh" and "text/html" in data:
            data["text/html"] = _in_chinese(data["text/html"])
        return data, metadata

    return formatted


def _in_chinese(markup: str) -> str:
    """Each text between two tags, also inside a plot's data URL, but never a tool's output."""

    def text(found: re.Match[str]) -> str:
        tag, english = found[1], html.unescape(found[2])
        if tag.startswith("<div") and "monospace" in tag:
            return found[0]
        chinese = _phrase(english)
        if chinese == english:
            chinese = "".join(map(_phrase, PARTS.split(english))).replace("。 ", "。")
        return found[0] if chinese == english else tag + html.escape(chinese)

    def plot(found: re.Match[str]) -> str:
        return b64encode(_in_chinese(b64decode(found[0]).decode()).encode()).decode()

    markup = re.sub(r"(?<=data:image/svg\+xml;base64,)[\w+/=]+", plot, markup)
    return re.sub(r"(<[^<>]*>\s*)([^<>]*[^<>\s])", text, markup)


def _phrase(english: str) -> str:
    """Its Chinese, if outputs.toml has it. There `{}` stands for a number."""
    phrases, numbers = _output_phrases(), NUMBER.findall(english)
    with_numbers = phrases.get(NUMBER.sub("{}", english), "") if numbers else ""
    return phrases.get(english) or with_numbers.format(*numbers) or english


@cache
def _output_phrases() -> dict[str, str]:
    return tomllib.loads(read_text(layout.OUTPUT_PHRASES))
