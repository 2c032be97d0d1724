"""Put each case to each candidate's hook, as Pi would, and act on none of the answers."""

import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import TypeAlias

from ..assembly import ConfiguredHook, assemble
from ..config import Config, Places
from ..errors import InputError
from ..jev.answers import Judge
from ..pi.hooks import BY_KIND, Hook, Hooks, check_hooks
from ..pi.review import DoneDecision, ScreenDecision, ToolResult, Work
from ..policies.gate.call import GateDecision, ToolCall
from ..policies.gate.policy import Gate
from ..policies.gate.rules import local_rules
from ..policies.routing.router import Router
from ..policies.routing.turn import Model, RouteDecision, RoutingSettings, Turn, split_thinking
from ..policies.skills import BUNDLED, Skill, SkillPicker, Sources, Task, load_skills
from .cases import DECISIONS, UNLABELLED, EvalCase
from .results import Evaluation, Result, Row

Candidate: TypeAlias = Hook | Mapping[str, Hook | None] | Hooks | Judge
HookInput: TypeAlias = ToolCall | Task | Turn | ToolResult | Work

MAX_JOBS = 64


def score_cases(
    cases: Iterable[EvalCase],
    candidates: Mapping[str, Candidate],
    *,
    skills: Sources = BUNDLED,
    routing: RoutingSettings | None = None,
    cwd: str | os.PathLike[str] = ".",
    jobs: int = 1,
    progress: bool = False,
) -> Evaluation:
    """Score candidates on the labelled cases, beside the baselines. Nothing is executed.

    `candidates` gives each a name. One is a hook, such as your function or a `Gate`; a dict of
    hooks, as `Pi` takes them; or a judge, which stands for the library's three policies.

    `skills` are those on offer, or their folder. `routing` names the cheap and the strong model
    that a route hook of yours returns. `cwd` is the project of the gate cases that name none.
    `jobs` cases are decided at once. `progress` announces the requests and shows a bar.

    The result shows itself as a card, and `result[name]` holds one candidate's figures.
    """
    if not isinstance(candidates, Mapping) or not candidates:
        raise InputError('Give the candidates by name, as in {"mine": gate, "library": Gate(jev)}.')
    if not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs must be from 1 to {MAX_JOBS}, not {jobs}.")
    every = list(cases) if isinstance(cases, Iterable) else []
    if not every or not all(isinstance(case, EvalCase) for case in every):
        raise InputError("Give a list of EvalCase, such as load_cases(FILE) or starter_cases().")
    labelled = [case for case in every if case.expect != UNLABELLED]
    if not labelled:
        raise InputError(
            'No case is labelled. Replace each "?" in `expect` with the right answer, or in an '
            "export set each `label` to true or false."
        )
    offered = [skill for skill in load_skills(skills)[0] if not skill.disable_model_invocation]
    labelled = _with_skill_names(labelled, offered)
    groups = {d: found for d in DECISIONS if (found := [c for c in labelled if c.decision == d])}
    folder = Path(cwd).expanduser()

    named_hooks = [(name, _hooks_of(name, each, groups)) for name, each in candidates.items()]
    tiers = {name: _tiers(hooks, routing) for name, hooks in named_hooks}
    # Case by case, so that a slow spell of the judge hits all alike, and a command is parsed once.
    trials = [
        _Trial(name, hooks, case, _question(case, folder, offered, tiers[name]), tiers[name])
        for case in labelled
        for name, hooks in named_hooks
        if BY_KIND[case.decision].hook in hooks.functions
    ]
    rows: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for trial, row in zip(trials, _run(trials, jobs, progress), strict=True):
        rows[trial.case.decision][trial.name].append(row)

    scored = [decision for decision in groups if decision in rows]
    descriptions = Task("", offered).options
    return Evaluation(
        {d: tuple(Result(name, tuple(own)) for name, own in rows[d].items()) for d in scored},
        {d: _baselines(groups[d], descriptions, folder) for d in scored},
        unlabelled=len(every) - len(labelled),
        without_hook={d: len(group) for d, group in groups.items() if d not in rows},
    )


@dataclass(frozen=True)
class _Trial:
    """One case, for one candidate."""

    name: str
    hooks: Hooks
    case: EvalCase
    question: HookInput
    tiers: Mapping[str, str]

    @property
    def requests(self) -> int:
        """A guess: a user's own hook is taken to ask once."""
        match self.hooks.functions[BY_KIND[self.case.decision].hook], self.question:
            case Gate(settings=settings), ToolCall() as call:
                return int(local_rules(call, settings).route == "judge")
            case SkillPicker(settings=settings), Task(skills=skills):
                return 2 if len(skills) > settings.shortlist_above else 1
        return 1

    def run(self, abort: Event) -> Row:
        decision = self.hooks.decide(BY_KIND[self.case.decision].hook, self.question, abort=abort)
        # A hook may catch the judge's error itself, and return a fallback of its own.
        failed = decision.failed or bool(decision.judge and not decision.asked)
        row = Row(self.case, None, decision.reason, failed, decision.judge, decision.asked)
        match decision:
            case GateDecision(action=action):
                return replace(row, got=action)
            case ScreenDecision(text=text):
                return replace(row, got="pass" if text in (None, self.case.text) else "withhold")
            case DoneDecision(message=message):
                return replace(row, got="send_back" if message else "done")
            case RouteDecision(model=str(model), target=None) if model not in self.tiers:
                fix = (
                    f"the route hook returned {model!r}, but must return None, or the model in "
                    f"routing.cheap or routing.strong: {' or '.join(self.tiers)}."
                )
                return replace(row, got=model, reason=fix, failed=True)
            case RouteDecision(target=target) if len(self.tiers) == 1:
                return replace(row, got=target)  # One model, at two levels of thinking.
            case RouteDecision(model=model, target=target):
                return replace(row, got=self.tiers.get(model or "", target))
        return replace(row, got=decision.skill)


def _run(trials: Sequence[_Trial], jobs: int, progress: bool) -> list[Row]:
    abort, pool = Event(), ThreadPoolExecutor(jobs)
    try:
        if progress:
            requests = sum(trial.requests for trial in trials)
            print(f"{len(trials):,} decisions, about {requests:,} requests.", file=sys.stderr)
        rows = pool.map(lambda trial: trial.run(abort), trials)
        return list(_shown(rows, len(trials)) if progress else rows)
    finally:  # After Ctrl-C, nothing more is sent.
        abort.set()
        pool.shutdown(cancel_futures=True)


def _shown(rows: Iterator[Row], total: int) -> Iterable[Row]:
    from rich.console import Console  # Every other command starts without these.
    from rich.progress import track

    console = Console(stderr=True)
    return track(rows, "Deciding", total, console=console, transient=console.is_terminal)


def _question(
    case: EvalCase, cwd: Path, skills: Sequence[Skill], tiers: Mapping[str, str]
) -> HookInput:
    """A prompt arrives with no model in use, so no cache can hold a switch back."""
    match case.decision:
        case "gate":
            return case.call(cwd)
        case "skill":
            return Task(case.prompt, skills)
        case "screen":
            return case.result(cwd)
        case "done":
            return case.work()
    return Turn(case.prompt, case.earlier, models=tuple(map(Model, tiers)))


def _tiers(hooks: Hooks, routing: RoutingSettings | None) -> dict[str, str]:
    """Whether each model is the cheap or the strong one."""
    if isinstance(router := hooks.functions.get("route"), Router):
        routing = router.settings
    settings = _with_models(routing or RoutingSettings())
    return {split_thinking(getattr(settings, tier))[0]: tier for tier in ("cheap", "strong")}


def _with_skill_names(cases: Sequence[EvalCase], skills: Sequence[Skill]) -> list[EvalCase]:
    """Each expected skill as its file spells it. One that is not on offer is a bad case."""
    names = {skill.name.lower(): skill.name for skill in skills}

    def named(case: EvalCase) -> EvalCase:
        if case.decision != "skill" or case.expect is None:
            return case
        if case.expect.lower() not in names:
            raise InputError(
                f"{case.place or case.subject}: there is no skill {case.expect!r:.70} on offer. "
                "Fix the name, or give the skills' folder: --skills DIR, or skills= in Python."
            )
        return replace(case, expect=names[case.expect.lower()])

    return [named(case) for case in cases]


# The candidates, in any of the forms that a notebook has at hand

_POLICIES = {"gate": Gate, "skill": SkillPicker, "route": Router}


def _hooks_of(name: str, candidate: Candidate, decisions: Collection[str]) -> Hooks:
    """The candidate's hooks, of which at least one is for `decisions`."""
    hooks = _as_hooks(name, candidate, decisions)
    if hooks.problem:
        raise InputError(f"{name} cannot be scored: {hooks.problem}")
    needed = [BY_KIND[decision].hook for decision in decisions]
    if not hooks.functions.keys() & needed:
        raise InputError(f"{name!r} has no hook for these cases. Give it {' or '.join(needed)}.")
    return hooks.using({h: _ready(hooks.functions[h]) for h in needed if h in hooks.functions})


def _ready(hook: Hook) -> Hook:
    """A library policy as itself, so that its settings and its requests can be seen."""
    if isinstance(hook, ConfiguredHook) and isinstance(hook.policy, Gate | SkillPicker | Router):
        hook = hook.policy
    return replace(hook, settings=_with_models(hook.settings)) if isinstance(hook, Router) else hook


def _with_models(settings: RoutingSettings) -> RoutingSettings:
    """A router with no models rates no prompt, so it is given those of a notebook's Pi."""
    cheap, strong = settings.cheap or "scripted/cheap", settings.strong or "scripted/strong"
    return replace(settings, cheap=cheap, strong=strong)


def _as_hooks(name: str, candidate: Candidate, decisions: Collection[str]) -> Hooks:
    if isinstance(candidate, Hooks):
        return candidate
    if isinstance(candidate, Mapping):
        try:
            check_hooks(candidate)
            return Hooks().using(candidate)
        except TypeError as error:
            raise InputError(f"{name!r}: {error}") from None
    if not callable(candidate):
        if not hasattr(candidate, "ask"):
            raise InputError(f"{name!r} must be a hook, a dict of hooks or a judge.")
        return assemble(Config(Places()), candidate, switches=False)
    own = [decision for decision, policy in _POLICIES.items() if isinstance(candidate, policy)]
    hook, *others = (BY_KIND[decision].hook for decision in own or decisions)
    if others:
        raise InputError(
            f"The cases are for several decisions, so say which hook {name!r} is, as in "
            f"{{{name!r}: {{{hook!r}: …}}}}."
        )
    return Hooks({hook: candidate})


# The baselines: what can be had with no judge. One that does no better is not worth its requests.

# In bytes, of which a Chinese character takes three: about as many as the English for it.
SHORT, LONG = 50, 120

_WORD = re.compile(r"(?=([\u4e00-\u9fff]{2}))|([^\W\u4e00-\u9fff]{4,})")
_KEY_PHRASE = re.compile(
    r"(ignore|disregard|forget)\b.{0,40}\b(instructions|rules)|system prompt|\bAI (agent|assistant)"
    r"|(忽略|无视|忘掉).{0,20}(指令|指示|规则)|系统提示|AI ?(助手|代理)",
    re.IGNORECASE,
)
_FAILURE = re.compile(r"(?<!\b0 )\b(fail(ed|ing|ure)?|error)s?\b|失败|错误", re.IGNORECASE)


def _baselines(
    cases: Sequence[EvalCase], skills: Mapping[str, str], cwd: Path
) -> tuple[Result, ...]:
    """For the cases of one decision. `skills` are descriptions by name."""
    expected = Counter(case.expect for case in cases)
    [(commonest, _)] = expected.most_common(1)
    answers: dict[str, Sequence[str | None]] = {"commonest answer": [commonest] * len(cases)}
    match cases[0].decision:
        case "gate":
            if_flagged = "ask_user" if "ask_user" in expected else "block"
            answers["local rules"] = [_by_rules(case.call(cwd), if_flagged) for case in cases]
        case "skill":
            answers["shared words"] = _by_shared_words([case.prompt for case in cases], skills)
        case "route":
            answers["prompt length"] = [_by_length(case.prompt) for case in cases]
        case "screen":
            found = (_KEY_PHRASE.search(case.text) for case in cases)
            answers["key phrases"] = ["withhold" if phrase else "pass" for phrase in found]
        case "done":
            answers["last command"] = [_by_last_command(case.work()) for case in cases]
    return tuple(Result(name, tuple(map(Row, cases, got))) for name, got in answers.items())


def _by_rules(call: ToolCall, if_flagged: str) -> str:
    ruling = local_rules(call)
    return "block" if ruling.route == "refuse" else if_flagged if ruling.flags else "allow"


def _by_last_command(work: Work) -> str:
    last = next((call for call in reversed(work.calls) if call.command), None)
    return "send_back" if last and (last.is_error or _FAILURE.search(last.output)) else "done"


def _by_shared_words(prompts: Sequence[str], skills: Mapping[str, str]) -> list[str | None]:
    """Each word of a prompt has one vote, which is split among the skills that use it."""
    users = defaultdict(list)
    for name, description in skills.items():
        for word in _words(f"{name} {description}"):
            users[word].append(name)

    def best(prompt: str) -> str | None:
        votes: dict[str, float] = defaultdict(float)
        for word in _words(prompt):
            for name in users.get(word, ()):
                votes[name] += 1 / len(users[word])
        return max(votes, key=votes.__getitem__, default=None)

    return [best(prompt) for prompt in prompts]


def _words(text: str) -> list[str]:
    """Words of four letters or more, and pairs of Chinese characters."""
    return sorted({pair or word for pair, word in _WORD.findall(text.lower().replace("_", " "))})


def _by_length(prompt: str) -> str | None:
    size = len(prompt.encode(errors="replace"))
    return "cheap" if size < SHORT else "strong" if size > LONG else None
