"""Servers on loopback, and a client that knows only sockets and docs/remote.md."""

import json
import socket
import struct
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from pi_jev_demo.remote import Agent, Client, Limits, Server

TOKEN = "test-token"


class Raw:
    def __init__(self, address):
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=60)
        self.file = self.socket.makefile("rb")

    @staticmethod
    def frame(**fields):
        body = json.dumps(fields).encode()
        return struct.pack(">I", len(body)) + body

    def send(self, **fields):
        self.socket.sendall(self.frame(**fields))

    def read(self):
        """The next message, or None once the server has closed."""
        header = self.file.read(4)
        return json.loads(self.file.read(*struct.unpack(">I", header))) if header else None

    def until(self, **fields):
        """Every message up to and including the first with these fields."""
        seen = [self.read()]
        while not fields.items() <= seen[-1].items():
            seen.append(self.read())
        return seen

    def hello(self):
        self.send(type="hello", version=1, token=TOKEN)
        return self.read()

    def close(self):
        self.file.close()
        self.socket.close()


class Rig:
    """A scripted server. Keywords are `Limits`; `options` go to each session's Pi."""

    token = TOKEN

    def __init__(self, stack, pi="simulated", agent=None, script=None, options=(), **limits):
        agent = agent or Agent.scripted(pi=pi)
        agent = replace(agent, options=agent.options | dict(options), script=script or agent.script)
        self._stack = stack
        self.server = stack.enter_context(Server(TOKEN, agent, Limits(**limits)))
        self.address = self.server.listen()

    def client(self):
        return self._stack.enter_context(Client(self.address, TOKEN))

    def raw(self, hello=True):
        raw = self._stack.enter_context(closing(Raw(self.address)))
        if hello:
            assert raw.hello()["type"] == "hello_ok"
        return raw


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *arguments, **keywords: Rig(stack, *arguments, **keywords)


@pytest.fixture
def eventually():
    def poll(probe):
        deadline = time.monotonic() + 60
        while not (found := probe()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return found

    return poll
