"""The public `Pi`: one long-lived agent, real or simulated, whose hooks are Python functions."""

import itertools
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from .. import display
from ..errors import InputError
from ..pi.activity import Activity
from ..pi.channel import Json
from ..pi.errors import NEEDS_REAL_PI, NeedsRealPi, PiError, PiUnavailable
from ..pi.hooks import TIMEOUT_SECONDS, Hook, Hooks, check_hooks
from ..pi.install import PiCommand, find_pi
from ..pi.instance import Instance
from ..pi.launch import Launch
from ..pi.link import OWN_SUMMARY, Link
from ..pi.run import Compacted, Labels, PiMode, Run
from ..pi.script import DEFAULT_MODEL, Script, steps_of
from . import journal
from .tracebacks import callers_frames_only

if TYPE_CHECKING:
    from ..policies.skills.catalogue import Sources

T = TypeVar("T")
StrPath = str | os.PathLike[str]


def choose_pi(mode: str | None = None) -> tuple[PiMode, PiCommand]:
    """Settle "auto" once. Asking for the real Pi where there is none is an error."""
    mode = (mode or os.environ.get("PI_JEV_PI") or "auto").strip().lower()
    if mode not in ("auto", "real", "simulated"):
        raise InputError(f"Pi's mode is auto, real or simulated, not {mode!r}.")
    if mode != "simulated" and (found := find_pi()):
        return "real", found
    if mode == "real":
        raise PiUnavailable("The real Pi is not installed. Run `pi-jev setup`, or set PI_EXE.")
    from ..simulation.agent import COMMAND

    return "simulated", COMMAND


class Pi:
    """A Pi in a temporary folder. Close it, or use it in a `with` block.

    Args:
        mode: "real", "simulated" or "auto". By default `PI_JEV_PI`, else "auto".
        model: A scripted model, "jev/auto", or the `provider/id` of a model in your own Pi.
        other_models: Live models that a router may switch to.
        files: The text of files to create in the workspace, by relative path.
        workspace: An existing folder to work in, in place of a temporary one.
        skills: A folder of skills, or a list of folders, of which Pi gets a copy.
        session: A Pi session file to continue, of which Pi gets a copy.
        settings: Additions to Pi's `settings.json`. The paths in its "extensions" are loaded.
        confirm: Takes the gate's question, returns True to allow. `ask_me` reads the keyboard.
            Without it, asking blocks.
        timeout: Seconds that a hook may take before its fallback applies.
        tools: Python functions that the model may call.
        on_event: Called with each of Pi's events as it arrives, on another thread.
        assembly: Gives the `Hooks` for each event, in which those named here are then replaced.
        hooks: Functions that decide. Each may also return `(value, reason)`.
            `pick_skill` takes a `Task`, returns a skill's name or None.
            `gate` takes a `ToolCall`, returns "allow", "block" or "ask_user".
            `compact` takes a `Span`, returns a summary, or None for Pi's own.
            `route` takes a `Turn`, returns a `provider/id`, or None to keep the model.
            `screen_result` takes a `ToolResult`, returns None or the text for the model instead.
            `check_done` takes the `Work`, returns None or a message that sends the agent back.
    """

    def __init__(
        self,
        mode: str | None = None,
        *,
        model: str | None = None,
        other_models: Sequence[str] = (),
        files: Mapping[str, str] | None = None,
        workspace: StrPath | None = None,
        skills: "Sources | None" = None,
        session: StrPath | None = None,
        settings: Mapping[str, Any] | None = None,
        confirm: Hook | None = None,
        timeout: float = TIMEOUT_SECONDS,
        tools: Sequence[Callable[..., Any]] = (),
        on_event: Callable[[Json], None] | None = None,
        assembly: Callable[[], Hooks] = Hooks,
        **hooks: Hook | None,
    ) -> None:
        if not (isinstance(timeout, int | float) and timeout > 0):
            raise InputError(f"timeout must be seconds above 0, not {timeout!r}.")
        self.mode, self._command = choose_pi(mode)
        self._launch = Launch(
            model or DEFAULT_MODEL,
            other_models,
            skills=_skill_paths(skills),
            session=_path(session),
            tools=tools,
            workspace=_path(workspace),
            settings=dict(settings or {}),
        )
        live = bool(self._launch.live_providers)
        if (self._launch.extensions or live) and self.mode == "simulated":
            raise NeedsRealPi("A live model or an extension needs real Pi. Run `pi-jev setup`.")
        self.labels = Labels(self.mode, None, "live" if live else "scripted")
        self.last_run: Run | None = None
        """The newest run, kept even when a hook's exception is raised in its place."""
        self._files = _checked_files({} if files is None else files)
        self._assembly, self._timeout, self._on_event = assembly, timeout, on_event
        self._first_hooks = self._hooks = {"confirm": confirm, **hooks}
        check_hooks(self._hooks)
        self._start(self._files)
        for problem in self._launch.skill_problems():
            warnings.warn(problem, stacklevel=2)
        display.install()

    def _start(self, files: Mapping[str, str]) -> None:
        self._instance = Instance(self._command, self._launch, files, self._on_event)
        self.workspace, self.pid = self._instance.sandbox.workspace, self._instance.process.pid
        self._apply_hooks()
        journal.report(self.labels)

    @property
    def _link(self) -> Link:
        return self._instance.link

    def use(self, **hooks: Hook | None) -> None:
        """Replace hooks, as in `pi.use(gate=stricter)`. None switches one off."""
        check_hooks(hooks)
        self._hooks = self._hooks | hooks
        self._apply_hooks()

    def _apply_hooks(self) -> None:
        """The link's threads outlive a dropped Pi, so they get these values and not `self`."""
        functions, assembly = dict(self._hooks), self._assembly
        own: dict[str, Any] = {
            "timeout": self._timeout,
            "default_model": self._launch.default_model,
        }
        self._link.confirm = functions.pop("confirm")
        self._link.hooks = lambda: replace(assembly(), **own).using(functions)

    @callers_frames_only
    def reset(self, files: Mapping[str, str] | None = None, **hooks: Hook | None) -> None:
        """Go back to how this Pi began, but for any `files` and hooks that are given here.

        A cell that begins with it gives the same result whatever ran before. The process is used
        again, or started again if it has ended. A `workspace` of your own is not cleared.
        """
        check_hooks(hooks)
        files = self._files if files is None else _checked_files(files)
        self._hooks = self._first_hooks | hooks
        with suppress(PiError):  # It has ended or frozen, or is simulated and has a session file.
            self._instance.clear(files)
            self._apply_hooks()
            return
        self.close()
        self._start(files)

    @callers_frames_only
    def prompt(self, text: str, script: Script = ()) -> Run:
        """Send a prompt and wait for the end of the answer. `script` is the model's part."""
        attended = threading.current_thread() is threading.main_thread()
        with self._instance.stopping_on_interrupt():
            activity = self._link.begin(
                steps_of(script), "prompt", attended, message=_checked(text)
            )
            if attended:
                activity.attend()
        return Pending(self, text, activity).result()

    def start(self, text: str, script: Script = ()) -> "Pending":
        """Send a prompt without waiting, so that the run can be steered or aborted."""
        activity = self._link.begin(steps_of(script), "prompt", message=_checked(text))
        return Pending(self, text, activity)

    def steer(self, text: str) -> None:
        """Add a message to the run under way. It lands after the current tool calls."""
        self._instance.result(self._link.steer(_checked(text)))

    def abort(self) -> None:
        """Stop the run under way, its running command, and any hook that it waits for."""
        self._instance.abort()

    @callers_frames_only
    def compact(self, instructions: str | None = None, script: Script = ()) -> Compacted:
        """Do what `/compact` does. `script` speaks if Pi writes the summary itself."""
        steps = itertools.chain(steps_of(script), itertools.repeat(OWN_SUMMARY))
        fields = {"customInstructions": instructions} if instructions else {}
        activity = self._link.begin(steps, "compact", False, **fields)
        self._instance.wait(activity.done)
        if activity.bugs and activity.done.exception():
            raise activity.bugs[0]  # A mistake in the script is why Pi gave up.
        return _delivered(activity.as_compacted(self.labels), activity)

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
            return self._instance.result(self._link.process.request(name, **fields))
        except PiError as error:
            if NEEDS_REAL_PI in str(error):
                raise NeedsRealPi(f"`{name}` needs real Pi. Run `pi-jev setup`.") from None
            raise

    def close(self) -> None:
        """End the process and remove its temporary folders."""
        self._instance.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Pi: {self.mode}, {self.labels.model} model>"


@dataclass
class Pending:
    """A run that has been started."""

    _source: Pi | Run
    """The run replaces its Pi, so that keeping a result does not keep a process."""
    _prompt: str
    _activity: Activity

    def done(self) -> bool:
        return self._activity.done.done()

    @callers_frames_only
    def result(self) -> Run:
        """Wait for the run. An exception from a hook or the script is raised here."""
        if isinstance(self._source, Run):
            return self._source
        pi, activity = self._source, self._activity
        pi._instance.wait(activity.done)
        self._source = pi.last_run = run = activity.as_run(self._prompt, pi.labels)
        return _delivered(run, activity)


def _delivered(result: T, activity: Activity) -> T:
    journal.report(result)
    if activity.bugs:
        raise activity.bugs[0]
    return result


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"A message to Pi is a string, not {type(text).__name__}.")
    return text


def _checked_files(files: Mapping[str, str]) -> dict[str, str]:
    if not (isinstance(files, Mapping) and all(isinstance(text, str) for text in files.values())):
        raise TypeError(
            f'files gives the text for each path, as in {{"a.txt": "Hi"}}, not {files!r:.60}. '
            "Hooks are given by name, or as **hooks."
        )
    return dict(files)


def _skill_paths(skills: "Sources | None") -> list[Path]:
    if skills is None:
        return []
    from ..policies.skills.catalogue import source_paths

    return source_paths(skills)


def _path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
