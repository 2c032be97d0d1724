"""How far an argument can be trusted when part of it is known only at run time."""

import re
from collections.abc import Sequence
from dataclasses import replace

from . import programs
from .shell import ENVIRONMENT, OUTPUT, UNKNOWN, Word, has_option, split_arguments
from .tables import Pattern

MAX_FORM_CHARACTERS = 500
_GAP = re.compile(f"[{OUTPUT}{ENVIRONMENT}{UNKNOWN}]")
_GIVES_PATTERN = frozenset({"-e", "-f", "--regexp", "--file"})


def fits(form: Pattern, arguments: str) -> bool:
    return len(arguments) <= MAX_FORM_CHARACTERS and bool(form.fullmatch(arguments))


def joined(words: Sequence[Word]) -> str:
    """Each word with a space before it. A space inside one must not pass for a word's start."""
    return "".join(" " + re.sub(r"\s", "_", word.text or "_") for word in words)


def is_single(word: Word) -> bool:
    return word.known and not word.glob


def is_no_option(word: Word) -> bool:
    """Whether a word's run-time parts can be trusted not to spell an option."""
    if word.known:
        return not (word.glob and word.text.startswith("-") and "=" not in word.text)
    before = _GAP.split(word.text, maxsplit=1)[0]
    if word.bare.startswith("-") and not re.match(r"--[\w-]+=", before):
        return False
    if before and not word.splits:
        return True
    return UNKNOWN not in word.text and _come_from_listings(word)


def names_known_files(word: Word) -> bool:
    if re.match(r"/inet[46]?/|(?:/dev/)?(?:tcp|udp)/.+/", word.bare):  # sockets, to gawk and bash
        return False
    if word.known:
        return True
    return UNKNOWN not in word.text and ENVIRONMENT not in word.text and _come_from_listings(word)


def _come_from_listings(word: Word) -> bool:
    """Whether the word's sources print only names, so that `echo` cannot make one up."""
    return all(
        len(source.text) <= MAX_FORM_CHARACTERS
        and not any(re.search(r"\s-", arg.text) or UNKNOWN in arg.text for arg in source.args)
        and (
            programs.NAME_SOURCES.fullmatch(source.text)
            or (source.upstream and programs.LINE_FILTERS.fullmatch(source.text))
        )
        for source in word.sources
    )


def opened_by_search(args: Sequence[Word], valued: frozenset[str]) -> list[Word]:
    parsed = split_arguments(args, valued)
    has_pattern = has_option(
        args, ("-e", "-f", "--regexp", "--file", "--files"), valued - _GIVES_PATTERN
    )
    chosen = parsed.values("--include", "-g", "--glob", "--iglob")
    return [
        *(parsed.operands if has_pattern else parsed.operands[1:]),
        *(word for word in parsed.operands[:1] if not has_pattern and (word.splits or word.glob)),
        *parsed.values("-f", "--file"),
        *(replace(word, glob=True) for word in chosen if not word.text.startswith("!")),
    ]
