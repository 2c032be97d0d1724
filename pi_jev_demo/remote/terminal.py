"""The terminal view. It says what each line should be; prompt_toolkit writes what changed."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import to_filter
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    UIContent,
    UIControl,
    Window,
)
from prompt_toolkit.widgets import TextArea
from rich.cells import set_cell_size
from rich.console import Console as RichConsole
from rich.text import Text

from ..display.card import PALETTE, Card, Step, label_text
from ..errors import printable
from .client import Client, RemoteSession
from .framing import RemoteError
from .messages import Question
from .state import State
from .views import steps, unfinished

HELP = "/new /list /attach ID /close /help /quit · PgUp, PgDn scroll · Ctrl-C aborts"
ANSWERS = {"y": True, "yes": True, "是": True, "n": False, "no": False, "否": False}


class Console:
    """One session at a time: the one named, else the newest that has not ended, else a new one.

    `welcome` is shown at the start, and again on /help.
    """

    def __init__(
        self, client: Client, name: str | None = None, new: bool = False, welcome: str = ""
    ) -> None:
        self.client = client
        self.note = self._help = f"{welcome}\n{HELP}".strip()
        """The outcome of the last line, for the foot of the screen."""
        if name is None and not new:
            name = next((s.session for s in client.sessions()[::-1] if s.status != "ended"), None)
        self.session = client.create() if name is None else client.attach(name)

    def enter(self, line: str, question: Question | None = None) -> bool:
        """Act on a line, typed while `question` was on the screen. False if it was refused."""
        self.note = HELP
        try:
            self._enter(line.strip(), question)
        except RemoteError as error:
            self.note = str(error)
            return False
        return True

    def _enter(self, line: str, question: Question | None) -> None:
        session = self.session
        commands: dict[str, Callable[[], object]] = {
            "/new": lambda: self._switch(self.client.create()),
            "/list": self._list,
            "/abort": session.abort,
            "/close": session.close,
        }
        match line.split():
            case []:
                pass
            case [word] if word in commands:
                commands[word]()
            case ["/help"]:
                self.note = self._help
            case ["/attach"]:
                self._list()
            case ["/attach", name]:
                self._switch(self.client.attach(name))
            case _ if session.status == "ended":
                raise RemoteError("session_ended", "This session has ended. /new starts another.")
            case _ if question and line.lower() in ANSWERS:
                session.answer(question, ANSWERS[line.lower()])
            case _ if question:
                raise RemoteError("busy", "Answer the question first: y allows, n blocks.")
            case _ if session.status == "running":
                session.steer(line)
                self.note = "Sent as a steer, which lands after the current tool calls."
            case _:
                session.prompt(line)

    def _list(self) -> None:
        sessions = [f"{info.session} {info.status}" for info in self.client.sessions()]
        self.note = " · ".join(sessions) or "No sessions. /new starts one."

    def _switch(self, session: RemoteSession) -> None:
        left, self.session = self.session, session
        if left.id != session.id and left.status != "ended":
            self.client.detach(left.id)  # or its questions would wait for someone who cannot see


GUTTER = 10
RECONNECT_SECONDS = 1
PROMPTS = {"idle": "prompt> ", "running": "steer> ", "waiting": "allow? y/n> ", "ended": "ended> "}

_MEASURE = RichConsole()


@lru_cache(maxsize=512)
def _wrap(text: str, width: int) -> list[str]:
    """At spaces where there are any, and by columns: a Chinese character takes two."""
    return [line.plain.rstrip() for line in Text(text).wrap(_MEASURE, width, overflow="fold")]


def _rows(step: Step, width: int) -> list[StyleAndTextTuples]:
    style = f"bold {PALETTE[step.colour]}"
    actor = set_cell_size(" ".join(printable(step.actor).split()), GUTTER)
    lines = _wrap(repr(Card("", step.blocks)), max(width - GUTTER - 3, 2))
    return [
        [(style, f"{' ' * GUTTER if number else actor} │ "), ("", line)]
        for number, line in enumerate(lines)
    ]


def rows_upward(state: State, width: int) -> Iterator[StyleAndTextTuples]:
    """Screen rows from the last one up, so that a redraw costs a screenful and not a transcript."""
    groups = chain([unfinished(state)], map(steps, reversed(state.transcript)))
    for group in groups:
        for step in reversed(list(group)):
            yield from reversed(_rows(step, width))


class TranscriptPane(UIControl):
    def __init__(self, console: Console) -> None:
        self._console = console
        self._height = 0
        self.scrolled = 0
        """Rows hidden below the pane."""

    def scroll(self, pages: int) -> None:
        self.scrolled = max(self.scrolled + pages * max(self._height - 1, 1), 0)

    def create_content(self, width: int, height: int) -> UIContent:
        state = self._console.session.state
        rows = list(islice(rows_upward(state, width), self.scrolled + height))
        self._height, self.scrolled = height, max(len(rows) - height, 0)
        visible = rows[self.scrolled :][::-1]
        return UIContent(visible.__getitem__, len(visible), show_cursor=False)


class TerminalView:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._pane = TranscriptPane(console)
        self._worker = ThreadPoolExecutor(1)  # commands keep their order, and never stop the screen
        self._line = TextArea(
            prompt=lambda: PROMPTS[console.session.status],
            multiline=False,
            accept_handler=self._accept,
        )
        self._line.window.height = Dimension(min=1, max=5)
        self._line.window.dont_extend_height = to_filter(True)
        header = Window(FormattedTextControl(self._header), height=1, style="reverse")
        footer = Window(
            FormattedTextControl(self._footer),
            style=PALETTE["grey"],
            wrap_lines=True,
            dont_extend_height=True,
        )
        self._app: Application[None] = Application(
            Layout(HSplit([header, Window(self._pane), footer, self._line]), self._line),
            key_bindings=self._keys(),
            full_screen=True,
            min_redraw_interval=0.03,
        )
        console.client.watch(lambda _: self._app.invalidate())

    def run(self) -> None:
        try:
            self._app.run(pre_run=self._start)
        finally:
            self._worker.shutdown(wait=False, cancel_futures=True)

    def _start(self) -> None:
        self._app.create_background_task(self._stay_connected())

    def _header(self) -> str:
        state = self._console.session.state
        status = "disconnected" if self._console.client.error else state.status
        return printable(f" {state.id} {status} · {label_text(state.labels)} · {state.folder}")

    def _footer(self) -> str:
        if error := self._console.client.error:
            return printable(f"{error} Trying to reconnect; Ctrl-D quits.")
        return (
            "Scrolled up: PgDn returns." if self._pane.scrolled else printable(self._console.note)
        )

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        keys.add("pageup")(lambda _: self._pane.scroll(1))
        keys.add("pagedown")(lambda _: self._pane.scroll(-1))
        keys.add("c-d")(lambda _: self._app.exit())
        keys.add("c-c")(self._interrupt)
        return keys

    def _interrupt(self, _: KeyPressEvent) -> None:
        busy = self._console.session.status in ("running", "waiting")
        if busy and not self._console.client.error:
            self._app.create_background_task(self._enter("/abort"))
        elif self._line.text:
            self._line.text = ""
        else:
            self._app.exit()

    def _accept(self, buffer: Buffer) -> bool:
        self._pane.scrolled = 0
        if buffer.text.strip() == "/quit":
            self._app.exit()
        else:
            self._app.create_background_task(self._enter(buffer.text))
        return False

    async def _enter(self, line: str) -> None:
        console = self._console
        outcome = self._worker.submit(console.enter, line, console.session.question)
        if not await asyncio.wrap_future(outcome) and not self._line.text:
            self._line.buffer.insert_text(line)  # refused: what was typed is not lost
        self._app.invalidate()

    async def _stay_connected(self) -> None:
        while True:
            await asyncio.sleep(RECONNECT_SECONDS)
            if self._console.client.error:
                with suppress(RemoteError):
                    await asyncio.wrap_future(self._worker.submit(self._console.client.reconnect))
                self._app.invalidate()
