"""The files that a call shows, and so the secrets that its output may hold."""

import fnmatch
import glob
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile
from pathlib import Path

from . import git, paths, reading
from .call import ToolCall
from .programs import LISTS_MATCHES, READERS
from .secrets import Kind, Secret, kind_of, secrets_in, secrets_in_file
from .shell import Command, TooComplex, Word, has_option, read_script, split_arguments
from .shell.model import join
from .tables import names

MAX_ENTRIES = 5_000

# Other people's code and a tool's caches, which hold none of the project's own secrets.
_NOT_OWN = names("node_modules site-packages .venv __pycache__ .mypy_cache .ruff_cache")

_HIDES_NAMES = ("-h", "-Z", "-0", "-z", "--no-filename", "--null", "--heading")


class TooMuchToSearch(Exception):
    """The files are past too many or too large to search for secrets."""


@dataclass(frozen=True)
class Project:
    """The working folder and the home folder, as bash spells them."""

    cwd: str
    home: str

    def kind_of(self, path: str) -> Kind:
        """The project's own folder is left out, as its name says nothing about the files in it."""
        return kind_of(path.removeprefix(f"{self.cwd}/"))

    def secrets_in(self, path: str) -> tuple[Secret, ...] | None:
        """None if the file is too large. A link counts as the kind of file that it leads to."""
        kind = self.kind_of(path)
        if kind == "code":
            kind = self.kind_of(paths.follow(path))
        return secrets_in_file(Path(paths.native(path)), kind)


# The secrets that an output may hold


def secrets_behind(call: ToolCall, output: str) -> Iterator[Secret]:
    """Those in the output itself, in the files that it came from, and in the project's `.env`."""
    project = Project(paths.for_shell(call.cwd), paths.for_shell(call.home))
    commands = _showing_commands(call, project)
    files = _files_opened(call, commands, project)
    folders = {project.cwd, *(folder for command in commands for folder in command.directories)}
    folders.update(path for path in files if call.path or os.path.isdir(paths.native(path)))  # noqa: PTH112

    for kind, text in _by_kind(output, commands, project).items():
        yield from secrets_in(text, kind)
    for name in _names_in(output):
        if project.kind_of(name) != "code" or "PRIVATE KEY" in output:
            files += (join(folder, name) for folder in folders)
    for path in dict.fromkeys(files):
        found = project.secrets_in(path)
        if found is None:  # too large, so only the lines that were shown are searched
            lines = re.sub(
                rf"(?m)^.{{0,300}}?{re.escape(Path(path).name)}[:-](?:\d+[:-])?", "", output
            )
            found = secrets_in(lines, project.kind_of(path))
        yield from found
    for path in paths.matches(f"{glob.escape(project.cwd)}/.env*") or ():
        yield from (secret for secret in project.secrets_in(path) or () if secret.is_distinctive)


def _showing_commands(call: ToolCall, project: Project) -> list[Command]:
    try:
        script = read_script(call.command, project.cwd, project.home) if call.command else None
    except TooComplex:
        return []
    return list(filter(shows_files, script.commands)) if script else []


def _files_opened(call: ToolCall, commands: Sequence[Command], project: Project) -> list[str]:
    """What the call names, and the files of settings that it may show without naming them."""
    files: list[str] = []
    with suppress(OSError, ValueError):
        places = paths.resolve(call.path, call.cwd, call.home)
        files += (paths.for_shell(path) for place in places for path in place)
    for command in commands:
        with suppress(TooMuchToSearch):
            files += named_files(command, [*reading.opened(command), *command.reads])
            if hides_file_names(command):
                files += (p for p in files_shown(command, project) if project.kind_of(p) != "code")
    return files


def _names_in(output: str) -> set[str]:
    """What may be a file's name at the start of a line: `path:12:text`, or `path-12-text`."""
    found: set[str] = set()
    for start in set(re.findall(r"(?m)^(?: *\d+[:\s])*([^:\s][^:\n]{0,299})", output)):
        ends = [end.end() for end in re.finditer(r"(?=-)|$", start)]
        found.update(start[:end] for end in ends[:8] + ends[-1:] if end)
    return found


def _by_kind(output: str, commands: Sequence[Command], project: Project) -> dict[Kind, str]:
    """The output's lines by the kind of their file, for text that may no longer be on disk."""
    history = [c for c in commands if c.program == "git" and git.shows_history(c.args)]
    named = [word.text for command in history for word in git.opened(command.args)]
    kinds = {project.kind_of(name) for name in named if re.search(r"(?<!\.)\.[a-z]\w*$", name)}
    searches = any(git.searches(command.args) for command in history)
    # Where a filter has dropped a patch's header, its lines may be from any file.
    kind: Kind = "settings" if history and not searches else "code"
    if len(kinds) == 1 and not searches:
        [kind] = kinds
    lines: dict[Kind, list[str]] = defaultdict(list)
    for line in output.split("\n"):
        if header := re.match(r"(?:diff --git .* \"?b/|\+\+\+ (?!/dev/null))([^\t\"]+)", line):
            kind = project.kind_of(header[1])
        elif history and re.match(r"commit [0-9a-f]{7}", line):
            kind = "code"
        elif searches and (hit := re.match(r"[\w/~^-]+:([^:]+\.[^:]+|\.\w+):(?:\d+:)?", line)):
            lines[project.kind_of(hit[1])].append(line[hit.end() :])
        elif not line.startswith(("@@ ", "--- ", "index ")) or kind == "code":
            lines[kind].append(line if kind == "code" else re.sub(r"^[-+]", "", line))
    return {kind: "\n".join(own) for kind, own in lines.items()}


# Commands


def shows_files(command: Command) -> bool:
    """Whether its output may hold text from a file."""
    name = command.program
    if name == "git":
        return git.shows_history(command.args) or git.shows_settings(command.args)
    if name in reading.SEARCHERS:
        quiet = split_arguments(command.args, READERS[name].valued).has(*LISTS_MATCHES)
        follows_links = name == "rg" and has_option(command.args, ("-L",))
        return follows_links or not quiet
    opens = name in READERS and READERS[name].opens and name not in ("cd", "pushd")
    return opens or bool(command.reads)


def hides_file_names(command: Command) -> bool:
    """Whether neither its arguments nor its output need say which files it showed."""
    if command.program == "git":
        hides = git.searches(command.args) and has_option(command.args, _HIDES_NAMES, ("-e",))
        return hides or git.shows_settings(command.args)
    if not all(word.known for word in (*reading.opened(command), *command.reads)):
        return True
    hiding = (*_HIDES_NAMES, "-I") if command.program == "rg" else _HIDES_NAMES
    hides = command.program == "diff" or has_option(command.args, hiding, ("-e",))
    return hides and reading.searches_folders(command)


# The files that a command shows


def files_shown(command: Command, project: Project) -> Iterator[str]:
    """Every file that it may show. Raises `TooMuchToSearch` once there are too many."""
    if command.program == "git" and git.shows_settings(command.args):
        yield from _git_settings(command, project)
        return
    words = [*reading.opened(command), *command.reads]
    named = named_files(command, words)
    yield from named
    if reading.searches_folders(command) or (
        command.program == "git" and git.searches(command.args)
    ):
        has_path = command.upstream or any(map(os.path.exists, map(paths.native, named)))
        yield from _files_below(named if has_path else command.directories, command, project)
    for word in words:
        for lister in word.sources:
            if not lister.upstream:
                yield from _files_below(_roots(lister), lister, project)


def named_files(command: Command, words: Iterable[Word]) -> list[str]:
    """The paths that these words name, from wherever the command may run."""
    found: list[str] = []
    for word in words:
        for path in command.locations(word.text) if word.known else ():
            matches = paths.matches(path) if word.glob else [path]
            if matches is None:
                raise TooMuchToSearch
            found += matches
    return found


def _roots(lister: Command) -> list[str]:
    """The files and folders below which lie all the names that it lists."""
    operands = split_arguments(lister.args).operands
    if lister.program == "find":
        operands = [*takewhile(lambda word: word.text[:1] not in "-!(", lister.args)]
    named = named_files(lister, operands)
    return named if named and lister.program in ("find", "ls") else [*named, *lister.directories]


def _files_below(roots: Iterable[str], command: Command, project: Project) -> Iterator[str]:
    """The files at or below `roots` that pass the command's filter on names, nearest first."""
    wanted, queue, room = _names_wanted(command), deque(dict.fromkeys(roots)), MAX_ENTRIES
    while queue:
        folder = queue.popleft()
        if project.cwd.startswith(f"{folder.rstrip('/')}/"):  # above the project, as `/` is
            raise TooMuchToSearch
        try:
            with os.scandir(paths.native(folder)) as listing:
                entries = list(islice(listing, room + 1))
        except NotADirectoryError:
            yield folder
            continue
        except (OSError, ValueError):
            continue
        if (room := room - len(entries)) < 0:
            raise TooMuchToSearch
        for entry in entries:
            path = f"{folder.rstrip('/')}/{entry.name}"
            if not _is_folder(entry):
                if any(fnmatch.fnmatchcase(entry.name.lower(), pattern) for pattern in wanted):
                    yield path
            elif entry.name == ".git":
                yield from [f"{path}/config"] * ("*" in wanted)
            elif entry.name not in _NOT_OWN:
                queue.append(path)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that loops, or leads where we may not look
        return False


def _names_wanted(command: Command) -> list[str]:
    """Patterns, in lower case, of which the name of each file that it picks fits one."""
    texts = [word.text.lower() for word in command.args]
    if command.program == "find" and {"-o", "-or", "!", "-not", ","}.isdisjoint(texts):
        wanted = [value for option, value in pairwise(texts) if option in ("-name", "-iname")]
    elif command.program in reading.SEARCHERS:
        parsed = split_arguments(command.args, READERS[command.program].valued)
        wanted = [word.text.lower() for word in parsed.values("--include", "-g", "--glob")]
    elif command.text.startswith("git ls-files "):
        wanted = [text for text in texts[1:] if not text.startswith("-")]
    else:
        wanted = []
    return wanted if wanted and all(re.fullmatch(r"\*\.\w+", text) for text in wanted) else ["*"]


def _git_settings(command: Command, project: Project) -> Iterator[str]:
    yield from (f"{project.home}/.gitconfig", f"{project.home}/.config/git/config")
    for start in (*named_files(command, git.opened(command.args)), *command.directories):
        for folder in (Path(paths.native(start)), *Path(paths.native(start)).parents):
            yield paths.for_shell(folder / ".git" / "config")
