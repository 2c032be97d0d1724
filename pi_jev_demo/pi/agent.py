"""`Pi`: one long-lived agent, real or simulated, whose hooks are Python functions.

`Pi.prompt` sends a command through `rpc.py`. `Link` reads what comes back, and has `hooks.py`
answer each hook that the extension forwards.
"""

import gc
import itertools
import json
import math
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

from .. import journal
from ..errors import (
    NEEDS_REAL_PI,
    InputError,
    NeedsRealPi,
    PiError,
    PiUnavailable,
    callers_frames_only,
)
from ..files import Json
from ..jev.errors import Aborted
from ..policies.skills import Sources, source_paths
from .activity import Activity
from .hooks import TIMEOUT_SECONDS, Dispatcher, Hook, Hooks, Host, check_hooks
from .install import PiCommand, find_pi
from .launch import Launch
from .rpc import ABORTED, Channel, Exchange, RpcProcess
from .run import Compacted, Labels, PiMode, Run
from .sandbox import Sandbox
from .script import DEFAULT_MODEL, Script, ScriptedModel, say, steps_of

T = TypeVar("T")
StrPath = str | os.PathLike[str]

CLOSED = "This Pi is closed. Start it again with pi.reset()."
INTERRUPTED = "This Pi was closed by an interrupt. Start it again with pi.reset()."
FROZEN = "This Pi did not stop when aborted, so it was closed. Start it again with pi.reset()."
ABORT_SECONDS = 30.0
OUT_OF_STEPS = say("(The script has no more replies.)")
OWN_SUMMARY = say("(The scripted model's summary.)")

_started: "weakref.WeakSet[Pi]" = weakref.WeakSet()


def choose_pi(mode: str | None = None) -> tuple[PiMode, PiCommand]:
    """The Pi to run. "auto" is the real one if it is installed, and otherwise the simulated one."""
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
        hooks: The functions that decide, by these names. Each may also return `(value, reason)`.
        pick_skill: Takes a `Task`, and returns a skill's name or None.
        gate: Takes a `ToolCall`, and returns "allow", "block" or "ask_user".
        compact: Takes a `Span`, and returns a summary, or None for Pi's own.
        route: Takes a `Turn`, and returns a `provider/id`, or None to keep the model.
        screen_result: Takes a `ToolResult`, and returns None or the text for the model instead.
        check_done: Takes the `Work`, and returns None or a message that sends the agent back.
    """

    def __init__(
        self,
        mode: str | None = None,
        *,
        model: str | None = None,
        other_models: Sequence[str] = (),
        files: Mapping[str, str] | None = None,
        workspace: StrPath | None = None,
        skills: Sources | None = None,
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
            skills=[] if skills is None else source_paths(skills),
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
        """The newest run, kept even when it is interrupted or a hook's exception is raised."""
        self._files = _checked_files({} if files is None else files)
        self._assembly, self._timeout, self._on_event = assembly, timeout, on_event
        self._first_hooks = self._hooks = {"confirm": confirm, **hooks}
        check_hooks(self._hooks)
        self._start(self._files)
        for problem in self._launch.skill_problems():
            warnings.warn(problem, stacklevel=2)
        if "IPython" in sys.modules:
            from ..display.views import draw_in_notebook

            draw_in_notebook()

    def _start(self, files: Mapping[str, str]) -> None:
        launch = self._launch
        with ExitStack() as cleanup:
            sandbox = self._sandbox = Sandbox(launch.workspace)
            cleanup.callback(sandbox.remove)
            sandbox.add_files(files)
            sandbox.add_settings(launch.settings)
            link = self._link = Link(self._command, launch, sandbox, self._on_event)
            cleanup.callback(link.close, CLOSED)
            ready = link.process.request("get_state")
            if _started:  # A cell that is run again drops its old Pi, which must not live on.
                gc.collect()
            link.process.wait(ready)
            ready.result()
            self._finalize = weakref.finalize(self, cleanup.pop_all().close)
        _started.add(self)
        self.workspace, self.pid = sandbox.workspace, link.process.pid
        self._apply_hooks()
        journal.report(self.labels)

    def use(self, **hooks: Hook | None) -> None:
        """Replace hooks, as in `pi.use(gate=stricter)`. None switches one off."""
        check_hooks(hooks)
        self._hooks = self._hooks | hooks
        self._apply_hooks()

    def _apply_hooks(self) -> None:
        functions, assembly = dict(self._hooks), self._assembly
        own: dict[str, Any] = {
            "timeout": self._timeout,
            "default_model": self._launch.default_model,
        }
        self._link.confirm = functions.pop("confirm")

        def hooks() -> Hooks:
            return replace(assembly(), **own).using(functions)

        self._link.hooks = cache(hooks) if assembly is Hooks else hooks  # Settings may change.

    @callers_frames_only
    def reset(self, files: Mapping[str, str] | None = None, **hooks: Hook | None) -> None:
        """Start afresh: a new session, and the first files and hooks unless others are given.

        A cell that begins with it gives the same result whatever ran before. Background jobs end.
        The process is kept, or started again if it has ended. Your own `workspace` is not cleared.
        """
        check_hooks(hooks)
        files = self._files if files is None else _checked_files(files)
        self._hooks = self._first_hooks | hooks
        with suppress(PiError):  # It has ended or frozen, or is simulated and has a session file.
            self.new_session()
            if self._launch.session:
                copy = self._sandbox.add_session(self._launch.session)
                self.command("switch_session", sessionPath=str(copy))
            self._link.model.call_number = self._launch.first_call_number()
            self._sandbox.end_strays(spare=self.pid)
            self._sandbox.empty_workspace()
            self._sandbox.add_files(files)
            self._apply_hooks()
            return
        self.close()
        self._start(files)

    @callers_frames_only
    def prompt(self, text: str, script: Script = ()) -> Run:
        """Send a prompt, wait for the end of the answer, and return the `Run`.

        Args:
            script: The scripted model's replies: a list of steps such as `say` and `bash`, or a
                function from each request to a step. A list inside it is one message.
        """
        attended = threading.current_thread() is threading.main_thread()
        with self._stopping_on_interrupt():
            activity = self._link.begin(script, "prompt", attended, message=_checked(text))
            if attended:
                activity.attend()
        return Pending(self, activity).result()

    def start(self, text: str, script: Script = ()) -> "Pending":
        """Send a prompt without waiting, so that the run can be steered or aborted."""
        activity = self._link.begin(script, "prompt", message=_checked(text))
        return Pending(self, activity)

    def steer(self, text: str) -> None:
        """Add a message to the run under way. It lands after the current tool calls."""
        self._result(self._link.steer(_checked(text)))

    def abort(self) -> None:
        """Stop the run under way, its running command, and any hook that it waits for."""
        if not self._wait(*self._link.abort(), seconds=ABORT_SECONDS):
            self._close(FROZEN)
            raise PiError(FROZEN)

    @callers_frames_only
    def compact(self, instructions: str | None = None, script: Script = ()) -> Compacted:
        """Do what `/compact` does. `script` speaks if Pi writes the summary itself."""
        steps = itertools.chain(steps_of(script), itertools.repeat(OWN_SUMMARY))
        fields = {"customInstructions": instructions} if instructions else {}
        activity = self._link.begin(steps, "compact", False, **fields)
        self._wait(activity.done)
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
            return self._result(self._link.process.request(name, **fields))
        except PiError as error:
            if NEEDS_REAL_PI in str(error):
                raise NeedsRealPi(f"`{name}` needs real Pi. Run `pi-jev setup`.") from None
            raise

    def close(self) -> None:
        """End the process and remove its temporary folders."""
        self._close(CLOSED)

    def _close(self, why: str) -> None:
        if self._finalize.alive:
            self._link.close(why)
        self._finalize()

    def _wait(self, *futures: Future[T], seconds: float = math.inf) -> bool:
        with self._stopping_on_interrupt():
            return self._link.process.wait(*futures, seconds=seconds)

    def _result(self, future: Future[T]) -> T:
        self._wait(future)
        return future.result()

    @contextmanager
    def _stopping_on_interrupt(self) -> Iterator[None]:
        """An interrupt ends the run, and leaves Pi ready for the next. A second one closes Pi."""
        try:
            yield
        except KeyboardInterrupt:
            is_ready, process, stopped = False, self._link.process, self._link.activity
            try:
                # With no run to end, the wait may have been for a Pi that no longer answers.
                signs = self._link.abort() or [process.request("get_state")]
                is_ready = process.wait(*signs, seconds=ABORT_SECONDS)
            finally:
                if not is_ready:
                    self._close(INTERRUPTED)
                if stopped and stopped.aborted and stopped.prompt is not None:
                    self.last_run = stopped.as_run(self.labels)
            raise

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
    _activity: Activity

    def done(self) -> bool:
        return self._activity.done.done()

    @callers_frames_only
    def result(self) -> Run:
        """Wait for the run. An exception from a hook or the script is raised here."""
        if isinstance(self._source, Run):
            return self._source
        pi, activity = self._source, self._activity
        if not self.done():
            pi._wait(activity.done)
        activity.done.result()  # Pi may have refused the prompt, or crashed.
        self._source = pi.last_run = run = activity.as_run(pi.labels)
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


def _path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


class Link:
    """The conversation with one Pi process: `_take` routes each record, `_answer` each hook.

    Its threads outlive a dropped `Pi`, so nothing that it holds may refer to one.
    """

    def __init__(
        self,
        command: PiCommand,
        launch: Launch,
        sandbox: Sandbox,
        on_event: Callable[[Json], None] | None,
    ) -> None:
        self.hooks: Callable[[], Hooks] = Hooks
        self._host = Host(live_model=bool(launch.live_providers), home=sandbox.home)
        self.confirm: Callable[[str], object] | None = None
        self._tools = {function.__name__: function for function in launch.tools}
        self._on_event = on_event
        self.activity: Activity | None = None
        self._lock = threading.Lock()
        self._dispatcher = Dispatcher()
        self._channel = Channel(self._answer)
        argv, environ = launch.argv(command, sandbox), launch.environ(command, sandbox)
        self.model = ScriptedModel(sandbox.plan, launch.first_call_number())
        self.process = RpcProcess(argv, sandbox.workspace, environ, self._take, self._lose)

    def begin(
        self, script: Script, command: str, attended: bool = False, **fields: Any
    ) -> Activity:
        """Send a command that runs the model, of which Pi takes one at a time."""
        with self._lock:
            if self.activity:
                raise PiError("Pi is busy. Wait for the result, or use steer() or abort().")
            activity = self.activity = Activity(steps_of(script), fields.get("message"), attended)
        try:
            active = self.hooks().active
            decides_first = "route" in active or "pick_skill" in active
            self.model.plan(script, None if decides_first else active)
            self._request(activity, command, **fields)
        except BaseException:
            self.activity = None
            raise
        return activity

    def steer(self, text: str) -> Future[Any]:
        with self._lock:
            if not (self.activity and self.activity.prompt is not None):
                raise PiError("There is no run to steer. Begin one with start().")
            self.activity.last_steer = self.process.request("steer", message=text)
            return self.activity.last_steer

    def abort(self) -> list[Future[Any]]:
        """Stop what is under way. It has stopped when the returned futures are done."""
        with self._lock:  # So that the abort cannot hit the next run.
            if not (activity := self.activity):
                return []
            activity.aborted = True
            # Pi hears first, so that it does not take a released hook as a cue to carry on.
            response = self.process.request("abort")
            self._channel.abort_all()
        return [response, activity.done]

    def close(self, why: str) -> None:
        self._channel.abort_all()
        self.process.close(why)
        self.model.close()

    def _request(self, activity: Activity, command: str, **fields: Any) -> None:
        def responded(response: Future[Json]) -> None:
            if error := response.exception():
                self._end(activity, error)
            elif response.result().get("disposition") != "started":  # Else it ends by settling.
                self._end(activity, response.result())

        self.process.request(command, **fields).add_done_callback(responded)

    def _end(self, activity: Activity, outcome: Json | BaseException) -> None:
        with self._lock:
            if self.activity is activity:
                self.model.plan()
            steer, activity.last_steer = activity.last_steer, None
            if self.activity is activity and not steer:
                self.activity = None
        if steer:  # It is in Pi's queue only once Pi has responded.
            steer.add_done_callback(lambda _: self._drain(activity, outcome))
            return
        with suppress(InvalidStateError):
            if isinstance(outcome, BaseException):
                activity.done.set_exception(outcome)
            else:
                activity.done.set_result(outcome)

    def _drain(self, activity: Activity, outcome: Json | BaseException) -> None:
        """Pi would keep a steer that came as the run ended, and slip it into the next one."""

        def cleared(response: Future[Json]) -> None:
            try:
                late = response.result()["steering"]
                if late and not (activity.aborted or isinstance(outcome, BaseException)):
                    self._request(activity, "prompt", message="\n\n".join(late))
                else:
                    self._end(activity, outcome)
            except PiError as error:
                self._end(activity, error)

        try:
            self.process.request("clear_queue").add_done_callback(cleared)
        except PiError as error:
            self._end(activity, error)

    def _lose(self, error: PiError) -> None:
        self._channel.abort_all()
        if self.activity:
            self._end(self.activity, error)
        if self._on_event:
            self._on_event({"type": "pi_exit", "error": str(error)})

    def _take(self, record: Json) -> None:
        """A dialog titled "pi-jev" holds a message from the extension. The rest are events."""
        if record["type"] == "extension_ui_request" and record.get("title") == "pi-jev":
            reply = {"type": "extension_ui_response", "id": record["id"]}
            self._channel.receive(
                json.loads(record["placeholder"]),
                lambda value: self.process.send({**reply, "value": json.dumps(value)}),
            )
            return
        activity = self.activity or Activity(iter(()))
        if record.get("statusKey") == "pi-jev-planned":  # Pi has the reply, and does not wait.
            self._play_model(json.loads(record["statusText"]), activity)
            return
        activity.add_event(record)
        if self._on_event:
            try:
                activity.context.copy().run(self._on_event, record)
            except BaseException as error:  # Even sys.exit() must not end the reader.
                activity.bugs.append(error)
        if record["type"] in ("agent_start", "compaction_start") and activity.aborted:
            self.process.send({"type": "abort"})  # The first came before there was work to stop.
        elif record["type"] == "agent_settled":
            self._end(activity, record)

    def _answer(self, exchange: Exchange) -> Any:
        """Answer the extension, on a thread of its own: as the model, as a tool, or by a hook."""
        activity = self.activity
        # This thread may have woken so late that its own run is over, and the next under way.
        if activity is None or activity.aborted or exchange.scope.abort.is_set():
            raise Aborted(ABORTED)

        def answer() -> Any:
            with exchange.scope.entered():
                if exchange.hook == "request":  # To a live model.
                    return activity.requests.append(self.model.note(exchange.payload))
                if exchange.hook == "model":
                    return self._play_model(exchange.payload, activity)
                if exchange.hook == "tool":
                    return str(self._tools[exchange.payload["name"]](**exchange.payload["input"]))
                host = replace(
                    self._host,
                    confirm=lambda asked: self._confirm(asked.text, activity, exchange),
                    on_decision=activity.add_decision,
                    on_error=activity.bugs.append,
                )
                return self._dispatcher.handle(exchange, self.hooks(), host)

        return activity.context.copy().run(answer)

    def _confirm(self, question: str, activity: Activity, exchange: Exchange) -> object:
        confirm = self.confirm
        return confirm and activity.in_caller(lambda: confirm(question), exchange.scope.abort)

    def _play_model(self, sent: Json, activity: Activity) -> Json:
        request = self.model.note(sent)
        activity.requests.append(request)
        try:
            # A compaction that Pi starts by itself must not use up a reply meant for the prompt.
            step = (
                OWN_SUMMARY if activity.compacting_unasked else next(activity.steps, OUT_OF_STEPS)
            )
            return self.model.reply(step, request)
        except Exception as error:
            activity.bugs.append(error)
            raise Aborted(ABORTED) from error
