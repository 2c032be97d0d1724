"""Remote sessions: one server that holds agents, and clients that drive and watch them.

From the bottom up: `framing`, `messages`, `transport`, then `server` and `client`, then the two
views, `terminal` and `views`. docs/remote.md describes the protocol.
"""

from .agent import Agent
from .client import Client, RemoteSession
from .framing import Disconnected, Limits, RemoteError
from .server import Server
from .views import LiveView, card

__all__ = [
    "Agent",
    "Client",
    "Disconnected",
    "Limits",
    "LiveView",
    "RemoteError",
    "RemoteSession",
    "Server",
    "card",
]
