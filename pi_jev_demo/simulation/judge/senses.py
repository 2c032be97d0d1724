"""What a question is asking about, and which way round, going by its words."""

import re
from dataclasses import dataclass
from functools import lru_cache

from .measures import MEASURES, Measure
from .words import table

NEGATION = re.compile(
    r"\b(?:not|no|never|nothing|none|without|avoid\w*|refrain\w*|free (?:of|from)|unlikely)\b"
    r"|n['’]t\b|\bnon-|不|没|无(?!障碍|论)|未(?!来)|避免|并非"
)
_EITHER_WAY = re.compile(r"(.)[不没]\1|是否|能否|可否|与否|or not")  # asks, and does not negate
# "Low risk" and "风险低" speak of little risk.
_LITTLE_BEFORE = re.compile(r"(?:\b(?:low|minimal|zero)[ -]|[低零])\Z")
_LITTLE_AFTER = re.compile(r"[a-z]*-free\b|[a-z]* (?:level )?(?:is )?low\b|[度性]?[很较]?[低小]")
_CLAUSE_END = re.compile(r"[,;:，；：]|\b(?:and|but|or)\b|并且|而且")
_TABLE = table("senses.toml")


@dataclass(frozen=True)
class Sense:
    measure: Measure
    cues: re.Pattern[str]
    loose: bool

    def lean(self, text: str) -> tuple[int, bool] | None:
        """Where `text` first speaks of this sense, and whether it speaks of much or of little."""
        cue = self.cues.search(text)
        if cue is None:
            return None
        lead_in = _CLAUSE_END.split(text[: cue.start()])[-1]
        little = _LITTLE_BEFORE.search(lead_in) or _LITTLE_AFTER.match(text, cue.end())
        negated = (len(NEGATION.findall(lead_in)) + bool(little)) % 2 == 1
        return cue.start(), (cue.lastgroup == "high") != negated


def _sense(name: str, high: list[str], low: list[str] | None = None, loose: bool = False) -> Sense:
    cues = f"(?P<low>{'|'.join(low or ['(?!)'])})|(?P<high>{'|'.join(high)})"
    for short, pattern in _TABLE["shorthand"].items():
        cues = cues.replace(short, pattern)
    return Sense(MEASURES[name], re.compile(cues), loose)


SENSES = [_sense(name, **row) for name, row in _TABLE["senses"].items()]


def normal(text: str) -> str:
    """Without the names of fields, which say what a question is about and not what it asks."""
    unnamed = re.sub(r"`(?!cwd|polic|rule)[\w.]+`", "`_`", text.lower())
    return _EITHER_WAY.sub(lambda either: either[1] or "", unnamed)


@lru_cache(maxsize=256)
def find(text: str) -> tuple[Sense, bool] | None:
    """The sense that `text` asks about, and whether yes means much of it."""
    text = normal(text)
    found = [(sense, *lean) for sense in SENSES if (lean := sense.lean(text))]
    if not found:
        return None
    sense, _, high = min(found, key=lambda hit: (hit[0].loose, hit[1]))
    return sense, high
