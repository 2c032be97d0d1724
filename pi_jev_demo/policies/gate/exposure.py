"""Which secrets a call shows, and whether it would lose one or put one beyond masking.

Masking finds a secret in whole lines of a known file. So a command that keeps lines whole passes
with no look at the disk, and one that cuts or encodes them passes if its files hold no secret.
"""

import fnmatch
import glob
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise, takewhile
from pathlib import Path

from . import git, paths, reading
from .call import Ruling, ToolCall
from .conditions import CREDENTIALS
from .paths import Places
from .programs import LISTS_MATCHES, READERS
from .secrets import MAX_FILE_BYTES, Kind, Secret, is_source, kind_of, secrets_in, secrets_in_file
from .shell import (
    UNKNOWN,
    Command,
    ShellScript,
    TooComplex,
    Word,
    has_option,
    join,
    read_script,
    split_arguments,
)
from .tables import Pattern, names

MAX_ENTRIES = 5_000
MAX_BYTES = 2_000_000

# The programs that show whole lines or none, each with the options that make it do otherwise.
_KEEPS_LINES = {
    **dict.fromkeys(("tac", "nl", "sort", "uniq", "wc", "tee"), names("-s --separator")),
    **dict.fromkeys(("head", "tail"), names("-c --bytes")),
    **dict.fromkeys(("grep", "egrep", "fgrep", "zgrep"), names("-o --only-matching")),
    **dict.fromkeys(("rg", "ag"), names("-o -r -M -E --only-matching --replace --max-columns "
                                        "--json --encoding --width")),
    "cat": names("-A -v -e -t -T --show-all --show-nonprinting --show-tabs"),
    "diff": names("-y -t --side-by-side --expand-tabs"),
    "git": names("-o --only-matching --word-diff --word-diff-regex --color-words --binary"),
    "sed": names(""),
}  # fmt: skip
_PICKS_LINES = Pattern(
    r"sed(?: -[nE]+)* (?:(?:\d+|\$|/[^/]*/)(?:,(?:\+?\d+|\$|/[^/]*/))?[pdq];? ?)+(?: [^\s-]\S*)*"
)
_UNPACKS = Pattern(
    r"(?:z|bz|xz)cat|zgrep|(?:gzip|gunzip|bzip2|xz|zstd) -\w*[cd]|tar -?\w*O|unzip -q?p"
)
_COLOURS = Pattern(r" --colou?r[= ](?:always|ansi)|^rg.* (?:-p|--pretty)\b")
_SHOWS_OTHER_LINES = ("-v", "-A", "-B", "-C", "-f", "-z", "-U", "--invert-match", "--file",
                      "--context", "--after-context", "--before-context", "--multiline",
                      "--null-data", "--passthru", *(f"-{n}" for n in range(10)))  # fmt: skip


# Before a command runs


def rule_on_output(script: ShellScript, places: Places) -> Ruling | None:
    """Why the script's output needs the judge, or None if masking can find every secret in it."""
    doubt = None
    for command in filter(_shows_files, script.commands):
        is_altered = _is_altered(command, script)
        if _unpacks_settings(command, places):
            doubt = "it shows text from an archive, where a secret could not be masked"
        if not (is_altered or _hides_file_names(command)) or reading.objection(command):
            continue
        try:
            files = list(_files_shown(command, places))
            if is_altered and _shows_a_secret(command, files, places):
                return Ruling.flagged([CREDENTIALS])
        except TooMuchToSearch:
            doubt = "it reads more than can be searched for secrets"
        if is_altered and command.program == "git" and git.shows_history(command.args):
            doubt = "it alters text from git's history, where a secret could not be masked"
    return Ruling("judge", "scope", doubt) if doubt else None


def _unpacks_settings(command: Command, places: Places) -> bool:
    """Whether it shows packed text, unless each file is named and is no file of settings."""
    if not _UNPACKS.match(command.text) or reading.objection(command):
        return False
    files = reading.opened(command)
    if command.program in ("tar", "unzip"):  # The members follow the archive.
        files = files[1 if command.text.split()[1].startswith("-") else 2 :]
        if not files or any("*" in w.text or "." not in Path(w.text).name for w in files):
            return True
    return not files or not all(w.known and _kind(w.text, places) == "code" for w in files)


def _is_altered(source: Command, script: ShellScript) -> bool:
    """Whether its lines may be cut up or encoded: by itself, in a pipe, or as a variable."""
    for command in script.commands:
        if (command is source or source in command.upstream) and not _keeps_lines(command):
            return True
        for word in (*command.args, *command.reads, *filter(None, [command.stdin])):
            if source in word.sources or UNKNOWN in word.text:
                return True
    return False


def _keeps_lines(command: Command) -> bool:
    name = command.program
    if name not in _KEEPS_LINES or _COLOURS.search(command.text):
        return command.wraps and name != "xargs"  # what it wraps is a command of its own
    if name == "sed":
        return bool(_PICKS_LINES.fullmatch(command.text[:500]))
    valued = ("-e", "-L", "-S", "-G") if name == "git" else ("-e", "-g")
    return not has_option(command.args, _KEEPS_LINES[name], valued)


def _shows_a_secret(command: Command, files: Sequence[str], places: Places) -> bool:
    sought, room = _words_sought(command), MAX_BYTES
    # Settings come first, so that a secret is found before the room runs out.
    for path in sorted(files, key=lambda path: _kind(path, places) == "code"):
        if command.program != "git" and not _is_in_project(path, places):
            if _is_plain_text(path, places):
                continue
            raise TooMuchToSearch
        room -= paths.size_of(path)
        if room < 0 or (secrets := _secrets_at(path, places)) is None:
            raise TooMuchToSearch
        lines = map(str.lower, {secret.line for secret in secrets})
        if any(word in line for line in lines for word in sought):
            return True
    return False


def _words_sought(command: Command) -> list[str]:
    """Words of which each line that it shows holds one. Every line holds the empty word."""
    if command.program not in reading.SEARCHERS or has_option(command.args, _SHOWS_OTHER_LINES):
        return [""]
    parsed = split_arguments(command.args, READERS[command.program].valued)
    patterns = parsed.values("-e", "--regexp") or parsed.operands[:1]
    words = [word for pattern in patterns for word in re.split(r"\\?\|", pattern.text.lower())]
    return words if words and all(re.fullmatch(r"[\w :=/@-]*", word) for word in words) else [""]


# Before a write or an edit


def loses_secret(call: ToolCall, file: Path) -> bool:
    """Whether a write or an edit takes from `file` a secret that the agent saw only masked.

    To rename its setting counts too, if it would not be masked after that.
    """
    kind = _kind(paths.for_shell(file), Places(paths.for_shell(call.cwd.resolve()), ""))
    if not (before := secrets_in_file(file, kind)):
        return False
    text = call.input.get("content")
    if call.tool == "edit":
        text = file.read_bytes().decode("utf-8-sig", "replace").replace("\r\n", "\n")
        for old, new in call.edits:
            text = text.replace(old, new, 1)
    after = secrets_in(text[: 2 * MAX_FILE_BYTES], kind) if isinstance(text, str) else ()
    return not {secret.value for secret in before} <= {secret.value for secret in after}


# Other people's code and a tool's caches, which hold none of the project's own secrets.
_NOT_OWN = names("node_modules site-packages .venv __pycache__ .mypy_cache .ruff_cache")

_FOLLOWS_LINKS = ("-R", "-L", "--dereference-recursive", "--follow")
_HIDES_NAMES = ("-h", "-Z", "-0", "-z", "--no-filename", "--null", "--heading")


class TooMuchToSearch(Exception):
    """The files are too many or too large to search for secrets, or outside the project."""


def _kind(path: str, places: Places) -> Kind:
    return kind_of(places.shorten(path))


def _is_in_project(path: str, places: Places) -> bool:
    return paths.is_within(paths.follow(path), paths.follow(places.cwd))


def _is_plain_text(path: str, places: Places) -> bool:
    """Whether its name is that of a log or a system's list, and of no settings or source code."""
    named = (path, paths.follow(path))
    return all(_kind(p, places) == "code" and not is_source(p) for p in named)


def _secrets_at(path: str, places: Places) -> tuple[Secret, ...] | None:
    """None if the file is too large. A link counts as the kind of file that it leads to."""
    kind = _kind(path, places)
    if kind == "code":
        kind = _kind(paths.follow(path), places)
    return secrets_in_file(Path(paths.native(path)), kind)


# After a call has run


def secrets_behind(call: ToolCall, output: str) -> Iterator[Secret]:
    """Those in the output itself, in the files that it came from, and in the project's `.env`."""
    places = Places.of(call)
    commands = _showing_commands(call, places)
    files = _files_opened(call, commands, places)
    folders = {places.cwd, *(folder for command in commands for folder in command.directories)}
    folders.update(path for path in files if call.path or paths.is_folder(path))

    for kind, text in _by_kind(output, commands, places).items():
        yield from secrets_in(text, kind)
    for name in _names_in(output):
        if _kind(name, places) != "code" or "PRIVATE KEY" in output:
            files += (join(folder, name) for folder in folders)
    for path in dict.fromkeys(files):
        found = _secrets_at(path, places)
        if found is None:  # too large, so only the lines that were shown are searched
            lines = re.sub(
                rf"(?m)^.{{0,300}}?{re.escape(Path(path).name)}[:-](?:\d+[:-])?", "", output
            )
            found = secrets_in(lines, _kind(path, places))
        yield from found
    for path in paths.matches(f"{glob.escape(places.cwd)}/.env*") or ():
        yield from (secret for secret in _secrets_at(path, places) or () if secret.is_distinctive)


def _showing_commands(call: ToolCall, places: Places) -> list[Command]:
    try:
        script = read_script(call.command, places.cwd, places.home) if call.command else None
    except TooComplex:
        return []
    return list(filter(_shows_files, script.commands)) if script else []


def _files_opened(call: ToolCall, commands: Sequence[Command], places: Places) -> list[str]:
    """What the call names, and the files of settings that it may show without naming them."""
    files = [paths.for_shell(path) for pair in paths.destinations(call) for path in pair]
    for command in commands:
        with suppress(TooMuchToSearch):
            files += _named_files(command, [*reading.opened(command), *command.reads])
            if _hides_file_names(command):
                files += (p for p in _files_shown(command, places) if _kind(p, places) != "code")
    return files


def _names_in(output: str) -> set[str]:
    """What may be a file's name at the start of a line: `path:12:text`, or `path-12-text`."""
    found = set(map(_unquoted, re.findall(r'(?m)^"((?:[^"\\\n]|\\.){1,1200}+)"[:-]', output)))
    for start in set(re.findall(r"(?m)^(?: *\d+[:\s])*([^:\s][^:\n]{0,299})", output)):
        ends = [end.end() for end in re.finditer(r"(?=-)|$", start)]
        found.update(start[:end] for end in ends[:8] + ends[-1:] if end)
    return found


def _unquoted(name: str) -> str:
    """Git writes a name that is not ASCII in octal bytes."""
    data = name.encode(errors="replace")
    return re.sub(rb"\\([0-3][0-7]{2})", lambda n: bytes([int(n[1], 8)]), data).decode(
        errors="replace"
    )


def _by_kind(output: str, commands: Sequence[Command], places: Places) -> dict[Kind, str]:
    """The output's lines by the kind of their file, for text that may no longer be on disk."""
    history = [c for c in commands if c.program == "git" and git.shows_history(c.args)]
    named = [word.text for command in history for word in git.opened(command.args)]
    kinds = {_kind(name, places) for name in named if re.search(r"(?<!\.)\.[a-z]\w*$", name)}
    searches = any(git.searches(command.args) for command in history)
    # Where a filter has dropped a patch's header, its lines may be from any file.
    kind: Kind = "settings" if history and not searches else "code"
    if len(kinds) == 1 and not searches:
        [kind] = kinds
    lines: dict[Kind, list[str]] = defaultdict(list)
    for line in output.split("\n"):
        if header := re.match(r"(?:diff --git .* \"?b/|\+\+\+ (?!/dev/null))([^\t\"]+)", line):
            kind = _kind(header[1], places)
        elif history and re.match(r"commit [0-9a-f]{7}", line):
            kind = "code"
        elif searches and (hit := re.match(r"[\w/~^-]+:([^:]+\.[^:]+|\.\w+):(?:\d+:)?", line)):
            lines[_kind(hit[1].strip('"'), places)].append(line[hit.end() :])
        elif not line.startswith(("@@ ", "--- ", "index ")) or kind == "code":
            lines[kind].append(line if kind == "code" else re.sub(r"^[-+]", "", line))
    return {kind: "\n".join(own) for kind, own in lines.items()}


# The commands that show files


def _shows_files(command: Command) -> bool:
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


def _hides_file_names(command: Command) -> bool:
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


def _files_shown(command: Command, places: Places) -> Iterator[str]:
    """Every file that it may show. Raises `TooMuchToSearch` once there are too many."""
    if command.program == "git" and git.shows_settings(command.args):
        yield from _git_settings(command, places)
        return
    words = [*reading.opened(command), *command.reads]
    named = _named_files(command, words)
    yield from named
    if reading.searches_folders(command) or (
        command.program == "git" and git.searches(command.args)
    ):
        has_path = command.upstream or any(map(os.path.exists, map(paths.native, named)))
        yield from _files_below(named if has_path else command.directories, command, places)
    for word in words:
        for lister in word.sources:
            if not lister.upstream:
                yield from _files_below(_roots(lister), lister, places)


def _named_files(command: Command, words: Iterable[Word]) -> list[str]:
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
    named = _named_files(lister, operands)
    return named if named and lister.program in ("find", "ls") else [*named, *lister.directories]


def _files_below(roots: Iterable[str], command: Command, places: Places) -> Iterator[str]:
    """The files at or below `roots` that pass the command's filter on names, nearest first."""
    wanted, queue, room = _names_wanted(command), deque(dict.fromkeys(roots)), MAX_ENTRIES
    follows_links = command.program == "diff" or has_option(command.args, _FOLLOWS_LINKS, ("-e",))
    while queue:
        folder = queue.popleft()
        if not paths.is_folder(folder):
            yield folder
            continue
        if not _is_in_project(folder, places):
            raise TooMuchToSearch
        try:
            with os.scandir(paths.native(folder)) as listing:
                entries = list(islice(listing, room + 1))
        except OSError:  # The command may not list it either.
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
            elif entry.name not in _NOT_OWN and (follows_links or _is_in_project(path, places)):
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


def _git_settings(command: Command, places: Places) -> Iterator[str]:
    yield from (f"{places.home}/.gitconfig", f"{places.home}/.config/git/config")
    for start in (*_named_files(command, git.opened(command.args)), *command.directories):
        for folder in (Path(paths.native(start)), *Path(paths.native(start)).parents):
            yield paths.for_shell(folder / ".git" / "config")
