"""A user's command patterns. One that passes is read narrowly, and one that refuses widely."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from . import git
from .paths import folded, for_shell
from .programs import STEERING_VARIABLES
from .reading import redirect_objection
from .shell import Command, Word
from .tables import Pattern, names

# Other agents' syntax. Claude Code's holds a pattern; Cursor's and Gemini CLI's, a command's start.
_WRAPPED = Pattern(r"(?i)(?:bash|powershell|(shell|shelltool|run_shell_command))\((.*)\)")
_FOLDER_OR_EXTENSION = Pattern(r"^.*[/\\]|\.(?:exe|cmd|bat)$")
_LAUNCHER = Pattern(
    r"(?:py(?:thon[\d.]*)?(?: -\S+)* -m|npx|bunx|uvx|uv(?= pip)|pipx run"
    r"|(?:p?npm|yarn) (?:exec|dlx)"
    r"|(?:pnpm|yarn|bun)(?! (?:rm|ls|install|link|unlink|patch|env|test)\b)) "  # not their own
)
_SHORT_OPTIONS = Pattern(r"-[a-z]{1,4}")
_SHORT_FORMS = {"--force": "-f", "--recursive": "-r", "--delete": "-d", "--global": "-g"}
TAKES_GOALS = names("make mvn mvnw gradle gradlew rake")  # as in `mvn clean deploy`
# The start of a command, and another name for the same. {pattern: replacement}
_SYNONYMS = {
    Pattern(r"^(p?npm|yarn|bun) (?:i|add)(?= |$)"): r"\1 install",
    Pattern(r"^(pip|python)[\d.]+(?= |$)"): r"\1",
    Pattern(r"^(docker|podman)-compose(?= |$)"): r"\1 compose",
    Pattern(r"^(docker|podman) container$"): r"\1",
}
# Shells whose code is not parsed, with the option that it follows.
_OTHER_SHELL = Pattern(
    r"(?:cmd|powershell|pwsh|fish|t?csh|nu)(?: \S+)*? [-/]+(?:c|k|command) (?=\S)"
)


def fits(text: str, pattern: str) -> bool:
    """Whether a pattern fits the whole text. Only `*` and `?` are special."""
    return fnmatchcase(text, pattern.replace("[", "[[]"))


def is_listed(command: Command, patterns: Sequence[str]) -> bool:
    """A pattern passes one fully known command, and what that command wraps."""
    if not patterns or redirect_objection(command):
        return False
    if any(STEERING_VARIABLES.fullmatch(s.partition("=")[0]) for s in command.environment):
        return False
    text = command.name + command.text[len(command.program) :]
    if Word(text).known and any(fits(text, glob) for p in patterns for glob in _globs(p)):
        return True
    return command.parent is not None and is_listed(command.parent, patterns)


def disallowed(
    code: str, argvs: Iterable[Sequence[str]], patterns: Sequence[str], home_folder: Path
) -> str | None:
    """The first pattern that fits the whole of `code`, or any spelling of a command in it."""
    if not patterns:
        return None
    home = folded(for_shell(home_folder))
    commands = [each for argv in argvs if argv for each in (argv, *_in_another_shell(argv))]
    spellings = [_with_paths_alike(s, home) for argv in commands for s in _spellings(argv)]
    texts = [code.strip().lower(), *map(" ".join, spellings)]
    for pattern in patterns:
        for glob in _globs(pattern.lower(), refuses=True):
            words = _with_paths_alike(glob.split(), home)
            whole = any(fits(text, g) for text in texts for g in {glob, " ".join(words)})
            if whole or any(_has_words(spelling, words) for spelling in spellings):
                return pattern
    return None


def _globs(pattern: str, refuses: bool = False) -> list[str]:
    """What a pattern stands for. To Claude Code, a last `:*` or ` *` is any arguments, or none."""
    wrapped = _WRAPPED.fullmatch(pattern)
    glob = (wrapped[2].strip() or "*") if wrapped else pattern
    if wrapped and wrapped[1] and not glob.endswith("*"):
        glob += " *"
    if (wrapped or refuses) and glob.endswith((":*", " *")) and glob[:-2]:
        return [glob, glob[:-2], f"{glob[:-2]} *"]
    return [glob]


def _spellings(argv: Sequence[str]) -> Iterator[list[str]]:
    """In lower case: as written, by the program's bare name, and without a launcher."""
    written = [word.lower() for word in argv]
    program = _FOLDER_OR_EXTENSION.sub("", written[0])
    if program != written[0]:
        yield written
    yield [program, *written[1:]]
    start = " ".join([program, *written[1:2]])
    for pattern, synonym in _SYNONYMS.items():
        if pattern.match(start):
            yield [*pattern.sub(synonym, start).split(), *written[2:]]
    if program == "git":  # its options are known, so none is mistaken for taking the subcommand
        yield ["git", *(word.lower() for word in git.from_subcommand(argv[1:]))]
    elif launcher := _LAUNCHER.match(" ".join([program, *written[1:6]])):
        rest = written[launcher[0].count(" ") :] or [program]
        at = next((i for i, word in enumerate(rest) if word[:1] != "-"), 0)
        yield [re.sub(r"(?<=.)@.*", "", rest[at]), *rest[at + 1 :]]


def statements(code: str) -> list[list[str]]:
    """The words of each command, roughly, in a shell that is not parsed."""
    parts = re.split(r"[;|&\n(){}]", re.sub("[\"']", "", code))
    return [words for words in map(str.split, parts) if words]


def _in_another_shell(argv: Sequence[str]) -> list[list[str]]:
    text = " ".join([_FOLDER_OR_EXTENSION.sub("", argv[0].lower()), *argv[1:]]).lower()
    shell = _OTHER_SHELL.match(text)
    return statements(text[shell.end() :]) if shell else []


def _with_paths_alike(words: Sequence[str], home: str) -> list[str]:
    """`~/a`, `./a/` and `C:\\a` each have other spellings."""
    expanded = (re.sub(r"^(?:~|\$home)(?=/|$)", lambda _: home, word) for word in words)
    return [re.sub(r"^\./(?=.)|(?<=.)/$", "", folded(word)) for word in expanded]


def _has_words(argv: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether the pattern's options are among the arguments, and its other words lead them."""
    program, *args = argv
    if not fits(program, pattern[0]) or (program == "git" and args and args[0][:1] == "-"):
        return False
    options = [word for word in pattern[1:] if word[:1] == "-"]
    operands = [word for word in pattern[1:] if word[:1] != "-" and word != "*"]
    if not all(_has_option(args, option) for option in options):
        return False
    if operands and program in TAKES_GOALS:
        return all(any(fits(word, goal) for word in args) for goal in operands)
    # Which options take a value is not known, so the word after one may be skipped.
    at, previous = 0, ""
    for index, word in enumerate(args):
        if at == len(operands):
            rest = args[index:]
            return pattern[-1].endswith("*") or all(_is_among(w, options) for w in rest)
        if fits(word, operands[at]):
            at += 1
        elif word[:1] not in ("-", "+") and (previous[:1] != "-" or "=" in previous):
            return False
        previous = word
    return at == len(operands)


def _has_option(args: Sequence[str], option: str) -> bool:
    if any(fits(word, option) or word.startswith(f"{option}=") for word in args):
        return True
    return _is_among(option.rstrip("*"), args)


def _is_among(word: str, options: Sequence[str]) -> bool:
    """`-rf` is also `-fr`, and `-r --force`."""
    word, *options = (_SHORT_FORMS.get(each, each) for each in (word, *options))
    letters = "".join(filter(_SHORT_OPTIONS.fullmatch, options))
    return word in options or (bool(_SHORT_OPTIONS.fullmatch(word)) and set(word) <= set(letters))
