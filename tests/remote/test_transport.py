import stat
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from pi_jev_demo.errors import InputError
from pi_jev_demo.remote.framing import Disconnected, RemoteError, encode
from pi_jev_demo.remote.transport import Connection, Listener, dial, pipe

unix_only = pytest.mark.skipif(sys.platform == "win32", reason="no Unix sockets")


@pytest.fixture
def socket_path():
    with tempfile.TemporaryDirectory() as folder:  # tmp_path can be too long for a socket
        yield Path(folder, "s")


@pytest.fixture(params=["pipe", "tcp", pytest.param("unix", marks=unix_only)])
def ends(request, socket_path):
    if request.param == "pipe":
        streams = pipe()
    else:
        address = "127.0.0.1:0" if request.param == "tcp" else f"unix:{socket_path}"
        with closing(Listener(address)) as listener:
            streams = dial(listener.address), listener.accept()
    near, far = (Connection(stream) for stream in streams)
    with closing(near), closing(far):
        yield near, far


def test_values_larger_than_any_buffer_cross_both_ways(ends):
    near, far = ends
    big = "请" * 1_000_000
    with ThreadPoolExecutor() as pool:
        pool.submit(near.send, big)
        pool.submit(far.send, [big])
        assert (far.receive(), near.receive()) == (big, [big])


def test_what_was_sent_before_a_close_is_still_read(ends):
    near, far = ends
    near.send("bye")
    near.close()
    assert far.receive() == "bye"
    with pytest.raises(Disconnected):
        far.receive()


def test_a_timeout_loses_no_bytes(ends):
    near, far = ends
    near.write(encode("late")[:5])
    with pytest.raises(RemoteError, match="No whole frame"):
        far.receive(timeout=0.05)
    near.write(encode("late")[5:])
    assert far.receive() == "late"


def test_cutting_a_connection_wakes_its_reader(ends):
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(ends[0].receive)
        ends[0].cut()
        assert isinstance(reading.exception(30), Disconnected)


@unix_only
def test_a_unix_socket_is_private_and_removed_afterwards(socket_path):
    with closing(Listener(f"unix:{socket_path}")):
        assert stat.S_IMODE(socket_path.stat().st_mode) == 0o600
    assert not socket_path.exists()
    with pytest.raises(Disconnected, match="pi-jev serve"):
        dial(f"unix:{socket_path}")


@unix_only
def test_a_file_in_a_sockets_place_is_left_alone(socket_path):
    socket_path.write_bytes(b"mine")
    with pytest.raises(InputError, match="Cannot listen"):
        Listener(f"unix:{socket_path}")
    assert socket_path.read_bytes() == b"mine"


def test_a_port_in_use_is_a_clear_error():
    with closing(Listener("127.0.0.1:0")) as first, pytest.raises(InputError, match="another"):
        Listener(first.address)


@pytest.mark.parametrize(
    "address", ["", "localhost", "localhost:http", "localhost:99999", "a..b:1"]
)
def test_a_malformed_address_shows_the_forms(address):
    with pytest.raises(InputError, match="HOST:PORT or unix:PATH"):
        dial(address)
