"""Finding the flags of a command: its dangerous shapes, and the secret or protected files in it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from . import paths
from .arguments import fits
from .call import ToolCall
from .conditions import CREDENTIALS
from .credentials import SECRET_VARIABLES, could_match_credential, is_credential, is_private_setting
from .reading import HARMLESS_DEVICES, SEARCHERS, opened, searches_folders
from .settings import GateSettings
from .shapes import (
    CHANGES_GATE,
    CHANGING_VERBS,
    COPIERS,
    DOWNLOADED_CODE,
    DOWNLOADERS,
    INTERPRETERS,
    LISTERS,
    PROTECTED,
    SHAPES,
    WRITERS,
)
from .shell import Command, ShellScript, Word, split_arguments
from .tables import Pattern

_MAX_SEARCHED_CHARACTERS = 2_000
_BEFORE_A_PATH = Pattern(r"^(?:[\w-]*=)?@?")  # `if=.env`, `-d @.env`
_EVERY_FILE = Pattern(
    r"find(?: [^\s-]\S*)*(?: -(?:type f|m\w+ \S+|size \S+|newer \S+|print0?)| (?:!|-not) -\w+ \S+)*"
    r"(?: -exec .*)?|(?:fd|rg --files)(?=.* (?:-\w*[Hu]|--hidden))(?: -\S+| f| \.)*"
)
_MENTIONS_GATE = Pattern(
    rf"(?i)(?<![\w.)\]])\.pi(?![\w.-]|{paths.THEME}(?:\s|$))"
    r"|\bjev(?:-[\w-]{1,30})?\.json|\bjev-[\w-]{0,30}policy\.md"
    r"|PI_CODING_AGENT_DIR|(?:\bpi-jev|pi_jev_demo\.cli)\W{1,4}"
    rf"(?:trust|(?:un)?install|config(?:\W{{1,6}}\w{{1,10}}){{0,2}}\W+{CHANGING_VERBS})"
)


def _by_program() -> dict[str, list[tuple[str, str]]]:
    table: dict[str, list[tuple[str, str]]] = {}
    for flag, rows in SHAPES.items():
        for names, pattern in rows.items():
            for name in names.split():
                table.setdefault(name, []).append((flag, pattern))
    return table


_SHAPES_BY_PROGRAM = _by_program()


@dataclass(frozen=True)
class Places:
    """The project, the home folder and the user's own protected paths, as bash spells them."""

    cwd: str
    home: str
    extra: Sequence[str]

    @classmethod
    def of(cls, call: ToolCall, settings: GateSettings) -> "Places":
        cwd, home = paths.for_shell(call.cwd), paths.for_shell(call.home)
        return cls(cwd, home, settings.extra_protected_paths)

    def shorten(self, path: str) -> str:
        """Without the project's own folder, whose name says nothing about the files in it."""
        return path[len(self.cwd) + 1 :] if f"{path}/".startswith(f"{self.cwd}/") else path

    def is_secret(self, path: str) -> bool:
        """A credential, or a file of settings outside the project that may hold one."""
        short = self.shorten(path)
        in_project = short != path and not f"{self.home}/".startswith(f"{self.cwd}/")
        return is_credential(short) or (not in_project and is_private_setting(path, self.home))

    def holds_credentials(self, folder: str) -> bool:
        """Whether a search from this folder goes through the usual places for credentials."""
        home, folder = paths.folded(self.home), paths.folded(folder).rstrip("/")
        vaults = (f"{home}/.config/", f"{home}/.pi/agent/", "/etc/", "/proc/", "/c/users/")
        return any(vault.startswith(f"{folder}/") for vault in vaults) or bool(
            paths.HOME_FOLDER.fullmatch(folder)
        )

    def flags_for_writing(self, path: str) -> Iterator[str]:
        short = self.shorten(path)[-paths.MAX_PATH_CHARACTERS :]
        if paths.GATE_FILES.search(short):
            yield from (CHANGES_GATE, PROTECTED)
        elif (
            paths.TRUSTED_FILES.search(short)
            or is_credential(short)
            or paths.is_listed(path, self.extra)
        ):
            yield PROTECTED


def command_flags(command: Command, places: Places, only_reads: bool) -> Iterator[str]:
    shown = opened(command)
    if any(_is_secret(word, command, places) for word in (*shown, *command.reads)):
        yield CREDENTIALS
    if command.program == "printenv" and SECRET_VARIABLES.search(command.text):
        yield CREDENTIALS
    if searches_folders(command) and _sweeps_home(command, shown, places):
        yield CREDENTIALS
    if command.program in LISTERS and _hunts_credentials(command, places):
        yield CREDENTIALS
    if only_reads:
        return
    arguments = command.text[len(command.program) :][:_MAX_SEARCHED_CHARACTERS]
    assigns = command.environment and command.program in ("export", "declare", "typeset")
    for flag, pattern in _SHAPES_BY_PROGRAM.get(command.family, ()):
        if re.search(pattern, arguments) and not assigns:
            yield flag
    for word in _written(command):
        for path in _spellings(word, command):
            yield from places.flags_for_writing(path)
    if _mentions_gate(command):
        yield from (CHANGES_GATE, PROTECTED)


def script_flags(script: ShellScript) -> Iterator[tuple[str, Command | str]]:
    """The flags that no single command shows, each with the command or variable behind it."""
    for name in sorted(script.inherited):
        if SECRET_VARIABLES.search(name):
            yield CREDENTIALS, name
        elif name == "PI_CODING_AGENT_DIR":
            yield CHANGES_GATE, name
    download = None
    for command in script.commands:
        if download and _runs_its_input(command):
            yield from ((DOWNLOADED_CODE, download), (DOWNLOADED_CODE, command))
        if command.program in DOWNLOADERS:
            download = command


def _runs_its_input(command: Command) -> bool:
    """After a download: an interpreter with no code of its own, or a file run by its path."""
    if command.family not in INTERPRETERS:
        return command.name.startswith(("./", "/tmp/")) or not Word(command.name).known
    if any(s.program in DOWNLOADERS for word in command.args for s in word.sources):
        return True
    return not re.match(r"\S+ -[cme] ", command.text)


def _is_secret(word: Word, command: Command, places: Places) -> bool:
    if command.program not in SEARCHERS and _lists_the_whole_project(word.sources, places):
        return True
    for source in word.sources:  # `find -name .env -exec cat {} +`
        named = _chosen_by(source)
        if any(_is_secret(Word(w.text, glob="*" in w.text), source, places) for w in named):
            return True
        if _sweeps_home(source, named, places):
            return True
    text = _BEFORE_A_PATH.sub("", word.bare)
    if word.glob and could_match_credential(text):
        return True
    return any(map(places.is_secret, _spellings(Word(text, word.glob), command)))


def _lists_the_whole_project(pipeline: Sequence[Command], places: Places) -> bool:
    """Whether its output names every file, and so `.env` if there is one."""
    if any(source.program == "grep" and " -v" not in source.text for source in pipeline):
        return False
    for lister in pipeline:
        if fits(_EVERY_FILE, lister.text):
            roots = [*takewhile(lambda word: word.text[:1] not in "-!", lister.args)] or [Word(".")]
            folders = (lister.locate(root.text).rstrip("/") for root in roots)
            if any(f"{places.cwd}/".startswith(f"{folder}/") for folder in folders):
                return True
    return False


def _hunts_credentials(lister: Command, places: Places) -> bool:
    """Looking for credentials outside the project. Inside it, `ls .env` is everyday work."""
    named = [word.text for word in _chosen_by(lister)]
    outside = [path for path in map(lister.locate, named) if places.shorten(path) == path]
    sought = named if outside and lister.program != "ls" else outside
    return any(is_credential(name.replace("*", "")) for name in sought)


def _chosen_by(lister: Command) -> list[Word]:
    """The arguments of a command that lists files, less those that leave files out."""
    if lister.program == "grep" and lister.upstream and " -v" not in lister.text:
        names = [re.sub(r"\W", "", word.text) for word in split_arguments(lister.args).operands]
        return [Word(spelling) for name in names for spelling in (name, f".{name}")]
    if lister.program in ("grep", "rg"):
        return opened(lister)
    texts = ["", "", *(word.text for word in lister.args), "", ""]
    return [
        word
        for i, word in enumerate(lister.args)
        if word.known and texts[i] not in ("!", "-not") and texts[i + 3] != "-prune"
    ]


def _spellings(word: Word, command: Command) -> Iterator[str]:
    """Every path that the word may name: from each directory, as a glob, and through links."""
    for path in command.locations(word.text):
        yield path
        found = paths.matches(path) if word.glob else [path]
        if found is None:
            yield "/.env"  # too many files to look at, so assume the worst
        for match in found or ():
            if match != path:
                yield match
            if (real := paths.follow(match)) != match:
                yield real


def _sweeps_home(command: Command, words: Sequence[Word], places: Places) -> bool:
    roots = [word.text.rstrip("*") or "." for word in words if word.known and word.text]
    if not roots and not command.upstream:
        roots = ["."]
    return any(places.holds_credentials(path) for root in roots for path in command.locations(root))


def _written(command: Command) -> list[Word]:
    words = [word for word in command.writes if not HARMLESS_DEVICES.fullmatch(word.text)]
    parsed = split_arguments(command.args, ("-o", "-O", "-t"))
    words += parsed.values("-o", "-O", "-t", "--output", "--target-directory")
    if command.program in WRITERS:
        words += [Word(word.text.removeprefix("of="), word.glob) for word in parsed.operands]
    elif command.program in COPIERS:
        words += parsed.operands[-1:]
    return words


def _mentions_gate(command: Command) -> bool:
    """A path inside code, or a folder it runs in, cannot be resolved. Naming one is enough."""
    if command.wraps or command.program in ("echo", "printf", "cat"):
        return False
    if command.text.startswith(("git commit ", "gh ")):  # in a message it is only text
        return False
    feeders = [command, *command.upstream[-2:], *(s for word in command.args for s in word.sources)]
    texts = [f"{c.text} {c.stdin.text if c.stdin else ''}" for c in dict.fromkeys(feeders)]
    moved = command.directories[-1].removeprefix(command.directories[0])
    return any(map(_MENTIONS_GATE.search, [*texts, f"{moved}/"]))
