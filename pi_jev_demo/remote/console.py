"""What the prompt line of the terminal view does. Nothing here draws."""

from collections.abc import Callable

from .client import Client, RemoteSession
from .errors import RemoteError
from .messages import Question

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
