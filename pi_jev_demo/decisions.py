"""The decisions that Pi hands over, as one table.

The keywords of `Pi`, the fallbacks, the settings' menus, the disclosure and the timelines all
follow from it. A row's `kind` also names its module in `pi/handlers`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal


@dataclass(frozen=True)
class Policy:
    """The library's own function for a hook."""

    name: str
    feature: str
    """Its section of the settings."""
    sends: str
    """What it tells the judge, for the disclosure."""
    limits: tuple[float, int] | None = None
    """Seconds for a request, and retries. None leaves them to the settings."""


@dataclass(frozen=True, kw_only=True)
class Point:
    """One point in a run at which a hook decides."""

    hook: str
    kind: str
    """What its records call it."""
    events: tuple[str, ...]
    moment: Literal["prompt", "call", "result", "reply", "run"]
    """Its place in a timeline: after the prompt, a call, its result, a last reply, or the run."""
    module: str
    """Where its classes are. They load when the hook is first used."""
    decision: str
    field: str
    """The decision's field for the value that the hook returns."""
    subject: Callable[[Any], str]
    returns: str
    accepts: Callable[[str | None, Any], bool] = lambda value, question: True
    fallback: str | None = None
    consequence: str
    """What the fallback means: the start of the notice to the user."""
    policy: Policy | None = None

    def load(self, name: str) -> Any:
        """One of its classes."""
        return getattr(import_module(f".{self.module}", __package__), name)


VIRTUAL_MODEL = "jev/auto"
"""A model that the extension registers, for which the route hook chooses a real one."""
PROMPT_LIMITS = (5.0, 0)
"""Skills and routing hold up the prompt, so they are brief and not retried."""

TABLE = (
    Point(
        hook="pick_skill",
        kind="skill",
        events=("before_agent_start",),
        moment="prompt",
        module="policies.skills",
        decision="SkillDecision",
        field="skill",
        subject=lambda task: task.prompt,
        returns="None or a name from task.skills",
        accepts=lambda name, task: name in (None, *(skill.name for skill in task.skills)),
        consequence="No skill was loaded",
        policy=Policy(
            "SkillPicker",
            "skills",
            "each prompt, and the names and descriptions of your skills",
            PROMPT_LIMITS,
        ),
    ),
    Point(
        hook="gate",
        kind="gate",
        events=("tool_call",),
        moment="call",
        module="policies.gate",
        decision="GateDecision",
        field="action",
        subject=lambda call: call.subject,
        returns='"allow", "block" or "ask_user"',
        accepts=lambda action, call: action in ("allow", "block", "ask_user"),
        fallback="block",
        consequence="Blocked",
        policy=Policy(
            "Gate",
            "gate",
            "a command or path that local rules cannot pass, your recent prompts and policy note",
        ),
    ),
    Point(
        hook="compact",
        kind="compaction",
        events=("session_before_compact",),
        moment="run",
        module="policies.compaction",
        decision="CompactionDecision",
        field="summary",
        subject=lambda span: f"{len(span.items)} messages and calls",
        returns="a summary or None",
        consequence="Using Pi's own summary",
        policy=Policy(
            "Compactor",
            "compaction",
            "recent prompts, and the two ends of each tool call's input and output",
            (20.0, 2),
        ),
    ),
    Point(
        hook="route",
        kind="route",
        events=("before_agent_start", "virtual_model"),
        moment="prompt",
        module="policies.routing",
        decision="RouteDecision",
        field="model",
        subject=lambda turn: turn.prompt,
        returns='"provider/id" or None',
        consequence="Keeping the current model",
        policy=Policy(
            "Router",
            "routing",
            "each prompt, once routing.cheap or routing.strong is set",
            PROMPT_LIMITS,
        ),
    ),
    Point(
        hook="screen_result",
        kind="screen",
        events=("tool_result",),
        moment="result",
        module="pi.handlers.screen",
        decision="ScreenDecision",
        field="text",
        subject=lambda result: result.call.subject,
        returns="None, or the text that the model gets instead",
        fallback="",
        consequence="The result was withheld",
    ),
    Point(
        hook="check_done",
        kind="done",
        events=("agent_before_settle",),
        moment="reply",
        module="pi.handlers.done",
        decision="DoneDecision",
        field="message",
        subject=lambda work: work.request,
        returns="None, or a message that sends the agent back",
        accepts=lambda message, work: message is None or bool(message.strip()),
        consequence="The agent stops unchecked",
    ),
)

BY_HOOK = {point.hook: point for point in TABLE}
BY_KIND = {point.kind: point for point in TABLE}
POLICIES = {point.policy.feature: point.policy for point in TABLE if point.policy}
