"""What only a real connection shows. A client that failed to leave would hang these tests."""

import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event, Thread

import httpx
import pytest

from pi_jev_demo.jev import errors
from pi_jev_demo.jev.answers import Scope
from pi_jev_demo.jev.client import Client
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.jev.questions import Noul
from pi_jev_demo.simulation.server import serve_judge

SAFE = Noul("Is it safe?")
HOUR = 3600
BODY = json.dumps({"answers": {"safe": {"type": "noul", "noul": 1}}}).encode()


@contextmanager
def one_connection(talk):
    """A server that accepts a single connection, and gives it to `talk`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with suppress(OSError), listener.accept()[0] as connection:
                talk(connection)

        Thread(target=serve, daemon=True).start()
        yield Endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}/v1/systemone")


@pytest.mark.parametrize(
    "opening",
    [b"HTTP/1.1 200 OK\r\nx-slow: ", b"HTTP/1.1 200 OK\r\ncontent-length: 999999\r\n\r\n"],
    ids=["headers", "body"],
)
def test_a_server_that_drips_bytes_cannot_outlast_the_deadline(opening):
    over = Event()

    def drip(connection):
        connection.sendall(opening)
        while not over.wait(0.02):
            connection.sendall(b"x")

    with one_connection(drip) as endpoint, Client(endpoint, timeout=HOUR, deadline=0.4) as judge:
        with pytest.raises(errors.Timeout):
            judge.ask("ls", safe=SAFE)
        over.set()


@pytest.mark.parametrize("waiting_for", ["a reply", "a retry"])
def test_an_abort_ends_the_wait(waiting_for):
    scope, over = Scope(), Event()

    def answer(request):
        if waiting_for == "a reply":
            scope.abort.set()
            over.wait()
        else:
            Thread(target=lambda: over.wait(0.2) or scope.abort.set()).start()
        return httpx.Response(429, headers={"retry-after": "1000"})

    with serve_judge(answer) as server, scope.entered():
        with pytest.raises(errors.Aborted):
            Client(Endpoint(server.url), timeout=HOUR, deadline=HOUR).ask("ls", safe=SAFE)
        over.set()
    assert len(server.requests) == 1


def test_requests_share_one_connection_and_may_be_compressed():
    packed = gzip.compress(BODY)
    head = f"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ncontent-length: {len(packed)}\r\n\r\n"

    def talk(connection):
        while received := connection.recv(65536):
            if received.endswith(b"}"):
                connection.sendall(head.encode() + packed)

    with one_connection(talk) as endpoint, Client(endpoint, retries=0) as judge:
        assert [judge.ask("ls", safe=SAFE).safe.noul for _ in range(3)] == [1, 1, 1]


def test_a_server_that_hangs_up_is_unavailable():
    with (
        one_connection(lambda connection: connection.recv(65536)) as endpoint,
        pytest.raises(errors.Unavailable, match="could not be reached"),
    ):
        Client(endpoint, retries=0).ask("ls", safe=SAFE)


def test_threads_get_their_own_answers():
    def echo(request):
        return {"answers": {"safe": {"type": "noul", "noul": request["state"][0] / 100}}}

    with serve_judge(echo) as server, Client(Endpoint(server.url)) as judge:
        with ThreadPoolExecutor(4) as pool:
            got = list(pool.map(lambda n: judge.ask([n], safe=SAFE).safe.noul, range(40)))
        assert got == [n / 100 for n in range(40)]


def test_another_host_is_reached_through_the_proxy(monkeypatch):
    with serve_judge() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.split("/")[2])
        monkeypatch.setenv("no_proxy", "fc00::/7,[::1]")
        with pytest.raises(errors.BadRequest, match="404"):  # The server, which is no real proxy.
            Client(Endpoint("http://judge.invalid/v1/systemone"), "key").ask("ls", safe=SAFE)


def test_loopback_is_reached_past_a_proxy(monkeypatch):
    with serve_judge() as server, serve_judge() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1/systemone"))
        monkeypatch.setenv("no_proxy", "")
        assert Client(Endpoint(server.url)).ask("ls", safe=SAFE).safe.noul > 0.5
