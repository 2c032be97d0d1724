"""Servers on loopback, and a client that knows only sockets and docs/remote.md."""

import json
import socket
import struct
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache

import pytest

from cookbook.loopback.chat import serve_chat
from cookbook.reuse import ReusingAgent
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

    def __init__(self, stack, agent, script=None, options=(), **limits):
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


@pytest.fixture(scope="session")
def reusing():
    """For each kind of Pi, a scripted agent whose sessions take over the Pis of earlier ones."""
    return cache(lambda pi: ReusingAgent.scripted(pi=pi))


@pytest.fixture
def serve(reusing):
    """Start a `Rig`. With `options` or `fresh`, each session launches a Pi and ends it."""

    def start(pi="simulated", agent=None, fresh=False, **keywords):
        fresh = fresh or "options" in keywords
        return Rig(stack, agent or (Agent.scripted(pi=pi) if fresh else reusing(pi)), **keywords)

    with ExitStack() as stack:
        yield start


@pytest.fixture
def eventually():
    def poll(probe):
        deadline = time.monotonic() + 60
        while not (found := probe()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return found

    return poll


@pytest.fixture
def agent_dir(home):
    folder = home / ".pi" / "agent"
    folder.mkdir(parents=True)
    own = {"defaultProvider": "loopback", "defaultModel": "default"}
    (folder / "settings.json").write_text(json.dumps(own), encoding="utf-8")
    return folder


@pytest.fixture
def chat(agent_dir):
    """The user's default model."""
    with serve_chat() as chat:
        (agent_dir / "models.json").write_text(json.dumps(chat.models_json), encoding="utf-8")
        yield chat
