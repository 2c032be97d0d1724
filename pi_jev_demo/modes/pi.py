"""The public `Pi`: one long-lived agent, real or simulated, whose hooks are Python functions."""

import itertools
import math
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from .. import display
from ..errors import InputError
from ..pi.activity import Activity
from ..pi.channel import Json
from ..pi.errors import NeedsRealPi, PiError, PiUnavailable
from ..pi.hooks import TIMEOUT_SECONDS, Hooks
from ..pi.install import PiCommand, find_pi
from ..pi.launch import Launch
from ..pi.link import OWN_SUMMARY, Link
from ..pi.run import Compacted, Labels, PiMode, Run
from ..pi.sandbox import Sandbox
from ..pi.script import DEFAULT_MODEL, Script, steps_of
from ..pi.tools import Tool
from ..simulation import agent
from . import journal

T = TypeVar("T")
Hook = Callable[[Any], Any] | None
StrPath = str | os.PathLike[str]

HOOK_NAMES = ("pick_skill", "gate", "compact", "route", "confirm")
CLOSED = "This Pi is closed. Start a new one with Pi()."
INTERRUPTED = "This Pi was closed by an interrupt. Run the cell that started it again."
FROZEN = "This Pi did not stop when aborted, so it was closed. Start a new one with Pi()."
ABORT_SECONDS = 30.0


def choose_pi(mode: str | None = None) -> tuple[PiMode, PiCommand]:
    """Settle "auto" once. Asking for the real Pi where there is none is an error."""
    mode = (mode or os.environ.get("PI_JEV_PI") or "auto").strip().lower()
    if mode not in ("auto", "real", "simulated"):
        raise InputError(f"Pi's mode is auto, real or simulated, not {mode!r}.")
    if mode != "simulated" and (found := find_pi()):
        return "real", found
    if mode == "real":
        raise PiUnavailable("The real Pi is not installed. Run `pi-jev setup`, or set PI_EXE.")
    return "simulated", agent.COMMAND


class Pi:
    """A Pi in a temporary folder. Close it, or use it in a `with` block.

    Args:
        mode: "real", "simulated" or "auto". By default `PI_JEV_PI`, else "auto".
        model: A scripted model, "jev/auto", or the `provider/id` of a model in your own Pi.
        other_models: Live models that a router may switch to.
        files: The text of files to create in the workspace, by relative path.
        workspace: An existing folder to work in, in place of a temporary one.
        skills: A folder of skills, of which Pi gets a copy.
        session: A Pi session file to continue, of which Pi gets a copy.
        settings: Additions to Pi's `settings.json`.
        pick_skill: Takes a `Task`, returns a skill's name or None.
        gate: Takes a `ToolCall`, returns "allow", "block" or "ask_user".
        compact: Takes a `Span`, returns a summary, or None for Pi's own.
        route: Takes a `Turn`, returns a `provider/id`, or None to keep the model.
        confirm: Takes the gate's question, returns True to allow. Without it, asking blocks.
        timeout: Seconds that a hook may take before its fallback applies.
        tools: Python functions that the model may call.
        on_event: Called with each of Pi's events as it arrives, on another thread.
    """

    def __init__(
        self,
        mode: str | None = None,
        *,
        model: str | None = None,
        other_models: Sequence[str] = (),
        files: Mapping[str, str] | None = None,
        workspace: StrPath | None = None,
        skills: StrPath | None = None,
        session: StrPath | None = None,
        settings: Mapping[str, Any] | None = None,
        pick_skill: Hook = None,
        gate: Hook = None,
        compact: Hook = None,
        route: Hook = None,
        confirm: Hook = None,
        timeout: float = TIMEOUT_SECONDS,
        tools: Sequence[Tool] = (),
        on_event: Callable[[Json], None] | None = None,
    ) -> None:
        if not (isinstance(timeout, int | float) and timeout > 0):
            raise InputError(f"timeout must be seconds above 0, not {timeout!r}.")
        self.mode, command = choose_pi(mode)
        launch = Launch(model or DEFAULT_MODEL, other_models, _path(skills), _path(session), tools)
        live = bool(launch.live_providers)
        if live and self.mode == "simulated":
            raise NeedsRealPi("A live model needs real Pi. Run `pi-jev setup`.")
        self.labels = Labels(self.mode, None, "live" if live else "scripted")
        self.last_run: Run | None = None
        """The newest run, kept even when a hook's exception is raised in its place."""

        with ExitStack() as cleanup:
            sandbox = Sandbox(_path(workspace))
            cleanup.callback(sandbox.remove)
            sandbox.add_files(files or {})
            sandbox.add_settings(settings or {})
            self.workspace = sandbox.workspace
            hooks = Hooks(
                timeout=timeout,
                default_model=launch.default_model,
                live_model=live,
                home=sandbox.home,
            )
            self._link = Link(
                launch.argv(command, sandbox),
                sandbox.workspace,
                launch.environ(command, sandbox),
                hooks=hooks,
                tools=tools,
                on_event=on_event,
                first_call_number=launch.first_call_number(),
            )
            cleanup.callback(self._link.close, CLOSED)
            self.pid = self._link.process.pid
            self.use(
                pick_skill=pick_skill, gate=gate, compact=compact, route=route, confirm=confirm
            )
            display.install()
            ready = self._link.process.request("get_state")
            self._link.process.wait(ready)
            ready.result()
            # A cell that is run again drops its old Pi, which must not live on.
            self._close = weakref.finalize(self, cleanup.pop_all().close)
        journal.report(self.labels)

    def use(self, **hooks: Any) -> None:
        """Replace hooks, as in `pi.use(gate=stricter)`. None switches one off."""
        for name, hook in hooks.items():
            if name not in HOOK_NAMES or not (hook is None or callable(hook)):
                raise TypeError(f"{name}={hook!r}: give a function for one of {HOOK_NAMES}.")
        self._link.hooks = replace(self._link.hooks, **hooks)

    def prompt(self, text: str, script: Script = ()) -> Run:
        """Send a prompt and wait for the end of the answer. `script` is the model's part."""
        return self.start(text, script).result()

    def start(self, text: str, script: Script = ()) -> "Pending":
        """Send a prompt without waiting, so that the run can be steered or aborted."""
        activity = self._link.begin(steps_of(script), "prompt", message=_checked(text))
        return Pending(self, text, activity)

    def steer(self, text: str) -> None:
        """Add a message to the run under way. It lands after the current tool calls."""
        self._result(self._link.steer(_checked(text)))

    def abort(self) -> None:
        """Stop the run under way, its running command, and any hook that it waits for."""
        if not self._wait(*self._link.abort(), seconds=ABORT_SECONDS):
            self._close_because(FROZEN)
            raise PiError(FROZEN)

    def compact(self, instructions: str | None = None, script: Script = ()) -> Compacted:
        """Do what `/compact` does. `script` speaks if Pi writes the summary itself."""
        steps = itertools.chain(steps_of(script), itertools.repeat(OWN_SUMMARY))
        fields = {"customInstructions": instructions} if instructions else {}
        activity = self._link.begin(steps, "compact", **fields)
        self._wait(activity.done)
        if activity.bugs and activity.done.exception():
            raise activity.bugs[0]  # A mistake in the script is why Pi gave up.
        result = activity.done.result()
        decision = activity.decisions[-1] if activity.decisions else None
        compacted = Compacted(
            summary=result["summary"],
            details=result.get("details") or {},
            by="hook" if getattr(decision, "summary", None) == result["summary"] else "pi",
            tokens_before=result["tokensBefore"],
            tokens_after=result.get("estimatedTokensAfter"),
            labels=replace(self.labels, judge=activity.judge),
            decision=decision,
            notices=tuple(activity.notices),
        )
        return _delivered(compacted, activity)

    def new_session(self) -> None:
        """Stop any run and forget the conversation. The process, workspace and hooks stay."""
        self.abort()
        self.command("new_session")

    def messages(self) -> list[Json]:
        """The conversation as the model would now be sent it."""
        return [m for m in self.command("get_messages")["messages"] if m["role"] != "system"]

    def entries(self) -> list[Json]:
        """Pi's whole log: also what was compacted away, and the record of each decision."""
        return list(self.command("get_entries")["entries"])

    @property
    def session_file(self) -> Path:
        """Where Pi writes its log. The file goes when this Pi is closed."""
        return Path(self.command("get_state")["sessionFile"])

    def command(self, name: str, /, **fields: Any) -> Any:
        """Send any of Pi's RPC commands, and return the `data` of its response."""
        try:
            return self._result(self._link.process.request(name, **fields))
        except PiError as error:
            if agent.NEEDS_REAL_PI in str(error):
                raise NeedsRealPi(f"`{name}` needs real Pi. Run `pi-jev setup`.") from None
            raise

    def close(self) -> None:
        """End the process and remove its temporary folders."""
        self._close()

    def _close_because(self, why: str) -> None:
        self._link.close(why)
        self.close()

    def _wait(self, *futures: Future[Any], seconds: float = math.inf) -> bool:
        try:
            return self._link.process.wait(*futures, seconds=seconds)
        except KeyboardInterrupt:
            self._close_because(INTERRUPTED)
            raise

    def _result(self, future: Future[T]) -> T:
        self._wait(future)
        return future.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Pi: {self.mode}, {self.labels.model} model>"


@dataclass
class Pending:
    """A run that has been started."""

    _pi: Pi
    _prompt: str
    _activity: Activity
    _run: Run | None = None

    def done(self) -> bool:
        return self._activity.done.done()

    def result(self) -> Run:
        """Wait for the run. An exception from a hook or the script is raised here."""
        if self._run:
            return self._run
        activity = self._activity
        end = self._pi._result(activity.done)
        self._run = self._pi.last_run = Run(
            prompt=self._prompt,
            labels=replace(self._pi.labels, judge=activity.judge),
            events=tuple(activity.events),
            decisions=tuple(activity.decisions),
            calls=tuple(activity.calls()),
            requests=tuple(activity.requests),
            notices=tuple(activity.notices),
            aborted=activity.aborted or end.get("aborted", False),
        )
        return _delivered(self._run, activity)


def _delivered(result: T, activity: Activity) -> T:
    journal.report(result)
    if activity.bugs:
        raise activity.bugs[0]
    return result


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"A message to Pi is a string, not {type(text).__name__}.")
    return text


def _path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
