"""The read-only fast path: whether a command only reads, and which files it would show."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from . import programs, scripts
from .programs import READERS
from .shell import ENVIRONMENT, OUTPUT, UNKNOWN, Command, Word, has_option, split_arguments

SYSTEM_BIN = frozenset({"", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"})
HARMLESS_DEVICES = re.compile(r"/dev/(?:null|stdin|stdout|stderr|fd/(?:[012]|63))")

_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "zgrep", "rg"})
_PLAIN_WRAPPERS = {name: re.compile(form) for name, form in programs.PLAIN_WRAPPERS.items()}
_GAP = re.compile(f"[{OUTPUT}{ENVIRONMENT}{UNKNOWN}]")
_MAX_FORM_CHARACTERS = 500


def objection(command: Command) -> str | None:
    """Why the command is not plainly a read, or None if it is."""
    name = command.program
    if problem := redirect_objection(command):
        return problem
    for variable in command.environment:
        splits_lines = variable == "IFS" and name == "read"
        if not programs.HARMLESS_VARIABLES.fullmatch(variable) and not splits_lines:
            return f"it sets {variable} for `{name}`"
    if not command.name:
        return None
    if command.name.rpartition("/")[0] not in SYSTEM_BIN or not _is_known(name):
        return f"`{command.name}` is not a known read-only program"
    if not _only_reads(command):
        return f"`{name}` may do more than read with these arguments"
    if not all(map(_names_known_files, opened(command))):
        return f"`{name}` reads files that are known only at run time"
    return None


def redirect_objection(command: Command) -> str | None:
    for word in command.writes:
        if not HARMLESS_DEVICES.fullmatch(word.text):
            return f"it writes to {word.text}"
    for word in command.reads:
        if word.text.startswith(("/dev/tcp", "/dev/udp")) or not _names_known_files(word):
            return "it reads from the network, or from a file known only at run time"
    return None


def opened(command: Command) -> list[Word]:
    """The words that may name a file whose text the command shows or uses."""
    name = command.program
    if name == "git":
        return _opened_by_git(command.args)
    if command.wraps:
        return []
    entry = READERS.get(name)
    if entry and not entry.opens:
        lists = has_option(command.args, ("--files0-from",)) if name in ("wc", "du") else False
        return [*command.args, Word(UNKNOWN)] if lists else []
    if name in _SEARCHERS:
        return _opened_by_search(command.args, READERS[name].valued)
    parsed = split_arguments(command.args, entry.valued if entry else ())
    if name in _LANGUAGES:
        return parsed.operands if parsed.has("-e", "--expression") else parsed.operands[1:]
    attached = [value for option, value in parsed.options if value and option not in _NOT_FILES]
    return parsed.operands + attached


def searches_folders(command: Command) -> bool:
    """Whether it opens every file below the folders it is given."""
    if command.program in _SEARCHERS or command.program == "diff":
        recursive = ("-r", "-R", "-d", "--recursive", "--dereference-recursive", "--directories")
        return command.program in ("rg", "diff") or has_option(command.args, recursive, ("-e",))
    return command.program == "git" and "--no-index" in command.text


def _is_known(name: str) -> bool:
    return name in READERS or name in _PLAIN_WRAPPERS or name == "git"


def _only_reads(command: Command) -> bool:
    name, args = command.program, command.args
    arguments = command.text[len(name) :]
    if name == "command" and arguments.startswith((" -v ", " -V ")):
        return True
    if name in _PLAIN_WRAPPERS and command.wraps:
        return bool(_PLAIN_WRAPPERS[name].match(arguments[:_MAX_FORM_CHARACTERS])) and not any(
            _GAP.search(word.text) and word.splits for word in args[:2] if name != "xargs"
        )
    if name == "git":
        return _git_only_reads(args)
    if name not in READERS:
        return False
    entry = READERS[name]
    if name in _CHECKS and not _CHECKS[name](command):
        return False
    if not entry.particular:
        return True
    if has_option(args, entry.forbidden, entry.valued) or not all(map(_is_no_option, args)):
        return False
    if entry.max_operands is not None:
        operands = split_arguments(args, entry.valued, in_order=True).operands
        return len(operands) <= entry.max_operands and all(_is_single(word) for word in operands)
    return entry.form is None or (all(map(_is_single, args)) and _fits(entry.form, arguments))


def _fits(form: re.Pattern[str], arguments: str) -> bool:
    return len(arguments) <= _MAX_FORM_CHARACTERS and bool(form.fullmatch(arguments))


def _is_single(word: Word) -> bool:
    return word.known and not word.glob


def _is_no_option(word: Word) -> bool:
    """Whether a word's run-time parts can be trusted not to spell an option."""
    if word.known:
        return not (word.glob and word.text.startswith("-") and "=" not in word.text)
    before = _GAP.split(word.text, maxsplit=1)[0]
    if word.bare.startswith("-") and not re.match(r"--[\w-]+=", before):
        return False
    if before and not word.splits:
        return True
    return UNKNOWN not in word.text and _come_from_listings(word)


def _names_known_files(word: Word) -> bool:
    if word.known:
        return True
    return UNKNOWN not in word.text and ENVIRONMENT not in word.text and _come_from_listings(word)


def _come_from_listings(word: Word) -> bool:
    """Whether the word's sources print only names, so that `echo` cannot make one up."""
    return all(
        len(source.text) <= _MAX_FORM_CHARACTERS
        and not any(re.search(r"\s-", arg.text) or UNKNOWN in arg.text for arg in source.args)
        and (
            programs.NAME_SOURCES.fullmatch(source.text)
            or (source.upstream and programs.LINE_FILTERS.fullmatch(source.text))
        )
        for source in word.sources
    )


def _opened_by_search(args: Sequence[Word], valued: frozenset[str]) -> list[Word]:
    parsed = split_arguments(args, valued)
    has_pattern = has_option(args, ("-e", "-f", "--regexp", "--file", "--files"), valued - _GIVES)
    chosen = parsed.values("--include", "-g", "--glob", "--iglob")
    return [
        *(parsed.operands if has_pattern else parsed.operands[1:]),
        *(word for word in parsed.operands[:1] if not has_pattern and (word.splits or word.glob)),
        *parsed.values("-f", "--file"),
        *(replace(word, glob=True) for word in chosen if not word.text.startswith("!")),
    ]


# git


def _git_parts(args: Sequence[Word]) -> tuple[list[tuple[str, Word | None]], str, list[Word]]:
    parsed = split_arguments(args, ("-C", "-c"), in_order=True)
    subcommand, *rest = parsed.operands or [Word("version")]
    return parsed.options, subcommand.text, rest


def _git_only_reads(args: Sequence[Word]) -> bool:
    options, subcommand, rest = _git_parts(args)
    for name, value in options:
        spelled = f"-c {value.text}" if name == "-c" and value else name
        if not programs.GIT_GLOBAL_OPTIONS.fullmatch(spelled) or (value and value.splits):
            return False
    forbidden = programs.GIT_FORBIDDEN | ({"-O"} if subcommand == "grep" else set())
    if has_option(rest, forbidden, ("-e",)) or not all(map(_is_no_option, rest)):
        return False
    if form := programs.GIT_FORMS.get(subcommand):
        # A space inside a word must not pass for the start of another.
        spelled = "".join(" " + re.sub(r"\s", "_", word.text or "_") for word in rest)
        several = any(word.splits or word.glob for word in rest) and not has_option(rest, _LISTS)
        return _fits(form, spelled) and not several
    return subcommand in programs.GIT_READERS


def _opened_by_git(args: Sequence[Word]) -> list[Word]:
    options, subcommand, rest = _git_parts(args)
    folders = [value for name, value in options if name == "-C" and value]
    if subcommand not in programs.GIT_READERS - programs.GIT_SHOWS_NO_TEXT:
        return folders
    if subcommand == "log" and not has_option(rest, _SHOWS_PATCHES, ("-S", "-G", "-n")):
        return folders
    if subcommand == "grep":
        words = _opened_by_search(rest, READERS["grep"].valued)
    else:
        parsed = split_arguments(rest, ("-S", "-G", "-L", "-n", "--grep", "--author"))
        words = parsed.operands + parsed.values("-L", "--contents")
    # `HEAD:path` names a file, `:!path` leaves one out, and git expands patterns itself.
    return folders + [
        replace(word, text=re.split(r"[:)]", word.text)[-1], glob=word.glob or "*" in word.text)
        for word in words
        if not word.text.startswith((":!", ":^", ":(exclude"))
    ]


# Programs with a language or a syntax of their own


def _program_only_prints(command: Command) -> bool:
    parsed = split_arguments(command.args, READERS[command.program].valued)
    texts = parsed.values("-e", "--expression") or parsed.operands[:1]
    if command.program == "sed":  # an abbreviation of --expression would hide a script
        unknown = any(o.startswith("--e") and o != "--expression" for o, _ in parsed.options)
        if unknown or any(o.startswith("--l") for o, _ in parsed.options):
            return False
    elif command.program in ("jq", "yq"):  # `--arg name value` may stand before the filter
        texts = [word for word in parsed.operands if not _is_file_name(word)]
        texts = texts if parsed.options or command.program == "yq" else parsed.operands[:1]
        return all(word.known and scripts.jq_only_prints(word.text) for word in texts)
    only_prints = _LANGUAGES[command.program]
    return all(word.known and not word.glob and only_prints(word.text) for word in texts)


def _is_file_name(word: Word) -> bool:
    return bool(re.fullmatch(rf"[\w./*-]+\.(?:jsonl?|ya?ml)|{OUTPUT}", word.text)) and not (
        word.text.startswith("env.")
    )


def _find_only_reads(command: Command) -> bool:
    return all(
        word.bare not in programs.FIND_WRITERS and _is_no_option(word) for word in command.args
    )


def _printf_only_prints(command: Command) -> bool:
    """`-v` and `%n` assign to a variable."""
    return all(
        _is_no_option(word) and not re.match(r"-v|.*%n", word.text, re.DOTALL)
        for word in command.args[:2]
        if word is command.args[0] or command.args[0].text == "--"
    )


def _compares_plain_numbers(command: Command) -> bool:
    """`[[ a -eq b ]]` evaluates both sides as arithmetic, which can run a substitution."""
    args = command.args
    return all(
        side.text.isdigit() or (side.text == OUTPUT and _are_counts(side.sources))
        for left, operator, right in zip(args, args[1:], args[2:], strict=False)
        if operator.text in ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
        for side in (left, right)
    )


def _are_counts(sources: Sequence[Command]) -> bool:
    return all(re.fullmatch(r"wc -[lcw]", source.text) for source in sources)


_GIVES = frozenset({"-e", "-f", "--regexp", "--file"})
_LISTS = ("-l", "--list", "--contains", "--merged")
_NOT_FILES = frozenset({"-x", "--exclude"})
_SHOWS_PATCHES = ("-p", "-u", "-U", "-L", "-c", "-W", "--patch-with-stat", "--patch-with-raw",
                  "--unified", "--cc", "--word-diff", "--color-words", "--binary")  # fmt: skip
_LANGUAGES: dict[str, Callable[[str], bool]] = {
    "sed": scripts.sed_only_prints,
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), scripts.awk_only_prints),
    **dict.fromkeys(("jq", "yq"), scripts.jq_only_prints),
}
_CHECKS: dict[str, Callable[[Command], bool]] = {
    **dict.fromkeys(_LANGUAGES, _program_only_prints),
    "find": _find_only_reads,
    "printf": _printf_only_prints,
    "[[": _compares_plain_numbers,
}
