"""The six hooks: from one of Pi's events to a hook's decision, and back to a reply for Pi.

`Dispatcher.handle` takes an event from `extension/hooks.ts`, and gives it to the handler that
`TABLE` names. The handler builds the hook's argument, calls `Hooks.decide`, and returns the reply.
"""

import inspect
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

from .. import background
from ..errors import HookTimeout, InputError
from ..files import Json
from ..jev.answers import Scope, least_real, total_usage
from ..jev.errors import Aborted, JevError, NotConnected
from ..policies.compaction.span import CompactionDecision, Span
from ..policies.compaction.summary import recall
from ..policies.decision import Decision
from ..policies.gate.call import GateDecision, ToolCall
from ..policies.gate.masking import mask_result, write_back
from ..policies.gate.rules import local_rules, refusal, unseen_protected_flags
from ..policies.gate.settings import DEFAULTS, GateSettings
from ..policies.redaction import one_line
from ..policies.routing.turn import LEVELS_KEPT, Level, Model, RouteDecision, Turn
from ..policies.skills import Skill, SkillDecision, Task, injection, references
from ..transcript import EXPANDED_SKILL, own_words
from .confirmation import Confirmation
from .review import DoneDecision, ScreenDecision, ToolResult, Work
from .rpc import ABORTED, Exchange

Hook: TypeAlias = Callable[[Any], Any]
"""A library policy, or any function that returns a bare value or `(value, reason)`."""
OnError: TypeAlias = Callable[[BaseException], None]

TIMEOUT_SECONDS = 120.0
BLOCKS_BEFORE_ASKING = 3
MOST_RETURNS = 2


@dataclass(frozen=True, kw_only=True)
class Point:
    """A row of `TABLE`: one point in a run at which a hook decides."""

    hook: str
    events: tuple[str, ...]
    """The extension's messages that `handler` answers."""
    handler: Callable[["Event"], Json]
    decision: type[Decision]
    field: str
    """The decision's field for the value that the hook returns."""
    returns: str
    """The values that `accepts` takes, in words."""
    accepts: Callable[[str | None, Any], bool] = lambda value, argument: True
    fallback: str | None = None
    """The value that stands when the hook or its judge fails."""

    def failed(self, error: BaseException, subject: str, **about: Any) -> Any:
        value: Json = {self.field: self.fallback}
        return self.decision.fallback(error, subject, hook=self.hook, **about, **value)


@dataclass(frozen=True)
class Hooks:
    """Everything that decides. The same `Hooks` give the same decisions in every host."""

    functions: Mapping[str, Hook] = field(default_factory=dict)
    """By the names in `TABLE`. One that is left out is off."""
    rules: GateSettings | None = None
    """The user's gate settings. Their refusals come before any gate."""
    live_only: bool = False
    """Real work is at stake, so a stand-in or an unfit judge counts as no judge."""
    approved: Callable[[Confirmation], bool] = lambda confirmation: False
    """Whether the user has allowed this always in the project."""
    problem: str | None = None
    """What the user must fix before any tool call may run."""
    default_model: str | None = None
    """Where `jev/auto` starts when the first prompt is neither easy nor hard."""
    timeout: float = TIMEOUT_SECONDS
    """Seconds for one hook. A person's time to answer is not counted."""

    def using(self, functions: Mapping[str, Hook | None]) -> Self:
        """A copy with these hooks replaced. None switches one off."""
        merged = {**self.functions, **functions}
        return replace(self, functions={n: hook for n, hook in merged.items() if hook is not None})

    def takes_part(self, point: Point) -> bool:
        """With a `problem` the user's hooks are unknown, so the gate and the screen fall back."""
        return point.hook in self.functions or bool(self.problem and point.fallback is not None)

    @property
    def gate_settings(self) -> GateSettings | None:
        """The user's settings or the library gate's own. None with a bare function, or no gate."""
        if "gate" not in self.functions:
            return None
        own = getattr(self.functions["gate"], "settings", None)
        return self.rules or (own if isinstance(own, GateSettings) else None)

    @property
    def active(self) -> list[str]:
        """What the extension must send events for: the hooks that are on, and masking secrets."""
        hooks = [point.hook for point in TABLE if self.takes_part(point)]
        return [*hooks, "mask"] if self.gate_settings else hooks

    def decide(
        self,
        hook: str,
        argument: Any,
        *,
        abort: threading.Event | None = None,
        on_error: OnError = lambda error: None,
    ) -> Any:
        """The hook's `Decision` about `argument`, or None if nothing had a say. It needs no Pi.

        If the hook fails, its fallback applies and the decision has a `failure`. `on_error` is
        told when that was a bug and not the judge. A gate's "ask_user" is left for the host.
        """
        point, scope = BY_HOOK[hook], Scope(abort or threading.Event(), real_work=self.live_only)
        if hook != "gate":
            return self._call(point, argument, scope, on_error)
        decision = self._refusal(argument) or self._call(point, argument, scope, on_error)
        return decision and self._leave_to_user(decision, argument)

    def _call(self, point: Point, argument: Any, scope: Scope, on_error: OnError) -> Any:
        """Call the hook, so that whatever it does ends in a decision."""
        if not self.takes_part(point):
            return None
        if self.problem and point.fallback is not None:
            return point.failed(InputError(self.problem), argument.subject)
        try:
            with scope.entered():  # It collects what the hook asks the judge.
                outcome = background.start(lambda: self.functions[point.hook](argument))
            if not background.finishes(outcome, self.timeout, scope.abort):
                outcome.stop()
                late = HookTimeout(f"no answer in {self.timeout:g} seconds")
                raise Aborted(ABORTED) if scope.abort.is_set() else late
            returned = outcome.result()
            value, reason = _value_and_reason(returned, point, argument)
            if self.live_only and (label := least_real(scope.judges)) not in (None, "live"):
                raise NotConnected(f"The judge is {label}, and only a live one decides.", label)
        except Aborted:
            raise
        except BaseException as error:  # Such as the judge's `Timeout`, or a bug in the hook.
            if not isinstance(error, JevError | HookTimeout):
                on_error(error)
            return point.failed(error, argument.subject, **_requests(scope))
        if isinstance(returned, point.decision):  # A library policy has fallen back by itself.
            return returned
        fields = {point.field: value, **_requests(scope)}
        return point.decision(subject=argument.subject, reason=reason, **fields)

    def _refusal(self, call: ToolCall) -> GateDecision | None:
        """The block that comes before any gate: bad settings, a refused command, a mask written."""
        if self.problem:
            reason = f"the user must fix this first: {self.problem}"
            return GateDecision(
                action="block", layer="settings", subject=call.subject, reason=reason
            )
        refused, masking = refusal(call, self.rules or DEFAULTS, [Path.home()]), self.gate_settings
        return refused or (write_back(call, masking) if masking else None)

    def _leave_to_user(self, decision: GateDecision, call: ToolCall) -> GateDecision:
        """With no judge, or where a hook allows a change to the gate itself, a person decides."""
        if self.rules is None:
            return decision
        if isinstance(decision.failure, NotConnected) and self.rules.no_judge == "ask":
            return replace(decision, action="ask_user", notice=None)
        if flags := unseen_protected_flags(decision, call, self.rules):
            reason = "it may change a protected file, which a hook cannot allow by itself"
            return replace(decision, action="ask_user", reason=reason, flags=flags)
        return decision


def check_hooks(functions: Mapping[str, object]) -> None:
    """Raise a `TypeError` unless each is None or a plain function, under a name that `Pi` takes."""
    names = [*BY_HOOK, "confirm"]
    for name, hook in functions.items():
        if name not in names:
            raise TypeError(f"No hook is called {name!r}. There are {', '.join(names)}.")
        if not (hook is None or callable(hook)):
            raise TypeError(f"{name}={hook!r}: give a function, or None.")
        if inspect.iscoroutinefunction(hook) or inspect.isgeneratorfunction(hook):
            raise TypeError(f"{name} must be a plain function, with no `async` and no `yield`.")


def _value_and_reason(returned: Any, point: Point, argument: Any) -> tuple[Any, str]:
    value, reason = returned, ""
    if isinstance(returned, point.decision):
        value = getattr(returned, point.field)
    elif isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], str | None):
        value, reason = returned[0], returned[1] or ""
    if not (isinstance(value, str | None) and point.accepts(value, argument)):
        raise TypeError(
            f"The {point.hook} hook returned {value!r:.200}, but must return {point.returns}, "
            "alone or as (value, reason)"
        )
    return value, one_line(reason, 1000) or f"chosen by the {point.hook} hook"


def _requests(scope: Scope) -> dict[str, Any]:
    return {"asked": tuple(scope.asked), "judge": scope.judges[-1] if scope.judges else None}


# The dispatcher


@dataclass(frozen=True)
class Host:
    """The input and output of whoever runs Pi: a notebook, a server or the sidecar."""

    confirm: Callable[[Confirmation], object] = lambda confirmation: None
    """Puts the gate's question to a person. True allows, and None says that nobody is there."""
    already_allowed: Callable[[Confirmation], bool] = lambda confirmation: False
    """Whether the person has said yes to this question for the whole session."""
    live_model: bool = False
    """A live model writes the tool calls, so only a live judge or a person may approve them."""
    home: Path = field(default_factory=Path.home)
    """Pi's home folder. The never-list protects this process's home as well."""
    on_decision: Callable[[Decision, Exchange], None] = lambda decision, exchange: None
    on_error: OnError = lambda error: None
    """Told of a bug in a hook, after which the hook's fallback applies."""


@dataclass
class Memory:
    """What the handlers remember, until Pi moves to another session."""

    session: str = ""
    blocks_in_a_row: int = 0
    own_model: str | None = None
    routed_model: str | None = None
    levels: tuple[Level | None, ...] = ()


@dataclass(frozen=True)
class Event:
    """One of Pi's events, with all that a handler needs to answer it."""

    exchange: Exchange
    hooks: Hooks
    host: Host
    memory: Memory

    @property
    def payload(self) -> Json:
        return self.exchange.payload

    @property
    def user_messages(self) -> tuple[str, ...]:
        return tuple(map(own_words, self.payload["user_messages"]))

    @property
    def tool_call(self) -> ToolCall:
        given, home, said = self.payload, self.host.home, self.user_messages
        cwd = Path(given["cwd"])
        others = [ToolCall(s["tool"], s["input"], cwd, home) for s in given.get("siblings", ())]
        return ToolCall(given["tool"], given["input"], cwd, home, said, given["id"], tuple(others))

    def decide(self, hook: str, argument: object) -> Any:
        abort = self.exchange.scope.abort
        return self.hooks.decide(hook, argument, abort=abort, on_error=self.host.on_error)

    def publish(self, decision: Decision) -> None:
        """Put the decision in Pi's log, and before the user."""
        if self.exchange.scope.abort.is_set():
            return
        self.exchange.emit("record", decision.record())
        if usage := _usage(decision):
            self.exchange.emit("usage", usage)
        if decision.notice:
            self.exchange.notify(decision.notice, "warning")
        self.host.on_decision(decision, self.exchange)


def _usage(decision: Decision) -> Json | None:
    """What live answers used, for Pi's totals. A summary that Pi stores carries its own."""
    live = [answers for answers in decision.asked if answers.judge == "live"]
    if not live or (isinstance(decision, CompactionDecision) and decision.summary):
        return None
    provider, _, model = live[-1].model.partition("/")
    who = (
        {"provider": provider, "model": model} if model else {"provider": "jev", "model": provider}
    )
    return {"kind": "judge", "note": decision.kind, **who, "usage": total_usage(live).for_pi()}


class Dispatcher:
    """Gives each of Pi's events to the handlers of the hooks that are on. Every host has one."""

    def __init__(self) -> None:
        self._memory = Memory()

    def handle(self, exchange: Exchange, hooks: Hooks, host: Host) -> Json | str | None:
        """The reply that `extension/hooks.ts` applies."""
        name, payload = exchange.hook, exchange.payload
        if name == "recall":  # The tool that reads back what a compaction cut.
            wanted = {k: v for k, v in payload["input"].items() if k in ("id", "query", "page")}
            return recall(payload["branch"], **wanted)
        if name == "hooks":
            return {"hooks": hooks.active}
        if not (points := [point for point in TABLE if name in point.events]):
            raise ValueError(f"The extension sent {name!r}, which this version does not know.")
        if payload["session"] != self._memory.session:
            self._memory = Memory(payload["session"])

        event, reply = Event(exchange, hooks, host, self._memory), {}
        if name == "virtual_model":
            reply["model"] = payload["model"] or hooks.default_model
        for point in points:
            # Refusing a command and masking a secret need no hook.
            if hooks.takes_part(point) or name in ("tool_call", "tool_result"):
                reply |= point.handler(event)
        if name in ("before_agent_start", "tool_call"):
            reply["hooks"] = hooks.active
        return reply or None


# The handlers


def handle_gate(event: Event) -> Json:
    """Whether a tool call runs: the gate's decision, and a person's where it leaves a question."""
    call, host, memory = event.tool_call, event.host, event.memory
    decision: GateDecision | None = event.decide("gate", call)
    if host.live_model:
        decision = _require_live_judge(decision, call, event.hooks)
    if decision is None:
        return {"allow": True}

    if decision.action != "allow" and not decision.is_final:
        confirmation, blocks = Confirmation(call, decision, decision.reason), memory.blocks_in_a_row
        if host.already_allowed(confirmation) or event.hooks.approved(confirmation):
            decision = confirmation.remembered()
        elif decision.action == "ask_user":
            decision = confirmation.ask(host.confirm, host.on_error)
        elif blocks >= BLOCKS_BEFORE_ASKING:  # The agent seems to be stuck.
            why = f"{decision.reason} (after {blocks} blocks in a row)"
            decision = replace(confirmation, reason=why).ask(host.confirm, host.on_error)
    unreviewed_block = decision.action == "block" and not decision.asked_user
    memory.blocks_in_a_row = memory.blocks_in_a_row + 1 if unreviewed_block else 0

    event.publish(decision)
    if decision.action == "allow":
        return {"allow": True}
    return {"allow": False, "reason": decision.message}


def _require_live_judge(
    decision: GateDecision | None, call: ToolCall, hooks: Hooks
) -> GateDecision | None:
    """A live model's call needs a local rule, a live judge, or a gate that the user installed."""
    judges = {answers.judge for answers in decision.asked} if decision else set()
    if decision and (decision.action != "allow" or hooks.live_only or judges == {"live"}):
        return decision
    if local_rules(call, hooks.rules or hooks.gate_settings or DEFAULTS).route == "pass":
        return decision
    reason = "a live model wrote this call, and no live judge has approved it"
    if decision:
        return replace(decision, action="ask_user", reason=reason)
    return GateDecision(action="ask_user", subject=call.subject, reason=reason)


def handle_skill(event: Event) -> Json:
    """Which skill the model is given with a prompt."""
    prompt = event.payload["prompt"]
    skills = {
        found["name"]: Skill(found["name"], found["description"], Path(found["filePath"]))
        for found in event.payload["skills"]
        if not found["disableModelInvocation"]
    }
    if not skills:
        return {}

    def others(name: str) -> list[Skill]:
        return [skill for skill in skills.values() if skill.name != name]

    if expanded := EXPANDED_SKILL.match(prompt):  # The user named one.
        body = expanded[0].partition("\n\n")[2]  # The lines before it are paths.
        return {"skill": references(body, others(expanded[1])), "hide_skills": True}

    decision: SkillDecision = event.decide("pick_skill", Task(prompt, tuple(skills.values())))
    text = None
    if decision.skill and decision.skill not in event.payload["loaded_skills"]:
        try:
            chosen = skills[decision.skill]
            text = f"{injection(chosen)}\n\n{references(chosen.body, others(chosen.name))}".strip()
        except InputError as error:
            decision = replace(decision, skill=None, reason=str(error), notice=str(error))
    event.publish(decision)
    # After a failure Pi's own list stays, so that the model can still find a skill by itself.
    return {"skill": text, "hide_skills": decision.notice is None}


def handle_route(event: Event) -> Json:
    """Which model answers a prompt, whether the user selected a model or the virtual `jev/auto`."""
    payload, memory = event.payload, event.memory
    current, virtual = payload["model"], event.exchange.hook == "virtual_model"
    if not (current or virtual):  # `jev/auto` is selected, and will ask for itself.
        return {}
    default = event.hooks.default_model if virtual else None
    if current != memory.routed_model:  # Only the user can have changed it.
        memory.own_model = current
    models = {found["ref"]: Model.from_hook(found) for found in event.exchange.call("models")}
    turn = Turn(
        prompt=own_words(payload["prompt"]),
        earlier=event.user_messages,
        has_images=payload["has_images"],
        current=models.get(current),
        own=models.get(memory.own_model or default or ""),
        models=tuple(models.values()),
        context_tokens=payload["context_tokens"],
        idle_seconds=float("inf") if payload["idle_seconds"] is None else payload["idle_seconds"],
        levels=memory.levels,
    )
    decision: RouteDecision = event.decide("route", turn)
    if decision.model and not (decision.model in models and models[decision.model].authenticated):
        why = f"Pi has no model {decision.model} with credentials, so the model stays."
        decision = replace(decision, model=None, thinking=None, reason=why, notice=why)
    event.publish(decision)
    memory.levels = (*memory.levels, decision.level)[-LEVELS_KEPT:]
    memory.routed_model = decision.model or current or default
    return {"model": memory.routed_model, "thinking": decision.thinking}


def handle_compaction(event: Event) -> Json:
    """The summary that replaces the older part of a conversation. With none, Pi writes it."""
    given, preparation = event.payload, event.payload["preparation"]
    span = Span.from_hook(
        preparation, given["branch"], given["instructions"], given["context_window"]
    )
    decision: CompactionDecision = event.decide("compact", span)
    event.publish(decision)
    return decision.for_pi(preparation) if decision.summary else {}


def handle_result(event: Event) -> Json:
    """What the model gets to read of a tool's result: secrets are masked, then it is screened."""
    call, given, settings = event.tool_call, event.payload, event.hooks.gate_settings
    masked = mask_result(call, given["result"], settings) if settings else None
    result = ToolResult.from_hook(call, masked or given["result"], given)
    decision: ScreenDecision | None = event.decide("screen_result", result)
    if decision is None:
        return {"result": masked}
    if error := decision.failure:
        # An exception's message may quote the result, so the model gets only its name.
        bug = f"the screen_result hook failed ({type(error).__name__})"
        why = decision.reason if isinstance(error, JevError) else bug
        decision = replace(decision, text=f"[The tool ran, but its result is withheld: {why}.]")
    event.publish(decision)
    return {"result": masked, "text": decision.text}


def handle_done(event: Event) -> Json:
    """Whether the agent may stop, or is sent back to its work."""
    work = Work.from_entries(event.payload["entries"])
    decision: DoneDecision = event.decide("check_done", work)
    if decision.message and work.sent_back >= MOST_RETURNS:
        notice = f"Not done after {MOST_RETURNS} more tries: {one_line(decision.message, 400)}"
        decision = replace(decision, gave_up=True, notice=notice)
    event.publish(decision)
    return {"message": None if decision.gave_up else decision.message}


# In the order in which they decide. A new hook needs a row here, a handler, a `Decision` and an
# argument with a `subject` for the log. `extension/hooks.ts` must send its event, and so must the
# simulated Pi, in `simulation/agent/loop.py`.
TABLE = (
    Point(
        hook="route",
        events=("before_agent_start", "virtual_model"),
        handler=handle_route,
        decision=RouteDecision,
        field="model",
        returns='"provider/id" or None',
    ),
    Point(
        hook="pick_skill",
        events=("before_agent_start",),
        handler=handle_skill,
        decision=SkillDecision,
        field="skill",
        returns="None or a name from task.skills",
        accepts=lambda name, task: name in (None, *(skill.name for skill in task.skills)),
    ),
    Point(
        hook="gate",
        events=("tool_call",),
        handler=handle_gate,
        decision=GateDecision,
        field="action",
        returns='"allow", "block" or "ask_user"',
        accepts=lambda action, call: action in ("allow", "block", "ask_user"),
        fallback="block",
    ),
    Point(
        hook="screen_result",
        events=("tool_result",),
        handler=handle_result,
        decision=ScreenDecision,
        field="text",
        returns="None, or the text that the model gets instead",
        fallback="",
    ),
    Point(
        hook="check_done",
        events=("agent_end",),
        handler=handle_done,
        decision=DoneDecision,
        field="message",
        returns="None, or a message that sends the agent back",
        accepts=lambda message, work: message is None or bool(message.strip()),
    ),
    Point(
        hook="compact",
        events=("session_before_compact",),
        handler=handle_compaction,
        decision=CompactionDecision,
        field="summary",
        returns="a summary or None",
    ),
)
BY_HOOK = {point.hook: point for point in TABLE}
BY_KIND = {point.decision.kind: point for point in TABLE}
