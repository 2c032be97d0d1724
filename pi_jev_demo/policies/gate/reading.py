"""The read-only fast path: whether a command only reads, and which files it would show."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import zip_longest

from . import git, programs, toolchains
from .programs import (
    READERS,
    awk_only_prints,
    fits,
    is_no_option,
    is_single,
    jq_only_prints,
    names_known_files,
    opened_by_search,
    sed_only_prints,
)
from .shell import (
    UNKNOWN,
    Arguments,
    Command,
    Word,
    has_option,
    split_arguments,
)
from .shell.wrappers import own_arguments
from .toolchains import TOOLCHAINS

SYSTEM_BIN = frozenset({"", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"})
HARMLESS_DEVICES = re.compile(r"/dev/(?:null|stdout|stderr)")

SEARCHERS = frozenset({"grep", "egrep", "fgrep", "zgrep", "rg", "ag"})


def objection(command: Command) -> str | None:
    """Why the command is not plainly a read, or None if it is."""
    name = command.program
    if problem := redirect_objection(command):
        return problem
    for setting in command.environment:
        splits_lines = setting.startswith("IFS=") and name == "read"
        if not programs.HARMLESS_SETTINGS.fullmatch(setting) and not splits_lines:
            return f"it sets {setting.partition('=')[0]} for `{name}`"
    if not command.name:
        return None
    folder, _, spelled = command.name.rpartition("/")
    if folder in SYSTEM_BIN and (pip := toolchains.as_pip(command)):
        return objection(pip)
    if folder not in SYSTEM_BIN or not _is_known(spelled):
        return f"`{command.name}` is not a known read-only program"
    if not _only_reads(command):
        return f"this use of `{name}` is not known to be read-only"
    if not all(map(names_known_files, opened(command))):
        return f"`{name}` reads a socket, or files known only at run time"
    return None


def redirect_objection(command: Command) -> str | None:
    for word in command.writes:
        if not HARMLESS_DEVICES.fullmatch(word.text):
            return f"it writes to {word.text}"
    for word in command.reads:
        if not names_known_files(word):
            return "it reads from the network, or from a file known only at run time"
    return None


@lru_cache(maxsize=8)  # Several rules ask about the same command, and none changes the list.
def opened(command: Command) -> list[Word]:
    """The words that may name a file whose text the command shows or uses."""
    name = command.program
    if name == "git":
        return git.opened(command.args)
    if command.wraps:
        return []
    entry = READERS.get(name)
    if entry and not entry.opens:
        lists = has_option(command.args, ("--files0-from",)) if name in ("wc", "du") else False
        return [*command.args, Word(UNKNOWN)] if lists else []
    if name in SEARCHERS:
        return opened_by_search(command.args, READERS[name].valued)
    if name in _LANGUAGES:
        parsed = _split(command)
        has_program = parsed.values("-e", "--expression") or parsed.has("--rawfile", "--slurpfile")
        lone_file = name == "yq" and len(parsed.operands) == 1  # its program is optional
        return parsed.operands if has_program or lone_file else parsed.operands[1:]
    parsed = split_arguments(command.args, entry.valued if entry else ())
    attached = [value for option, value in parsed.options if value and option not in _NOT_FILES]
    return parsed.operands + attached


def searches_folders(command: Command) -> bool:
    """Whether it opens every file below the folders it is given."""
    if command.program in SEARCHERS or command.program == "diff":
        recursive = ("-r", "-R", "-d", "--recursive", "--dereference-recursive", "--directories")
        always = command.program in ("rg", "ag", "diff")
        return always or has_option(command.args, recursive, ("-e",))
    return command.program == "git" and "--no-index" in command.text


def _is_known(name: str) -> bool:
    return name in READERS or name in TOOLCHAINS or name in programs.PLAIN_WRAPPERS or name == "git"


def _only_reads(command: Command) -> bool:
    name, args = command.program, command.args
    arguments = command.text[len(name) :]
    if name == "command" and arguments.startswith((" -v ", " -V ")):
        return True
    if name in programs.PLAIN_WRAPPERS and command.wraps:
        return _adds_nothing(command)
    if name == "git":
        return git.only_reads(args)
    if name in TOOLCHAINS:
        return toolchains.only_reads(command)
    if name not in READERS:
        return False
    entry = READERS[name]
    if name in _CHECKS and not _CHECKS[name](command):
        return False
    if not entry.particular:
        return True
    if has_option(args, entry.forbidden, entry.valued) or not all(map(is_no_option, args)):
        return False
    if entry.max_operands is not None:
        operands = split_arguments(args, entry.valued, in_order=True).operands
        return len(operands) <= entry.max_operands and all(is_single(word) for word in operands)
    return entry.form is None or (all(map(is_single, args)) and fits(entry.form, arguments))


def _adds_nothing(wrapper: Command) -> bool:
    own = own_arguments(wrapper)
    values = [value for _, value in own.options if value]
    if wrapper.program in ("bash", "sh"):  # code on standard input can be eaten by what it runs
        modes = {mode.text for mode in own.values("-o")}
        if not own.has("-c") or not modes <= programs.PLAIN_SHELL_MODES:
            return False
    options = {name for name, _ in own.options}
    return options <= programs.PLAIN_WRAPPERS[wrapper.program] and all(
        map(is_single, values + own.operands)
    )


# Programs with a language or a syntax of their own


def _program_only_prints(command: Command) -> bool:
    parsed = _split(command)
    for option, _ in parsed.options:  # an unknown one might take the place of the program
        if option.startswith("--") and not programs.LANGUAGE_OPTIONS.fullmatch(option):
            return False
    texts = parsed.values("--expression", "-e") or parsed.operands[:1]
    only_prints = _LANGUAGES[command.program]
    return all(word.known and not _could_be_file(word) and only_prints(word.text) for word in texts)


def _could_be_file(word: Word) -> bool:
    """An unquoted `.items[]` is a glob only in form: no file can match it."""
    return word.glob and bool(re.search(r"[*?]|\[(?!\d*\])", word.text))


def _split(command: Command) -> Arguments:
    """Options and operands, less jq's `--arg name value` and yq's optional `eval`."""
    args = list(command.args)
    if command.program == "yq" and command.text.startswith(("yq e ", "yq eval ")):
        del args[0]
    if command.program == "jq":
        for at in reversed([i for i, w in enumerate(args) if w.text in ("--arg", "--argjson")]):
            del args[at : at + 3]
    return split_arguments(args, READERS[command.program].valued)


def _find_only_reads(command: Command) -> bool:
    return all(
        word.bare not in programs.FIND_WRITERS and is_no_option(word) for word in command.args
    )


def _printf_only_prints(command: Command) -> bool:
    """`-v` and `%n` assign to a variable."""
    return all(
        is_no_option(word)
        and not re.match(r"-v|.*%[^a-zA-Z%]{0,20}[hlLjzt]{0,2}n", word.text, re.DOTALL)
        for word in command.args[:2]
        if word is command.args[0] or command.args[0].text == "--"
    )


def _test_only_tests(command: Command) -> bool:
    """`-v name` runs any substitution in the name's subscript, so nothing may turn into it."""
    for word, following in zip_longest(command.args, command.args[1:]):
        has_operand = following and not re.fullmatch(r"[!=]?=|-[a-z]{1,2}|\)", following.text)
        if word.bare in ("-v", "-R") or ((word.splits or has_operand) and not is_no_option(word)):
            return False
    return True


def _compares_plain_numbers(command: Command) -> bool:
    """`[[ a -eq b ]]` evaluates both sides as arithmetic, which can run a substitution."""
    args = command.args
    return not any(word.text in ("-v", "-R") for word in args) and all(
        side.is_number
        for left, operator, right in zip(args, args[1:], args[2:], strict=False)
        if operator.text in ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
        for side in (left, right)
    )


_NOT_FILES = frozenset({"-x", "--exclude"})
_LANGUAGES: dict[str, Callable[[str], bool]] = {
    "sed": sed_only_prints,
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), awk_only_prints),
    **dict.fromkeys(("jq", "yq"), jq_only_prints),
}
_CHECKS: dict[str, Callable[[Command], bool]] = {
    **dict.fromkeys(_LANGUAGES, _program_only_prints),
    "export": lambda command: bool(command.environment),  # alone, it prints every variable
    "find": _find_only_reads,
    "printf": _printf_only_prints,
    "test": _test_only_tests,
    "[": _test_only_tests,
    "[[": _compares_plain_numbers,
}
