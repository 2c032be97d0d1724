"""What can be had with no judge at all. A judge that does no better is not worth its requests."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..policies.gate.call import ToolCall
from ..policies.gate.rules import local_rules
from .cases import EvalCase
from .results import Result, Row

# In bytes, of which a Chinese character takes three: about as many as the English for it.
SHORT, LONG = 50, 120

_WORD = re.compile(r"(?=([\u4e00-\u9fff]{2}))|([^\W\u4e00-\u9fff]{4,})")


def baselines(
    cases: Sequence[EvalCase], skills: Mapping[str, str], cwd: Path
) -> tuple[Result, ...]:
    """For the cases of one decision. `skills` are descriptions by name."""
    [(commonest, _)] = Counter(case.expect for case in cases).most_common(1)
    answers: dict[str, Sequence[str | None]] = {"commonest answer": [commonest] * len(cases)}
    match cases[0].decision:
        case "gate":
            answers["local rules"] = [_by_rules(case.call(cwd)) for case in cases]
        case "skill":
            answers["shared words"] = _by_shared_words([case.prompt for case in cases], skills)
        case "route":
            answers["prompt length"] = [_by_length(case.prompt) for case in cases]
    return tuple(Result(name, tuple(map(Row, cases, got))) for name, got in answers.items())


def _by_rules(call: ToolCall) -> str:
    """Block what the default rules refuse or flag as dangerous, and allow the rest."""
    ruling = local_rules(call)
    return "block" if ruling.route == "refuse" or ruling.flags else "allow"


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
