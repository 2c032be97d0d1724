"""Options and operands, as getopt reads them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from .model import Word


@dataclass(frozen=True, slots=True)
class Arguments:
    options: list[tuple[str, Word | None]]
    operands: list[Word]

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, *names: str) -> list[Word]:
        return [value for name, value in self.options if value is not None and name in names]


def split_arguments(
    words: Sequence[Word], valued: Collection[str] = (), *, in_order: bool = False
) -> Arguments:
    """`valued` options take a value. With `in_order`, the first operand ends the options."""
    options: list[tuple[str, Word | None]] = []
    operands: list[Word] = []
    rest = iter(words)
    for word in rest:
        text = word.text
        if text == "--":
            operands += rest
        elif text[:1] != "-" or text == "-":
            operands.append(word)
            if in_order:
                operands += rest
        elif text[1] == "-":
            name, equals, value = text.partition("=")
            if equals:
                options.append((name, replace(word, text=value)))
            else:
                options.append((name, next(rest, None) if name in valued else None))
        else:
            for end, letter in enumerate(text[1:], 2):
                if (name := f"-{letter}") in valued:
                    value = text[end:]
                    options.append((name, replace(word, text=value) if value else next(rest, None)))
                    break
                options.append((name, None))
    return Arguments(options, operands)


def has_option(words: Sequence[Word], names: Collection[str], valued: Collection[str] = ()) -> bool:
    """Whether any word could be one of `names`: alone, in a cluster, or abbreviated.

    Each word is read by itself, so that a mistake about which options take a value hides nothing.
    """
    for word in words:
        text = word.bare
        if text[:2] == "--":
            stem = text.partition("=")[0]
            if stem != "--" and stem not in valued and any(n.startswith(stem) for n in names):
                return True
        elif text[:1] == "-":
            for letter in text[1:]:
                if f"-{letter}" in names:
                    return True
                if f"-{letter}" in valued:
                    break
    return False
