"""English and Chinese text as a bag of comparable terms, and how well two bags match."""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

from ...files import read_text

Terms: TypeAlias = frozenset[str]

STRONG, WEAK, UNLISTED = 1.0, 0.45, 0.6

_HAN = "\u4e00-\u9fff"
_WORD = re.compile(rf"[A-Z]?[a-z][a-z0-9]*|[A-Z][A-Z0-9]*(?![a-z]{{2}})s?|[{_HAN}]+")
_ENDING = re.compile(r"(?<=...)(?:ies|ied|ings?|e[sdr]|est(?<=.{7})|ly|[ey]|(?<![su])s)$")
_DOUBLED = re.compile(r"(?<=..)([^aeiouls])\1$")


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    word = word.lower()
    if word.endswith("ers"):
        word = word[:-1]
    return _DOUBLED.sub(r"\1", _ENDING.sub("", word))


def _key(entry: str) -> str:
    return "_".join(map(_stem, entry.split("_")))


def _groups(entries: str) -> Iterator[list[str]]:
    return ([_key(word) for word in group.split("/")] for group in entries.split())


def table(name: str) -> dict[str, Any]:
    """One of the TOML files beside this module."""
    return tomllib.loads(read_text(Path(__file__).with_name(name)))


_VOCABULARY = table("vocabulary.toml")
_IGNORED = {*_VOCABULARY["ignored"].split(), *_VOCABULARY["ignored_chinese"].split()}
_IGNORED_STEMS = set(map(_stem, _IGNORED))
_TOPICAL = [
    (topic, weight, group)
    for topic, lists in _VOCABULARY["topics"].items()
    for strength, weight in (("strong", STRONG), ("weak", WEAK))
    for group in _groups(lists[strength])
]
_SYNONYMS = [*_groups(_VOCABULARY["plain"]), *(group for _, _, group in _TOPICAL)]
_TERM = {word: group[0] for group in _SYNONYMS for word in group}
_TOPIC = {group[0]: (topic, weight) for topic, weight, group in _TOPICAL}
_PLACES = {topic for topic, lists in _VOCABULARY["topics"].items() if lists.get("place")}
_SOFTWARE = set(map(_stem, _VOCABULARY["software"].split()))
_IDENTIFIER = re.compile(r"`|[A-Z]{3}|[a-z](?:[A-Z_]|\.[a-z]|\(\))")
_CHINESE = sorted((w for w in {*_TERM, *_IGNORED} if not w.isascii()), key=len, reverse=True)
_CHINESE_WORD = re.compile(f"({'|'.join(_CHINESE)})")


@lru_cache(maxsize=128)  # a catalogue is read again for every task
def terms(text: str) -> Terms:
    """The content words of `text`, with synonyms and translations folded into one term."""
    stems = [stem for word in _WORD.findall(text) for stem in _split(word)]
    found, in_phrase = set(), False
    for stem, following in pairwise([*stems, ""]):
        phrase = _TERM.get(f"{stem}_{following}")
        if phrase:
            found.add(phrase)
        elif not in_phrase and stem in _TERM:
            found.add(_TERM[stem])
        elif not in_phrase and len(stem) > 1 and stem not in _IGNORED_STEMS:
            found.add(stem)
        in_phrase = bool(phrase)
    return frozenset(found)


def _split(word: str) -> list[str]:
    """Chinese has no spaces: take the words we know, and pairs of characters from the rest."""
    if word.isascii():
        return [_stem(word)]
    parts = _CHINESE_WORD.split(word)
    return parts[1::2] + [a + b for unknown in parts[::2] for a, b in pairwise(unknown)]


def evidence(text: Terms, options: Sequence[tuple[Terms, Terms]]) -> list[float]:
    """How strongly `text` points at each option, given as its name and its description.

    One telling word gives about 1 or more. A word that many options share tells less.
    """
    spread = Counter(term for name, described in options for term in (name | described) & text)
    wanted = _topics(text)
    names_work = any(weight >= STRONG for topic, weight in wanted.items() if topic not in _PLACES)

    def weigh(name: Terms, described: Terms) -> float:
        shared = math.fsum(
            (1.3 if term in name else 0.8 * _weight(term)) / math.sqrt(spread[term])
            for term in (name | described) & text
        )
        about = _topics(described)
        for topic, weight in _topics(name).items():
            about[topic] = about.get(topic, 0) + 3 * weight
        main = max([*about.values(), STRONG])
        kindred = sum(min(wanted[topic], 3) * about.get(topic, 0) / main for topic in wanted)
        yields = names_work and any(about.get(place) == main for place in _PLACES)
        return (shared + kindred) * (0.5 if yields else 1)

    return [weigh(*option) for option in options]


def about_software(text: str) -> bool:
    stems = set(map(_stem, _WORD.findall(text)))
    signs = (sign in (stems if sign.isascii() else text) for sign in _SOFTWARE)
    return any(signs) or bool(_IDENTIFIER.search(text)) or len(topical(terms(text))) > 1


def topical(text: Terms) -> Terms:
    return frozenset(term for term in text if term in _TOPIC)


def overlap(some: Terms, others: Terms) -> float:
    """The share of `some` that is also in `others`."""
    return len(some & others) / len(some) if some else 0.0


def logistic(x: float) -> float:
    return 1 / (1 + math.exp(-max(-30.0, min(30.0, x))))


def _weight(term: str) -> float:
    return _TOPIC[term][1] if term in _TOPIC else UNLISTED


def _topics(text: Terms) -> dict[str, float]:
    weights: dict[str, float] = {}
    for topic, weight in sorted(_TOPIC[term] for term in text if term in _TOPIC):
        weights[topic] = weights.get(topic, 0) + weight
    return weights
