"""The client: commands that wait for their replies, and sessions that keep themselves current."""

import itertools
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, Self

from ..display.card import label_text
from .framing import Disconnected, Limits, RemoteError
from .messages import (
    VERSION,
    Closed,
    Delta,
    Error,
    Event,
    Hello,
    HelloOk,
    Id,
    Message,
    Question,
    Reply,
    SessionInfo,
    Snapshot,
    Status,
    parse_command,
    parse_event,
)
from .state import Gap, State
from .transport import Connection, dial

TIMEOUT = 60.0


class Client:
    """One connection to a server. Any thread may use it.

    `server` is an address, or a function that opens a socket, such as `Server.pipe`.
    """

    def __init__(self, server: str | Callable[[], socket.socket], token: str) -> None:
        self.error: RemoteError | None = None
        """Why the connection ended, or None while it is up."""
        self.changed = threading.Condition()
        """Held while an event is applied, and notified after it."""
        self.server_id: str | None = None
        """Which start of the server this is. A session's id means nothing to another."""
        self._open = partial(dial, server) if isinstance(server, str) else server
        self._hello = Hello(version=VERSION, token=token, snapshots=False)
        self._ids = itertools.count(1)
        self._sending = threading.Lock()
        self._replies: dict[Id | None, Future[Reply]] = {}
        self._attached: dict[str, RemoteSession] = {}
        self._stale: set[str] = set()
        self._watchers: list[Callable[[Event | None], object]] = []
        self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def bytes_received(self) -> int:
        return self._connection.bytes_received

    def sessions(self) -> list[SessionInfo]:
        return self.request("list").sessions or []

    def create(self) -> "RemoteSession":
        """Start a session, attached."""
        return self._attached[str(self.request("create").session)]

    def attach(self, session: str) -> "RemoteSession":
        self.request("attach", session=session)
        return self._attached[session]

    def detach(self, session: str) -> None:
        self.request("detach", session=session)
        with self.changed:
            self._attached.pop(session, None)

    def watch(self, watcher: Callable[[Event | None], object]) -> None:
        """Call `watcher` after each event, and with None when the connection ends.

        It runs on the thread that reads replies, so it must not send a command or take long.
        """
        self._watchers.append(watcher)

    def request(self, type: str, **fields: Any) -> Reply:
        """Send a command and wait for the reply that repeats its id."""
        id = next(self._ids)
        reply: Future[Reply] = Future()
        with self.changed:
            if self.error:
                raise Disconnected(str(self.error))
            self._replies[id] = reply
        try:
            self._send({"type": type, "id": id, **fields})
            return reply.result(TIMEOUT)
        except TimeoutError:
            raise RemoteError("timeout", f"No reply to {type} in {TIMEOUT:g} s.") from None
        finally:
            with self.changed:
                self._replies.pop(id, None)

    def reconnect(self) -> None:
        """Connect again, and take a new snapshot of each session that was attached.

        Those that are gone, as all are after a restart of the server, become "ended".
        """
        self.close()
        self._connect()
        for session in list(self._attached):
            try:
                self.attach(session)
            except RemoteError as error:
                if error.code != "unknown_session":
                    raise
                self._dispatch(Closed(session=session))

    def close(self) -> None:
        """Disconnect. Sessions live on in the server."""
        self._connection.cut()
        self._reader.join()

    def _connect(self) -> None:
        connection = Connection(self._open())
        try:
            connection.write(self._hello.frame())
            answer = parse_event(connection.receive(timeout=10))
            if isinstance(answer, Error):
                raise RemoteError(answer.code, answer.message)
            if not isinstance(answer, HelloOk):
                raise RemoteError("bad_message", f"Expected hello_ok, got {answer.type}.")
        except RemoteError:
            connection.close()
            raise
        if answer.server != self.server_id:
            self.server_id = answer.server
            for session in list(self._attached):
                self._dispatch(Closed(session=session))
        self._connection, self.error = connection, None
        self._reader = threading.Thread(target=self._read, name="remote-client", daemon=True)
        self._reader.start()

    def _send(self, command: dict[str, Any]) -> None:
        frame = parse_command(command).frame()
        if len(frame) > Limits.command_bytes:  # the server would hang up
            raise RemoteError(
                "frame_too_large", f"A command may take {Limits.command_bytes:,} bytes at most."
            )
        with self._sending:
            self._connection.write(frame)

    def _read(self) -> None:
        reason: RemoteError = Disconnected()
        try:
            while True:
                self._dispatch(parse_event(self._connection.receive()))
        except RemoteError as error:
            reason = error
        finally:
            self._connection.close()
            with self.changed:
                self.error = reason
                while self._replies:
                    self._replies.popitem()[1].set_exception(reason)
            self._announce(None)

    def _dispatch(self, event: Event) -> None:
        with self.changed:
            match event:
                case Error(id=None):
                    raise RemoteError(event.code, event.message)
                case Error() if event.id in self._replies:
                    failure = RemoteError(event.code, event.message)
                    self._replies.pop(event.id).set_exception(failure)
                case Reply() if event.id in self._replies:
                    self._replies.pop(event.id).set_result(event)
                case Snapshot():
                    self._stale.discard(event.session)
                    if event.session in self._attached:
                        self._attached[event.session].state = State(event)
                    else:
                        self._attached[event.session] = RemoteSession(self, State(event))
                case Delta() if event.session in self._attached:
                    self._apply(event)
                case Closed() if event.session in self._attached:
                    state = self._attached.pop(event.session).state
                    state.status, state.question = "ended", None
        self._announce(event)

    def _apply(self, delta: Delta) -> None:
        if delta.session in self._stale:
            return
        try:
            self._attached[delta.session].state.apply(delta)
        except Gap:
            self._stale.add(delta.session)
            self._send({"type": "attach", "id": next(self._ids), "session": delta.session})

    def _announce(self, event: Event | None) -> None:
        for watcher in self._watchers:
            watcher(event)
        with self.changed:
            self.changed.notify_all()


class RemoteSession:
    """A session that a client is attached to. Its attributes follow the server's."""

    def __init__(self, client: Client, state: State) -> None:
        self.client = client
        self.state = state
        self._server_id = client.server_id

    def __repr__(self) -> str:
        labels = label_text(self.state.labels)
        return (
            f"<session {self.id}, {self.status}, {len(self.state.transcript)} messages; {labels}>"
        )

    @property
    def id(self) -> str:
        return self.state.id

    @property
    def status(self) -> Status:
        return self.state.status

    @property
    def question(self) -> Question | None:
        return self.state.question

    @property
    def transcript(self) -> list[Message]:
        return list(self.state.transcript)

    def prompt(self, text: str) -> Self:
        """Start a run. It goes on after this returns: see `wait`."""
        return self._command("prompt", text=text)

    def steer(self, text: str) -> Self:
        """Add a message to the run under way. The model reads it before its next reply."""
        return self._command("steer", text=text)

    def abort(self) -> Self:
        return self._command("abort")

    def answer(self, question: Question, allow: bool) -> Self:
        """Answer the question that you saw. If another has taken its place, this is an error."""
        return self._command("answer", question=question.id, allow=allow)

    def close(self) -> None:
        """Stop the session's Pi and remove the session, for every client."""
        self._command("close")

    def wait(self, until: Callable[[Self], object] | None = None, timeout: float = TIMEOUT) -> Self:
        """Wait until the run ends or asks a question, or else until `until(session)` is true."""

        def reached() -> object:
            return until(self) if until else self.status != "running"

        with self.client.changed:
            self.client.changed.wait_for(lambda: reached() or self.client.error, timeout)
            if reached():
                return self
        raise self.client.error or RemoteError(
            "timeout", f"Waited {timeout:g} s for session {self.id}, which is {self.status}."
        )

    def _command(self, type: str, **fields: Any) -> Self:
        if self._server_id != self.client.server_id:
            raise RemoteError("unknown_session", f"{self.id} is gone: the server was restarted.")
        self.client.request(type, session=self.id, **fields)
        return self
