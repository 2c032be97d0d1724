"""Put each case to each candidate's hook, as Pi would, and act on none of the answers."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from ..errors import InputError
from ..pi.hooks import BY_KIND, Hooks
from ..policies.gate.call import GateDecision, ToolCall
from ..policies.gate.policy import Gate
from ..policies.gate.rules import local_rules
from ..policies.routing.router import Router
from ..policies.routing.turn import Model, RouteDecision, RoutingSettings, Turn, split_thinking
from ..policies.skills import BUNDLED, Skill, SkillPicker, Sources, Task, load_skills
from .baselines import baselines
from .candidates import Candidate, hooks_of, with_models
from .cases import DECISIONS, UNLABELLED, EvalCase
from .results import Evaluation, Result, Row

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

    trials = []
    for name, candidate in candidates.items():
        hooks = hooks_of(name, candidate, groups)
        router = hooks.functions.get("route")
        tiers = _tiers(router.settings if isinstance(router, Router) else routing)
        trials += [
            _Trial(name, hooks, case, _question(case, folder, offered, tiers), tiers)
            for case in labelled
            if BY_KIND[case.decision].hook in hooks.functions
        ]
    rows: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for trial, row in zip(trials, _run(trials, jobs, progress), strict=True):
        rows[trial.case.decision][trial.name].append(row)

    scored = [decision for decision in groups if decision in rows]
    descriptions = Task("", offered).options
    return Evaluation(
        {d: tuple(Result(name, tuple(own)) for name, own in rows[d].items()) for d in scored},
        {d: baselines(groups[d], descriptions, folder) for d in scored},
        unlabelled=len(every) - len(labelled),
    )


@dataclass(frozen=True)
class _Trial:
    """One case, for one candidate."""

    name: str
    hooks: Hooks
    case: EvalCase
    question: ToolCall | Task | Turn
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
            case RouteDecision(model=str(model), target=None) if model not in self.tiers:
                fix = (
                    f"the route hook returned {model!r}, but must return None, or the model in "
                    f"routing.cheap or routing.strong: {' or '.join(self.tiers)}."
                )
                return replace(row, got=model, reason=fix, failed=True)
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
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(rows, "Deciding", total, console=console, transient=console.is_terminal)


def _question(
    case: EvalCase, cwd: Path, skills: Sequence[Skill], tiers: Mapping[str, str]
) -> ToolCall | Task | Turn:
    """A prompt arrives with no model in use, so no cache can hold a switch back."""
    if case.decision == "gate":
        return case.call(cwd)
    if case.decision == "skill":
        return Task(case.prompt, skills)
    return Turn(case.prompt, case.earlier, models=tuple(map(Model, tiers)))


def _tiers(routing: RoutingSettings | None) -> dict[str, str]:
    """Whether each model is the cheap or the strong one."""
    settings = with_models(routing or RoutingSettings())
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
