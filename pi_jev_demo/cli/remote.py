"""`pi-jev serve` and `pi-jev attach`."""

import os
import secrets
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError, printable
from ..jev.answers import describe
from .options import JudgeOption, get_judge, say, settings, warn

HOST = "127.0.0.1"
PORT = 7411
TOKEN_VARIABLE = "PI_JEV_TOKEN"


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = PORT,
    host: Annotated[
        str, typer.Option(help="Nothing is encrypted: prefer SSH to changing this.")
    ] = HOST,
    socket: Annotated[Path | None, typer.Option(help="Listen on this Unix socket instead.")] = None,
    scripted: Annotated[
        bool, typer.Option("--scripted", help="A calculator in a temporary folder. Needs no key.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(help="PROVIDER/ID. By default your Pi's default model.")
    ] = None,
    cwd: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Where sessions work. By default, here."),
    ] = None,
    judge: JudgeOption = None,
    attach: Annotated[bool, typer.Option("--attach", help="Open the live view as well.")] = False,
) -> None:
    """Hold Pi sessions for clients. Whoever has the token can run commands as you."""
    from ..pi.agent import choose_pi
    from ..remote import Agent, Server
    from ..remote.agent import unfit
    from ..remote.transport import UNIX, tcp_address

    if scripted and (model or cwd):
        raise typer.BadParameter("--scripted has its own model and folder. Drop --model and --cwd.")
    if attach:
        _need_terminal()
    config = None if scripted else settings(cwd)
    jev = get_judge(judge, config)
    agent = Agent.live(jev, config, model) if config else Agent.scripted(jev)
    pi, _ = choose_pi(agent.options["mode"])
    given = _given_token()
    token = given or secrets.token_urlsafe(24)
    _stop_on_signals()
    with suppress(KeyboardInterrupt), Server(token, agent) as server:
        address = server.listen(f"{UNIX}{socket.absolute()}" if socket else tcp_address(host, port))
        shown_model = "scripted" if scripted else f"live ({agent.options['model']})"
        say(f"Listening on {address}")
        say(f"Token: from {TOKEN_VARIABLE}" if given else f"Token: {token}")
        say(f"pi: {pi} · judge: {describe(jev.mode)} · model: {shown_model}")
        say(f"Sessions work in {agent.options.get('workspace', 'temporary folders')}")
        if config and config.hooks_file:
            say(f"Your hooks: {config.hooks_file}")
        elif config and jev.mode != "live":
            say("With no live judge, a client must confirm whatever local rules do not pass.")
        if config and (why := unfit(jev)):
            warn(why)
        if not socket and not address.startswith(("127.", "[::1]")):
            warn("not loopback, and not encrypted. Prefer an SSH tunnel.")
        if attach:  # the view covers the lines above, and leaving it stops the server
            key = TOKEN_VARIABLE if given else f"the token {token}"
            return _view(address, token, welcome=f"Join: `pi-jev attach {address}`, with {key}")
        say(f"Connect with `pi-jev attach {address}`. Ctrl-C stops the server and its sessions.")
        while True:
            time.sleep(0.5)


def attach_command(
    address: Annotated[
        str, typer.Argument(help="HOST:PORT, PORT or unix:PATH.")
    ] = f"{HOST}:{PORT}",
    session: Annotated[
        str | None, typer.Option(help="By default the newest, or a new one.")
    ] = None,
    new: Annotated[bool, typer.Option("--new", help="Start a new session.")] = False,
) -> None:
    """Watch and drive a served session. The token is PI_JEV_TOKEN, or is asked for."""
    if session and new:
        raise typer.BadParameter("Give --session or --new, not both.")
    _need_terminal()
    token = _given_token() or typer.prompt("Token", hide_input=True).strip()
    _view(f"{HOST}:{address}" if address.isdecimal() else address, token, session, new)


def _view(
    address: str, token: str, session: str | None = None, new: bool = False, welcome: str = ""
) -> None:
    from ..remote import Client, RemoteError
    from ..remote.terminal import Console, TerminalView

    try:
        with Client(address, token) as client:
            TerminalView(Console(client, session, new, welcome)).run()
    except RemoteError as error:
        raise RemoteError(error.code, printable(str(error))) from None  # the server's words


def _given_token() -> str:
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def _need_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The live view needs a terminal. From a program, use remote.Client.")


def _stop_on_signals() -> None:
    """Stop in order, as on Ctrl-C. A second signal must not cut the stopping short."""
    numbers = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]

    def stop(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, stop)
