"""Whether a call could show a secret in a form that masking would miss, or would lose one.

Masking finds a secret in whole lines of a known file. So a command that keeps lines whole passes
with no look at the disk, and one that cuts or encodes them passes if its files hold no secret.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from . import git, paths, reading
from .call import Ruling, ToolCall
from .conditions import CREDENTIALS
from .programs import READERS
from .secrets import MAX_FILE_BYTES, secrets_in, secrets_in_file
from .shell import UNKNOWN, Command, ShellScript, has_option, split_arguments
from .sources import Project, TooMuchToSearch, files_shown, hides_file_names, shows_files
from .tables import Pattern, names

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
_COLOURS = Pattern(r" --colou?r[= ](?:always|ansi)|^rg.* (?:-p|--pretty)\b")
_SHOWS_OTHER_LINES = ("-v", "-A", "-B", "-C", "-f", "-z", "-U", "--invert-match", "--file",
                      "--context", "--after-context", "--before-context", "--multiline",
                      "--null-data", "--passthru", *(f"-{n}" for n in range(10)))  # fmt: skip


# Commands


def rule_on_output(script: ShellScript, cwd: str, home: str) -> Ruling | None:
    """Why the script's output needs the judge, or None if masking can find every secret in it."""
    project = Project(cwd, home)
    doubt = None
    for command in filter(shows_files, script.commands):
        is_altered = _is_altered(command, script)
        if not (is_altered or hides_file_names(command)) or reading.objection(command):
            continue
        try:
            files = list(files_shown(command, project))
            if is_altered and _shows_a_secret(command, files, project):
                return Ruling.flagged([CREDENTIALS])
        except TooMuchToSearch:
            doubt = "it reads more than can be searched for secrets"
        if is_altered and command.program == "git" and git.shows_history(command.args):
            doubt = "it alters text from git's history, where a secret could not be masked"
    return Ruling("judge", "scope", doubt) if doubt else None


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


def _shows_a_secret(command: Command, files: Sequence[str], project: Project) -> bool:
    sought, room = _words_sought(command), MAX_BYTES
    # Settings come first, so that a secret is found before the room runs out.
    for path in sorted(files, key=lambda path: project.kind_of(path) == "code"):
        room -= _size(path)
        if room < 0 or (secrets := project.secrets_in(path)) is None:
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


def _size(path: str) -> int:
    try:
        return Path(paths.native(path)).stat().st_size
    except (OSError, ValueError):
        return 0


# Writes


def loses_secret(call: ToolCall, file: Path) -> bool:
    """Whether a write or an edit takes from `file` a secret that the agent saw only masked.

    To rename its setting counts too, if it would not be masked after that.
    """
    project = Project(paths.for_shell(call.cwd.resolve()), "")
    kind = project.kind_of(paths.for_shell(file))
    if not (before := secrets_in_file(file, kind)):
        return False
    text = call.input.get("content")
    if call.tool == "edit":
        text = file.read_bytes().decode("utf-8-sig", "replace").replace("\r\n", "\n")
        for old, new in _edits(call.input):
            text = text.replace(old, new, 1)
    after = secrets_in(text[: 2 * MAX_FILE_BYTES], kind) if isinstance(text, str) else ()
    return not {secret.value for secret in before} <= {secret.value for secret in after}


def _edits(arguments: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    edits = arguments.get("edits")
    for edit in edits if isinstance(edits, list) else [arguments]:
        match edit:
            case {"oldText": str(old), "newText": str(new)}:
                yield old, new
