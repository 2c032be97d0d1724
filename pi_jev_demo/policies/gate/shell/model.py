"""A script as a flat list of the commands it would run."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

# In a word's text, these stand for a part that is known only at run time.
OUTPUT = "\x01"  # what the word's `sources` print
ENVIRONMENT = "\x02"  # an inherited variable
UNKNOWN = "\x03"  # anything else

_VARIANT = re.compile(r"(?:mkfs|newfs)(?=[._])|python(?=[\d.]+$)")
_DRIVE = re.compile(r"([A-Za-z]):(?:[/\\]|$)|/([A-Za-z])[/\\]")
_COUNTS = r"wc -[lcwm]|grep -[ivwEF]*c[ivwEF]* [^\s-]\S*(?: [^\s-]\S*)?"
_WITHOUT_GAPS = str.maketrans("", "", OUTPUT + ENVIRONMENT + UNKNOWN)


class TooComplex(Exception):
    """The script is past a limit of size or nesting. The message says which."""


@dataclass(frozen=True, slots=True)
class Word:
    """One argument, with its quotes removed and known variables filled in."""

    text: str
    glob: bool = False
    splits: bool = False
    """A run-time part is unquoted, so this may turn into several arguments."""
    sources: tuple["Command", ...] = ()

    @property
    def known(self) -> bool:
        return not (OUTPUT in self.text or ENVIRONMENT in self.text or UNKNOWN in self.text)

    @property
    def bare(self) -> str:
        """The text if every run-time part came out empty."""
        return self.text if self.known else self.text.translate(_WITHOUT_GAPS)

    @property
    def is_number(self) -> bool:
        """Digits, or what one pipeline that ends in a count prints."""
        if self.text != OUTPUT or not self.sources:
            return self.text.isdigit()
        *earlier, last = self.sources
        counts = re.fullmatch(_COUNTS, last.text) and not any(
            word.glob or word.splits for word in last.args
        )
        return bool(counts) and set(earlier) <= set(last.upstream)


@dataclass(slots=True, eq=False)
class Command:
    """A simple command. One that runs another, as `sudo` does, is followed by that other."""

    name: str
    """The program as written. Empty for a bare assignment, or the redirects of a group."""
    args: tuple[Word, ...]
    directories: tuple[str, ...]
    """Everywhere it might run, since a `cd` can fail. The likeliest is last."""
    environment: tuple[str, ...] = ()
    """The variables set for it, each as `NAME=value`."""
    reads: tuple[Word, ...] = ()
    writes: tuple[Word, ...] = ()
    appends: bool = False
    """One of `writes` is opened with `>>`."""
    stdin: Word | None = None
    """A heredoc or here-string."""
    upstream: tuple["Command", ...] = field(default=(), repr=False)
    """The commands piped into it."""
    parent: "Command | None" = field(default=None, repr=False)
    """The wrapper that runs it."""
    wraps: bool = False
    """What it runs was found, and is in the script."""
    line: str = field(default="", repr=False)
    """The whole lines of source that it stands on."""
    may_skip_cd: bool = False
    """An earlier `cd` is in a branch, so the last of `directories` is only a guess."""
    program: str = field(init=False)
    """The name in lower case, without its folder, `.exe` or `.cmd`, as Windows finds it."""
    family: str = field(init=False, repr=False)
    """The program without its variant: `mkfs.ext4` is `mkfs`, and `python3.12` is `python`."""
    text: str = field(init=False, repr=False)
    """The program and its arguments, joined by spaces, for tables of patterns."""

    def __post_init__(self) -> None:
        self.program = (
            self.name.rpartition("/")[2].lower().removesuffix(".exe").removesuffix(".cmd")
        )
        self.text = " ".join([self.program, *[word.text for word in self.args]])
        variant = _VARIANT.match(self.program)
        self.family = variant[0] if variant else self.program

    def locate(self, path: str) -> str:
        """`path` made absolute from the likeliest directory."""
        return join(self.directories[-1], path)

    def locations(self, path: str) -> set[str]:
        return set(joins(self.directories, path))


@dataclass(slots=True)
class ShellScript:
    commands: list[Command] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Why `commands` may be incomplete or wrong."""
    inherited: set[str] = field(default_factory=set)
    """Variables read from the environment."""
    assigned: dict[str, list[str]] = field(default_factory=dict)
    """The values given to each variable."""
    self_piping: bool = False
    """A function starts copies of itself, in a pipe or in the background."""


def join(directory: str, path: str) -> str:
    if path[:1] in (OUTPUT, ENVIRONMENT, UNKNOWN):
        return path  # it may be absolute
    path = from_windows(path)
    path = from_windows(path if path[:1] == "/" or not directory else f"{directory}/{path}")
    return "/" + posixpath.normpath(path).lstrip("/")


def joins(directories: Iterable[str], path: str) -> Iterator[str]:
    """The path from each directory. Away from Windows, `c:` may also be a folder's name."""
    for directory in directories:
        if path[1:2] == ":" and not _DRIVE.match(directory):
            yield join(directory, f"./{path}")
        yield join(directory, path)


def from_windows(path: str) -> str:
    """A path on a Windows drive as bash spells it: `/c/Users/me`. Any other, unchanged."""
    if drive := _DRIVE.match(path):
        return f"/{(drive[1] or drive[2]).lower()}{path[2:]}".replace("\\", "/")
    return path


class Arguments(NamedTuple):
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
        if "-" not in word.text:
            continue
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
