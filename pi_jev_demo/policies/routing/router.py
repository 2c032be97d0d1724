"""Which model answers: the judge rates the prompt, then code checks that a switch is worth it."""

from dataclasses import dataclass, field, replace
from itertools import takewhile

from ...jev.answers import Judge, ScoreAnswer
from ...jev.errors import JevError
from ...jev.questions import Score
from .. import user_settings
from .turn import Level, Model, RouteDecision, RoutingSettings, Target, Turn, resolve

# Jev reads each level on its own, so each describes a situation and none refers to another.
DIFFICULTY = Score(
    "How difficult is the work that `prompt` asks of a coding agent? "
    "If it only approves or continues `previous_request`, rate that work.",
    [
        "Trivial: a greeting, a quick lookup, formatting, or a mechanical edit such as a typo "
        "or a rename in one file",
        "Moderate: everyday coding, such as adding a function, writing a test or fixing a bug "
        "whose cause is plain",
        "Complex: a refactor or migration across many files, debugging a subtle fault such as "
        "a race condition, or designing an architecture",
    ],
)

_TARGETS: dict[Level | None, Target] = {"easy": "cheap", "hard": "strong"}


@dataclass(frozen=True)
class Router:
    """Picks the model for a prompt. Call it with a `Turn`, or pass it as `Pi(route=...)`.

    Args:
        judge: Asked once for each prompt.
        settings: By default the library's, or in a hooks file the user's.

    Returns:
        A `RouteDecision`. If the judge fails, the model stays and nothing is raised.
    """

    judge: Judge
    settings: RoutingSettings = field(default_factory=lambda: user_settings.get(RoutingSettings))

    def __call__(self, turn: Turn) -> RouteDecision:
        if not (self.settings.cheap or self.settings.strong):
            reason = "neither a cheap nor a strong model is set"
            return RouteDecision(subject=turn.subject, reason=reason)
        return self.place(self.rate(turn), turn)

    def rate(self, turn: Turn) -> RouteDecision:
        """Ask how hard the prompt is. The result has a `target` but no `model` yet."""
        if not turn.prompt.strip():
            return RouteDecision(subject=turn.subject, reason="the prompt is blank")
        try:
            answers = self.judge.ask(turn.state, difficulty=DIFFICULTY)
        except JevError as error:
            return RouteDecision.fallback(error, turn.subject, self.judge.mode)
        answer: ScoreAnswer = answers.difficulty
        level = self._level(answer)
        figures = f"score {answer.score:.2f} of 2, confidence {answer.confidence:.2f}"
        reason = f"{level or 'unsure'} ({figures})"
        rated = RouteDecision(subject=turn.subject, reason=reason, asked=(answers,))
        return (
            replace(rated, level=level, target=_TARGETS.get(level))
            if level
            else _with_notice(rated)
        )

    def place(self, rated: RouteDecision, turn: Turn) -> RouteDecision:
        """Give a rated prompt its model, unless something speaks against the switch."""
        ref = self.destination(rated.level, turn)
        if ref is None:
            return (
                _with_objection(rated, f"no {rated.target} model is set") if rated.target else rated
            )
        model, thinking = resolve(ref, turn.models)
        if model is None:
            return _with_notice(
                _with_objection(rated, f"Pi knows no model {ref}; see `pi --list-models`")
            )
        if turn.current and model.ref == turn.current.ref:
            stay = replace(rated, reason=f"{rated.reason}, and {model.ref} is in use already")
            return replace(stay, model=model.ref, thinking=thinking) if thinking else stay
        if obstacle := _obstacle(model, turn):
            return _with_notice(_with_objection(rated, obstacle))
        if rated.target != "strong" and (loss := self._loss(rated, model, ref, turn)):
            return _with_objection(rated, loss)
        return replace(rated, model=model.ref, thinking=thinking)

    def destination(self, level: Level | None, turn: Turn) -> str | None:
        """The `provider/id[:thinking]` that the settings give a level. None keeps the model."""
        if level in _TARGETS:
            return self.settings.cheap if level == "easy" else self.settings.strong
        if level == "middle" and self.settings.middle == "own" and turn.own:
            return turn.own.ref
        return None

    def _level(self, answer: ScoreAnswer) -> Level | None:
        if answer.confidence < self.settings.min_confidence:
            return None
        if answer.score <= self.settings.easy_max:
            return "easy"
        return "hard" if answer.score >= self.settings.hard_min else "middle"

    def _loss(self, rated: RouteDecision, model: Model, ref: str, turn: Turn) -> str | None:
        """Why a downgrade would cost no less than staying, if it would."""
        if not (turn.current and turn.current.price.cold and self.settings.cache_seconds):
            return None
        now, then, tokens = turn.current.price, model.price, max(turn.context_tokens, 1)
        requests = self.settings.expected_requests
        stay = now.run(tokens, requests, cached=True)
        switch = then.run(tokens, requests, cached=False)
        if switch >= now.run(tokens, requests, cached=False):
            # Going back to the user's own model is not meant to save anything.
            return f"{model.ref} is no cheaper than {turn.current.ref}" if rated.target else None
        if switch <= stay or turn.idle_seconds >= self.settings.cache_seconds:
            return None
        # It may still pay over several prompts. By then the cache that it leaves has lapsed.
        longer = requests * (1 + self._streak(ref, turn))
        way_back = now.cost(cold=tokens) - now.cost(warm=tokens)
        round_trip = then.run(tokens, longer, cached=False) + way_back
        if round_trip <= now.run(tokens, longer, cached=True):
            return None
        return (
            f"switching would lose a cache of {tokens:,} tokens: about ${switch:.3f} "
            f"for {requests} requests, against ${stay:.3f} to stay"
        )

    def _streak(self, ref: str, turn: Turn) -> int:
        """The prompts in a row, up to this one, that would not have undone a downgrade to `ref`.

        As many again are expected. So, as in ski rental, the router waits until staying has cost
        about what a switch would.
        """
        no_dearer = None, ref, self.settings.cheap
        destinations = (self.destination(level, turn) for level in reversed(turn.levels))
        return len(list(takewhile(lambda to: to in no_dearer, destinations)))


def _obstacle(model: Model, turn: Turn) -> str | None:
    """Why this model cannot answer the prompt, if it cannot."""
    if not model.authenticated:
        return f"{model.ref} has no credentials; use /login"
    if turn.has_images and not model.images:
        return f"{model.ref} cannot read the prompt's images"
    tokens = turn.context_tokens + len(turn.prompt) // 4  # as Pi estimates an unsent message
    if not model.holds(tokens):
        return (
            f"{tokens:,} tokens leave no room in {model.ref}, which holds {model.context_window:,}"
        )
    return None


def _with_objection(decision: RouteDecision, objection: str) -> RouteDecision:
    return replace(decision, reason=f"{decision.reason}, but {objection}")


def _with_notice(decision: RouteDecision) -> RouteDecision:
    return replace(decision, notice=f"Keeping the current model: {decision.reason}")
