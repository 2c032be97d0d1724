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
from .hooks import Hooks
from .rpc import RpcProcess
from .run import Request
from .script import Step, perform, say
from .tools import Tool

OUT_OF_STEPS = say("(The script has no more replies.)")
OWN_SUMMARY = say("(The scripted model's summary.)")


class Link:
    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        environ: Mapping[str, str],
        *,
        hooks: Hooks,
        tools: Sequence[Tool],
        on_event: Callable[[Json], None] | None,
        first_call_number: int,
    ) -> None:
        self.hooks = hooks
        self._tools = {function.__name__: function for function in tools}
        self._on_event = on_event
        self._call_numbers = itertools.count(first_call_number)
        self._sent: list[Json] = []
        self._activity: Activity | None = None
        self._lock = threading.Lock()
        self._dispatcher = Dispatcher()
        self._channel = Channel(self._answer)
        self.process = RpcProcess(argv, cwd, environ, self._take, self._lose)

    @property
    def activity(self) -> Activity | None:
        return self._activity

    def begin(self, steps: Iterator[Step], command: str, **fields: Any) -> Activity:
        """Send a command that runs the model, of which Pi takes one at a time."""
        with self._lock:
            if self._activity:
                raise PiError("Pi is busy. Wait for the result, or use steer() or abort().")
            activity = self._activity = Activity(steps)

        def responded(response: Future[Json]) -> None:
            if error := response.exception():
                self._end(activity, error)
            elif response.result().get("disposition") != "started":  # Else it ends by settling.
                self._end(activity, response.result())

        try:
            self.process.request(command, **fields).add_done_callback(responded)
        except PiError:
            self._activity = None
            raise
        return activity

    def abort(self) -> Future[Any]:
        """Pi hears first, so that it does not take a released hook as a cue to carry on."""
        if activity := self._activity:
            activity.aborted = True
        self.process.request("clear_queue")
        response = self.process.request("abort")
        self._channel.abort_all()
        return response

    def close(self, why: str) -> None:
        self._channel.abort_all()
        self.process.close(why)

    def _end(self, activity: Activity, outcome: Json | BaseException) -> None:
        with self._lock:
            if self._activity is activity:
                self._activity = None
        with suppress(InvalidStateError):
            if isinstance(outcome, BaseException):
                activity.done.set_exception(outcome)
            else:
                activity.done.set_result(outcome)

    def _lose(self, error: PiError) -> None:
        self._channel.abort_all()
        if self._activity:
            self._end(self._activity, error)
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
        activity = self._activity or Activity(iter(()))
        activity.add_event(record)
        if self._on_event:
            try:
                activity.context.copy().run(self._on_event, record)
            except Exception as error:
                activity.bugs.append(error)
        if record["type"] == "agent_start" and activity.aborted:
            self.process.send({"type": "abort"})  # The first one came before there was a run.
        elif record["type"] == "agent_settled":
            self._end(activity, record)

    def _answer(self, exchange: Exchange) -> Any:
        activity = self._activity
        if activity is None or activity.aborted:
            raise Aborted(ABORTED)

        def answer() -> Any:
            with exchange.scope.entered():
                if exchange.hook in ("model", "request"):
                    return self._play_model(exchange, activity)
                if exchange.hook == "tool":
                    return str(self._tools[exchange.payload["name"]](**exchange.payload["input"]))
                hooks = replace(
                    self.hooks, on_decision=activity.add_decision, on_error=activity.bugs.append
                )
                return self._dispatcher.handle(exchange, hooks)

        return activity.context.copy().run(answer)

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
            return perform(step, request, self._call_numbers)
        except Exception as error:
            activity.bugs.append(error)
            raise Aborted(ABORTED) from error
