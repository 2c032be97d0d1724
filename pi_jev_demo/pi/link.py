"""The live link to one Pi: it routes Pi's records, and answers the extension's questions."""

import itertools
import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..jev.errors import Aborted
from .activity import Activity
from .channel import ABORTED, Channel, Exchange, Json
from .dispatcher import Dispatcher
from .errors import PiError
from .handlers import Host
from .hooks import Hooks
from .rpc import RpcProcess
from .run import Request
from .script import Step, perform, say

OUT_OF_STEPS = say("(The script has no more replies.)")
OWN_SUMMARY = say("(The scripted model's summary.)")


class Link:
    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        environ: Mapping[str, str],
        *,
        host: Host,
        tools: Sequence[Callable[..., Any]],
        on_event: Callable[[Json], None] | None,
        first_call_number: int,
    ) -> None:
        self.hooks: Callable[[], Hooks] = Hooks
        self._host = host
        self.confirm: Callable[[str], object] | None = None
        self._tools = {function.__name__: function for function in tools}
        self._on_event = on_event
        self.call_numbers = itertools.count(first_call_number)
        self._sent: list[Json] = []
        self.activity: Activity | None = None
        self._lock = threading.Lock()
        self._dispatcher = Dispatcher()
        self._channel = Channel(self._answer)
        self.process = RpcProcess(argv, cwd, environ, self._take, self._lose)

    def begin(
        self, steps: Iterator[Step], command: str, attended: bool = False, **fields: Any
    ) -> Activity:
        """Send a command that runs the model, of which Pi takes one at a time."""
        with self._lock:
            if self.activity:
                raise PiError("Pi is busy. Wait for the result, or use steer() or abort().")
            activity = self.activity = Activity(steps, command == "prompt", attended)
        try:
            self._request(activity, command, **fields)
        except BaseException:
            self.activity = None
            raise
        return activity

    def steer(self, text: str) -> Future[Any]:
        with self._lock:
            if not (self.activity and self.activity.steerable):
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

    def _request(self, activity: Activity, command: str, **fields: Any) -> None:
        def responded(response: Future[Json]) -> None:
            if error := response.exception():
                self._end(activity, error)
            elif response.result().get("disposition") != "started":  # Else it ends by settling.
                self._end(activity, response.result())

        self.process.request(command, **fields).add_done_callback(responded)

    def _end(self, activity: Activity, outcome: Json | BaseException) -> None:
        with self._lock:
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
        if record["type"] == "extension_ui_request" and record.get("title") == "pi-jev":
            reply = {"type": "extension_ui_response", "id": record["id"]}
            self._channel.receive(
                json.loads(record["placeholder"]),
                lambda value: self.process.send({**reply, "value": json.dumps(value)}),
            )
            return
        activity = self.activity or Activity(iter(()))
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
        activity = self.activity
        # This thread may have woken so late that its own run is over, and the next under way.
        if activity is None or activity.aborted or exchange.scope.abort.is_set():
            raise Aborted(ABORTED)

        def answer() -> Any:
            with exchange.scope.entered():
                if exchange.hook in ("model", "request"):
                    return self._play_model(exchange, activity)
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

    def _play_model(self, exchange: Exchange, activity: Activity) -> Json | None:
        """Note what the model was sent and, if the model is the scripted one, reply as it."""
        event = exchange.payload
        self._sent = self._sent[: event["keep"]] + event["add"]
        request = Request(event["model"], event["system"], tuple(self._sent))
        activity.requests.append(request)
        if exchange.hook == "request":
            return None
        try:
            # A compaction that Pi starts by itself must not use up a reply meant for the prompt.
            step = (
                OWN_SUMMARY if activity.compacting_unasked else next(activity.steps, OUT_OF_STEPS)
            )
            return perform(step, request, self.call_numbers)
        except Exception as error:
            activity.bugs.append(error)
            raise Aborted(ABORTED) from error
