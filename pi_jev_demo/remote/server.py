"""The server: it holds sessions, admits clients and carries out their commands."""

import hmac
import itertools
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

from ..errors import InputError, PiJevError
from .agent import Agent
from .framing import Disconnected, Limits, RemoteError
from .messages import (
    AnswerCommand,
    Closed,
    Command,
    CreateCommand,
    Created,
    HelloOk,
    ListCommand,
    Reply,
    SessionCommand,
    SessionInfo,
    TextCommand,
    WireModel,
    example,
    id_of,
    parse_command,
    parse_hello,
)
from .session import Peer, Session
from .transport import Connection, Listener, pipe

STOPPING = "The server is stopping."


class Server:
    """Holds sessions of `agent`, by default the scripted one, for clients that know `token`.

    Each connection has a thread that runs its commands in order, so none waits on another.
    """

    def __init__(
        self, token: str, agent: Agent | None = None, limits: Limits | None = None
    ) -> None:
        if not token.strip():
            raise InputError("A server needs a token that is not blank.")
        self._token = token.encode()
        self._agent = agent or Agent.scripted()
        self._limits = limits or Limits()
        self._id = secrets.token_hex(8)
        self._names = (f"s{number}" for number in itertools.count(1))
        self._places = threading.Semaphore(self._limits.sessions)
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._sessions: dict[str, Session] = {}
        self._strangers: dict[Connection, None] = {}  # oldest first
        self._peers: set[Peer] = set()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def listen(self, address: str = "127.0.0.1:0") -> str:
        """Accept clients at `HOST:PORT` or `unix:PATH`. Returns the address, with its port."""
        self._check_open()
        listener = Listener(address)
        self._spawn(partial(self._accept, listener))
        return listener.address

    def pipe(self) -> socket.socket:
        """A client's end of a new connection, which needs no address."""
        self._check_open()
        ours, theirs = pipe()
        self.serve(ours)
        return theirs

    def serve(self, stream: socket.socket) -> None:
        """Talk to the client at the other end of any socket, in the background."""
        limits = self._limits
        connection = Connection(stream, limit=limits.hello_bytes, stall=limits.stall_seconds)
        with self._lock:
            if self._stopping.is_set():
                return connection.close()
            if len(self._strangers) >= limits.handshakes:
                # The oldest makes way: refusing the newest would let silent ones lock everyone out.
                oldest = next(iter(self._strangers))
                del self._strangers[oldest]
                oldest.cut()
            self._strangers[connection] = None
        return self._spawn(partial(self._converse, connection))

    def close(self) -> None:
        """Stop every Pi, tell every client, and wait until nothing of ours is running."""
        with self._lock:
            self._stopping.set()
            sessions, self._sessions = list(self._sessions.values()), {}
            peers, strangers = list(self._peers), list(self._strangers)
        for connection in strangers:
            connection.cut()
        for peer in peers:
            peer.refuse(RemoteError("shutdown", STOPPING))
        with ThreadPoolExecutor(len(sessions) + len(peers) + 1) as pool:
            pool.map(Peer.dismiss, peers)
            list(pool.map(Session.close, sessions))
        with self._lock:
            threads = list(self._threads)
        for thread in threads:
            thread.join()

    def _check_open(self) -> None:
        if self._stopping.is_set():
            raise Disconnected("This server is closed. Start another with Server(...).")

    def _spawn(self, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, name="remote-server", daemon=True)
        with self._lock:
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            thread.start()

    def _accept(self, listener: Listener) -> None:
        while not self._stopping.is_set():
            if stream := listener.accept():
                self.serve(stream)
        listener.close()

    def _converse(self, connection: Connection) -> None:
        peer = Peer(connection, self._limits.outbox_bytes)
        try:
            self._admit(peer)
            while not peer.closing:  # a dropped client may have left many commands behind
                self._handle(peer, connection.receive())
        except Disconnected:
            pass
        except RemoteError as error:
            peer.refuse(error)
        finally:
            with self._lock:
                self._peers.discard(peer)
                sessions = list(self._sessions.values())
            for session in sessions:
                session.feed.detach(peer)
            peer.flush()
            connection.finish()
            with self._lock:
                self._strangers.pop(connection, None)

    def _admit(self, peer: Peer) -> None:
        hello = parse_hello(peer.connection.receive(timeout=self._limits.hello_seconds))
        if not hmac.compare_digest(hello.token.encode(errors="replace"), self._token):
            fault = "Wrong token." if hello.token else f"No token: send {example('hello')}."
            advice = "Use the one that the server printed, or its PI_JEV_TOKEN."
            raise RemoteError("bad_token", f"{fault} {advice}")
        peer.wants_snapshots = hello.snapshots
        with self._lock:
            if self._stopping.is_set():
                raise RemoteError("shutdown", STOPPING)
            if len(self._peers) >= self._limits.clients:
                raise RemoteError("limit", f"The server is full: {self._limits.clients} clients.")
            self._strangers.pop(peer.connection, None)
            self._peers.add(peer)
            peer.send(HelloOk(server=self._id, sessions=self._list()).frame())
        peer.connection.decoder.limit = self._limits.command_bytes

    def _handle(self, peer: Peer, value: object) -> None:
        try:
            peer.send(self._run(peer, parse_command(value)).frame())
        except RemoteError as error:
            peer.refuse(error, id_of(value))
        except (PiJevError, OSError) as error:
            peer.refuse(RemoteError("pi_failed", str(error)), id_of(value))

    def _run(self, peer: Peer, command: Command) -> Reply:
        if isinstance(command, ListCommand):
            with self._lock:
                return Reply(id=command.id, sessions=self._list())
        session = (
            self._create() if isinstance(command, CreateCommand) else self._find(command.session)
        )
        match command:
            case CreateCommand() | SessionCommand(type="attach"):
                session.feed.attach(peer)
            case SessionCommand(type="detach"):
                session.feed.detach(peer)
            case TextCommand(type="prompt"):
                session.prompt(command.text)
            case TextCommand(type="steer"):
                session.steer(command.text)
            case SessionCommand(type="abort"):
                session.abort()
            case AnswerCommand():
                session.answer(peer, command.question, command.allow)
            case SessionCommand(type="close"):
                self._remove(session)
        return Reply(id=command.id, session=session.id)

    def _create(self) -> Session:
        if not self._places.acquire(blocking=False):
            raise RemoteError(
                "limit", f"The server holds {self._limits.sessions} sessions. Close one first."
            )
        try:
            with self._lock:
                name = next(self._names)
            session = Session(name, self._agent, self._limits)
        except BaseException:
            self._places.release()
            raise
        with self._lock:
            if not self._stopping.is_set():
                self._sessions[name] = session
                self._broadcast(Created(**dict(session.feed.state.info())))
                return session
        session.close()
        raise RemoteError("shutdown", STOPPING)

    def _remove(self, session: Session) -> None:
        with self._lock:
            if not self._sessions.pop(session.id, None):
                return
        session.close()
        session.feed.clear()
        self._places.release()
        with self._lock:
            self._broadcast(Closed(session=session.id))

    def _find(self, name: str) -> Session:
        with self._lock:
            if name in self._sessions:
                return self._sessions[name]
            known = ", ".join(self._sessions) or "none"
        raise RemoteError("unknown_session", f"No session {name!r}. This server has: {known}.")

    def _list(self) -> list[SessionInfo]:
        return [session.feed.state.info() for session in self._sessions.values()]

    def _broadcast(self, event: WireModel) -> None:
        frame = event.frame()
        for peer in self._peers:
            peer.send(frame)
