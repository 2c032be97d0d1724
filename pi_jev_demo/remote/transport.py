"""Ways to move bytes: a socket pair, TCP and Unix sockets. `Connection` puts frames on any."""

import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..errors import InputError
from .framing import KIB, MAX_FRAME, Decoder, Disconnected, RemoteError, encode

CHUNK = 64 * KIB
UNIX = "unix:"


def pipe() -> tuple[socket.socket, socket.socket]:
    """Two connected sockets with no address: what one sends, the other receives."""
    return socket.socketpair()


def _parse(address: str) -> tuple[str, int] | Path:
    if address.startswith(UNIX):
        return Path(address.removeprefix(UNIX)).expanduser()
    with suppress(ValueError):
        parts = urlsplit(f"//{address.strip()}")
        if parts.hostname and parts.port is not None:
            parts.hostname.encode("idna")  # as the socket will, raising a ValueError
            return parts.hostname, parts.port
    raise InputError(f"{address!r} is not an address. Write HOST:PORT or unix:PATH.")


def tcp_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _unix_socket() -> socket.socket:
    if sys.platform == "win32":
        raise InputError("Python has no Unix sockets on Windows. Use HOST:PORT.")
    return socket.socket(socket.AF_UNIX)


def _tuned(stream: socket.socket) -> socket.socket:
    if stream.family in (socket.AF_INET, socket.AF_INET6):
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # deltas are small
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # a watcher may never write
    return stream


def dial(address: str, timeout: float = 10) -> socket.socket:
    """Connect to `HOST:PORT` or `unix:PATH`."""
    place = _parse(address)
    try:
        if not isinstance(place, Path):
            return _tuned(socket.create_connection(place, timeout))
        with _unix_socket() as stream:
            stream.settimeout(timeout)
            stream.connect(str(place))
            return socket.socket(fileno=stream.detach())
    except OSError as error:
        raise Disconnected(
            f"Cannot reach {address}: {error.strerror or error}. Is `pi-jev serve` running there?"
        ) from None


class Listener:
    """A listening socket. Port 0 takes any free port; `address` says which."""

    def __init__(self, address: str) -> None:
        self._place = place = _parse(address)
        try:
            self._socket = _bind_unix(place) if isinstance(place, Path) else _bind_tcp(*place)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {address}: {error.strerror or error}. "
                "Choose another address, or free this one."
            ) from None
        self._socket.settimeout(0.1)  # closing a socket does not portably wake its accept()
        name = self._socket.getsockname()
        self.address = f"{UNIX}{name}" if isinstance(place, Path) else tcp_address(*name[:2])

    def accept(self) -> socket.socket | None:
        """The next connection, or None after a short wait."""
        try:
            return _tuned(self._socket.accept()[0])
        except TimeoutError:
            return None
        except OSError:  # reset while it queued, or no file descriptor to spare just now
            time.sleep(0.1)
            return None

    def close(self) -> None:
        self._socket.close()
        if isinstance(self._place, Path):
            self._place.unlink(missing_ok=True)


def _bind_tcp(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family)


def _bind_unix(path: Path) -> socket.socket:
    with _unix_socket() as listener:
        listener.bind(str(path))
        path.chmod(0o600)  # before listen(), so that nobody else ever connects
        listener.listen()
        return socket.socket(fileno=listener.detach())


class Connection:
    """Frames over a socket. One thread may receive while another sends."""

    def __init__(self, stream: socket.socket, *, limit: int = MAX_FRAME, stall: float = 30) -> None:
        self.decoder = Decoder(limit)
        self.bytes_received = 0
        self._stream = stream
        self._stall = stall
        stream.settimeout(stall)

    def send(self, value: object) -> None:
        self.write(encode(value))

    def write(self, data: bytes) -> None:
        try:
            for start in range(0, len(data), CHUNK):  # the timeout is per call: slow is not stalled
                self._stream.sendall(data[start : start + CHUNK])
        except OSError:
            raise Disconnected from None

    def receive(self, timeout: float | None = None) -> Any:
        """The next value. Silence between frames is fine, unless there is a `timeout`."""
        deadline = None if timeout is None else time.monotonic() + timeout
        data = b""
        while True:
            for value in self.decoder.feed(data):
                return value
            try:
                data = self._read(deadline)
            except TimeoutError:
                data = b""
                if deadline is not None or self.decoder.pending:
                    waited = self._stall if timeout is None else timeout
                    raise RemoteError("timeout", f"No whole frame came in {waited:g} s.") from None

    def _read(self, deadline: float | None) -> bytes:
        try:
            if deadline is not None:
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                self._stream.settimeout(left)
            try:
                data = self._stream.recv(CHUNK)
            finally:
                self._stream.settimeout(self._stall)
        except TimeoutError:
            raise
        except OSError:
            raise Disconnected from None
        if not data:
            raise Disconnected
        self.bytes_received += len(data)
        return data

    def finish(self, linger: float = 1) -> None:
        """Close so that the other end can still read our last frame.

        Closing with input unread resets a TCP connection, which may discard what we sent.
        """
        deadline = time.monotonic() + linger
        with suppress(OSError, Disconnected):
            self._stream.shutdown(socket.SHUT_WR)
            while True:
                self._read(deadline)
        self.close()

    def cut(self) -> None:
        """End both directions now, waking any thread that waits on them."""
        with suppress(OSError):
            self._stream.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cut()
        self._stream.close()
