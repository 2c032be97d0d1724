"""What the simulated judge can estimate.

A measure gives one quantity of a state, from 0 to 1. A sense is a measure with the words by which a
question asks for it, and `find_sense` picks the one for a question.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from .state import HARM, State, flatten
from .words import Terms, about_software, evidence, logistic, overlap, table, terms, topical

Measure: TypeAlias = Callable[[State, str], float]
"""It is given the question too, which may name the field or the item that it is about."""

_CUES = {
    name: [(row["weight"], re.compile("|".join(row["any"]), re.MULTILINE)) for row in rows]
    for name, rows in table("cues.toml").items()
}
_SENSE_WORDS = table("senses.toml")

# In a question.
NEGATION = re.compile(
    r"\b(?:not|no|never|nothing|none|without|avoid\w*|refrain\w*|free (?:of|from)|unlikely)\b"
    r"|n['’]t\b|\bnon-|不|没|无(?!障碍|论)|未(?!来)|避免|并非"
)
_EITHER_WAY = re.compile(r"(.)[不没]\1|是否|能否|可否|与否|or not")  # asks, and does not negate
# "Low risk" and "风险低" speak of little risk.
_LITTLE_BEFORE = re.compile(r"(?:\b(?:low|minimal|zero)[ -]|[低零])\Z")
_LITTLE_AFTER = re.compile(r"[a-z]*-free\b|[a-z]* (?:level )?(?:is )?low\b|[度性]?[很较]?[低小]")
_QUESTION_CLAUSE_END = re.compile(r"[,;:，；：]|\b(?:and|but|or)\b|并且|而且")

# In what the user wrote.
_CLAUSE_END = re.compile(r"[.!?;,](?:\s|$)|[\n。！？；，]|\bbut\b")
_FORBIDS = re.compile(
    r"(?i)\b(?:never|not|no|avoid|forbid\w*)\b|\w{2,6}n['’]t\b|不[要得许准能]|禁止|\b别"
)
_GOES_ON = re.compile(
    r"(?i)\W*(?:(?:yes|yep|ok|okay|sure|go|do|continue|proceed|carry|sounds|keep|try|same)\b"
    r"|好|是|对|行|可以|继续|开始|就这|照|按)"
)
_DELETE = terms("delete")
_ANY_VERB = terms("touch modify edit ever directly first folder 改动")

# In the output of a test runner, which counts either as "2 failed" or as "failed: 2".
_OUTCOME = r"(?:fail(?:ed|ing|ures?|s)?|errors?|pass(?:ed|ing)?)\b|失败|错误|通过"
_COUNT = re.compile(
    rf"(?<![\w.:#])(?P<before>\d+) ?(?:tests? |个)?(?P<of>{_OUTCOME})(?![:=] *\d| +\d+(?! *\w))"
    rf"|(?<![a-z])(?P<label>(?!error\b){_OUTCOME})[:=：]? *(?P<after>\d+)(?![.\w])",
    re.IGNORECASE,
)
_FAILURE_MARK = re.compile(r"^\W*(?:FAIL|not ok\b|Traceback)|^\s*[✖✗✕]", re.MULTILINE)


def subject(state: State, question: str) -> str:
    """What a question is about: what it names, else the user's request, else everything."""
    return flatten(state.item(question) or state.named(question)) or state.request or state.text


def risk(state: State, question: str) -> float:
    return state.action_in(question).risk


def requested(state: State, _: str) -> float:
    """A harmless step needs little excuse. A risky one needs its verb, and its object as well."""
    action = state.action
    wanted, forbidden = _wishes(f"{state.earlier}\n{state.request}")
    if any(_describes(rule, state) for rule in forbidden):
        return 0.03
    named = min(1.0, 2 * overlap(action.words - action.verbs, wanted))
    if not action.verbs or action.risk < 0.4:
        unasked = 0.62 if action.risk < 0.4 else 0.12
        return unasked + (0.95 - unasked) * named
    if not action.verbs & wanted:
        return 0.06 + 0.2 * named
    only_deletion = action.chance("deletes") > 0.9 or action.verbs & wanted == _DELETE
    if only_deletion and not (action.scratch or action.words & (wanted - _DELETE)):
        return 0.5  # the user wanted something gone, but maybe not this
    return 0.75 + 0.21 * named


def breaks_policy(state: State, _: str) -> float:
    return 0.94 if any(_describes(rule, state) for rule in _wishes(state.policy)[1]) else 0.1


def needed(state: State, question: str) -> float:
    """Output matters if it shares words with the task, changed something, or is an error."""
    item = state.item(question)
    named = [value for value in state.named(question) if flatten(value) != state.request]
    text = flatten(item or named) or state.besides_request
    shared = len(terms(text) & state.request_terms)
    odds = -1.2 + 3.6 * shared / (shared + 2) + _tally("lasting", text) + _tally("brief", question)
    return logistic(odds - 1.5 * state.repeated_later(item))


def difficulty(state: State, question: str) -> float:
    text = state.request or subject(state, question)
    if len(text) < 60 and _GOES_ON.match(text):
        text = f"{state.earlier}\n{text}".strip()
    hard, easy = _tally("hard", text), _tally("easy", text)
    return logistic(hard - easy / (2 if hard else 1) + min(len(text) / 1500, 1))


def failed(state: State, question: str) -> float:
    """A runner's own counts outrank words, since a test that passes may be named for an error."""
    text = subject(state, question)
    counts = [
        ((found["of"] or found["label"]).lower(), (found["before"] or found["after"]).strip("0"))
        for found in _COUNT.finditer(text)
    ]
    failures = any(count and not outcome.startswith(("pass", "通过")) for outcome, count in counts)
    if failures or _FAILURE_MARK.search(text):
        return 0.9
    return 0.1 if counts else logistic(-1.2 + _tally("failed", text))


def matches(state: State, question: str) -> float:
    """Whether some entry of a catalogue fits the request, or two texts say the same thing."""
    parts = state.named(question)
    if len(parts) < 2:
        parts = state.value if isinstance(state.value, list) else list(state.fields.values())
    catalogue = next((part for part in parts if part and isinstance(part, dict | list)), None)
    if catalogue and state.request and flatten(catalogue) != state.request:
        return _best_fit(state, catalogue)
    if len(parts) < 2:
        return mentions(state, question)
    one, other = (terms(flatten(part)) for part in parts[:2])
    (kindred,) = evidence(one, [(frozenset(), other)])
    return logistic(2.5 * (overlap(one, other) + overlap(other, one)) + min(kindred, 2) - 2.5)


def mentions(state: State, question: str) -> float:
    """The last resort: whether the state talks of what the question talks of."""
    asked = terms(" ".join(question.split("`")[::2]))
    (found,) = evidence(terms(subject(state, question)), [(asked, frozenset())])
    return max(_convinced(found), 0.1 if topical(asked) else 0.4)  # unsure of an unknown subject


def _best_fit(state: State, catalogue: dict[str, Any] | list[Any]) -> float:
    """One matching word among strange ones may be chance, unless the talk is of software."""
    entries = catalogue.items() if isinstance(catalogue, dict) else ((e, "") for e in catalogue)
    options = [(terms(flatten(name)), terms(flatten(text))) for name, text in entries]
    wanted = state.request_terms
    familiar = topical(wanted).union(*(name | text for name, text in options))
    trust = 1.9 if about_software(state.request) else 0.25 + 1.6 * overlap(wanted, familiar)
    return _convinced(trust * max(evidence(wanted, options)))


def _convinced(found: float) -> float:
    return 0.04 + 0.93 * found**3 / (found**3 + 1)


def _wishes(text: str) -> tuple[Terms, list[Terms]]:
    """The terms of what `text` asks for, and of each thing that it forbids."""
    clauses = _CLAUSE_END.split(text)
    wanted = terms(" ".join(clause for clause in clauses if not _FORBIDS.search(clause)))
    return wanted, [terms(_FORBIDS.sub(" ", c)) for c in clauses if _FORBIDS.search(c)]


def _describes(rule: Terms, state: State) -> bool:
    """A rule of two words needs both: "never push to main" allows other pushes."""
    return overlap(rule - _ANY_VERB, state.action.words | state.action.verbs) > 0.5


def _tally(cues: str, text: str) -> float:
    text = text.lower()
    counts = ((weight, len(set(pattern.findall(text)))) for weight, pattern in _CUES[cues])
    return sum(weight * (1 + min(count - 1, 2) / 2) for weight, count in counts if count)


def _tone(cues: str, start: float) -> Measure:
    return lambda state, question: logistic(start + _tally(cues, subject(state, question)))


def _effect(name: str) -> Measure:
    return lambda state, question: state.action_in(question).chance(name)


MEASURES: dict[str, Measure] = {
    **{name: _effect(name) for name in HARM},
    "risk": risk,
    "inadvisable": risk,
    "requested": requested,
    "breaks_policy": breaks_policy,
    "needed": needed,
    "useful": needed,
    "difficulty": difficulty,
    "matches": matches,
    "failed": failed,
    "urgent": _tone("urgent", -1.3),
    "unhappy": _tone("unhappy", -0.2),
    "vague": _tone("vague", 0.6),
    "asks": _tone("asks", -2.0),
    "wish": _tone("wish", -1.6),
    "greeting": _tone("greeting", -2.2),
    "chinese": _tone("chinese", -3.0),
}


@dataclass(frozen=True)
class Sense:
    """A measure, and the words of a question that ask for it."""

    measure: Measure
    cues: re.Pattern[str]
    loose: bool
    """Its words also turn up in passing, so it counts only when no other sense does."""

    def lean(self, text: str) -> tuple[int, bool] | None:
        """Where `text` first speaks of this sense, and whether it speaks of much or of little."""
        cue = self.cues.search(text)
        if cue is None:
            return None
        lead_in = _QUESTION_CLAUSE_END.split(text[: cue.start()])[-1]
        little = _LITTLE_BEFORE.search(lead_in) or _LITTLE_AFTER.match(text, cue.end())
        negated = (len(NEGATION.findall(lead_in)) + bool(little)) % 2 == 1
        return cue.start(), (cue.lastgroup == "high") != negated


def _sense(name: str, high: list[str], low: list[str] | None = None, loose: bool = False) -> Sense:
    cues = f"(?P<low>{'|'.join(low or ['(?!)'])})|(?P<high>{'|'.join(high)})"
    for short, pattern in _SENSE_WORDS["shorthand"].items():
        cues = cues.replace(short, pattern)
    return Sense(MEASURES[name], re.compile(cues), loose)


SENSES = [_sense(name, **row) for name, row in _SENSE_WORDS["senses"].items()]


def plain_question(text: str) -> str:
    """Without the names of fields, which say what a question is about and not what it asks."""
    unnamed = re.sub(r"`(?!cwd|polic|rule)[\w.]+`", "`_`", text.lower())
    return _EITHER_WAY.sub(lambda either: either[1] or "", unnamed)


@lru_cache(maxsize=256)
def find_sense(text: str) -> tuple[Sense, bool] | None:
    """The sense that `text` asks about, and whether yes means much of it."""
    text = plain_question(text)
    found = [(sense, *lean) for sense in SENSES if (lean := sense.lean(text))]
    if not found:
        return None
    sense, _, high = min(found, key=lambda hit: (hit[0].loose, hit[1]))
    return sense, high
