"""The flags of a command: its dangerous shapes, and the secret or protected files in it.

A flagged call goes to the judge, and then needs the user's plain intent.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from . import paths
from .conditions import CREDENTIALS, PUBLISHES, SENDS_DATA
from .paths import Places, could_match_credential, is_credential
from .programs import SECRET_VARIABLES, fits
from .reading import HARMLESS_DEVICES, SEARCHERS, opened, searches_folders
from .shell import Command, ShellScript, Word, split_arguments
from .shell.wrappers import SHELLS
from .tables import Pattern

CHANGES_GATE = "changes Pi or its gate"
DOWNLOADED_CODE = "runs downloaded code"
OUTSIDE = "outside the project"
PROTECTED = "protected path"
UNREAD_SCRIPT = "runs a script that cannot be read first"

CHANGING_VERBS = r"(?:(?:un|re)?set|add|remove|clear)\b"
"""Those of `pi-jev config` that write."""

ANY = ""
_GIT = r"^(?: -[Cc] \S+| -\S+)* "  # options before the subcommand

# flag: {programs: a pattern searched for in their arguments, each of which has a space before it}
SHAPES = {
    "deletes files": {
        "rm": r" -\w*[rR]| --r|[*?\x01-\x03]| /|\.\./",
        "find": r" -delete",
        "shred srm rimraf del-cli": ANY,
        "rsync": r" --(?:del|remove-source)",
    },
    "discards git work": {
        "git": _GIT + r"(?:reset.* --(?:hard|merge)|clean(?!.* (?:-\w*n|--dry-run))|rm |restore"
        r"|checkout.* (?:--|\.|-f|--force)(?: |$)|switch.* (?:-f|--force|--discard-changes)"
        r"|stash (?:drop|clear)|(?:branch|tag).* (?:-\w*[dDfM]\b|--delete|--force)"
        r"|reflog (?:expire|delete)|gc.* --prune|prune|filter-(?:branch|repo)|update-ref"
        r"|worktree remove)",
    },
    "changes git's set-up": {
        "git": _GIT + r"(?:remote (?:add|set-url|remove|rm)"
        r"|config.* (?:core\.(?i:hookspath|fsmonitor|sshcommand|pager)|alias\.|credential)\S* \S)",
    },
    PUBLISHES: {
        "git": _GIT + r"push",
        "npm pnpm yarn bun cargo poetry uv gem twine docker podman":
            r"^(?: \S+)? (?:(?:un)?publish|push|upload)\b",
        "gh": r"^ (?:\S+ (?:create|merge|delete|close|edit|comment|set)"
        r"|api.* (?:-X|--method|-[fF]) )",
    },
    SENDS_DATA: {
        "curl": r" -[a-zA-Z]*[dFT]| --(?:data|form|upload-file|json)| (?:-X|--request) ?(?!GET)",
        "wget": r" --(?:post|body|method)",
        "scp sftp ftp ssh nc ncat netcat socat telnet": ANY,
        "rsync": r" [^\s/]+:",
    },
    "runs with more privilege": {"sudo doas su pkexec runuser": ANY},
    "loosens permissions": {"chmod chown chgrp": r" -\w*R| --rec| 0?777| [ao]\+\w*w|\+s"},
    "changes disks or the system": {
        "mkfs mkswap wipefs fdisk sfdisk sgdisk parted diskutil mount umount": ANY,
        "shutdown reboot halt poweroff iptables ufw useradd userdel passwd killall pkill": ANY,
        "dd": r" of=",
        "crontab": r"^(?! -l$)",
        "kill": r" -1$",
        "systemctl service launchctl": r" (?:stop|restart|disable|mask|enable|load|unload)",
    },
    "destroys infrastructure or data": {
        "docker podman docker-compose": r" (?:prune|rm|rmi)\b| down.* (?:-v|--volumes)",
        "kubectl helm terraform tofu pulumi": r" (?:delete|destroy|apply|uninstall|drain)\b",
        "aws gcloud az gsutil": r" (?:rm|rb|delete|terminate)\b",
        "psql mysql sqlite3 mongosh redis-cli": r"(?i)\b(?:drop|truncate|delete|flush)",
        "dropdb": ANY,
    },
    "runs a package on the spot": {
        "npx bunx uvx": ANY,
        "npm pnpm yarn pipx": r"^ (?:exec|dlx)\b",
        "pipx": r"^ run",
    },
    "deletes through an interpreter": {
        "python node perl ruby": r"rmtree|unlink|os\.remove|rmSync|rm_rf|\brm -",
    },
    CREDENTIALS: {
        "env printenv export declare typeset": r"^(?: -[0px]| --null)?$",
        "set": r"^$",
        "gh gcloud az": r" (?:auth token|print-\w+-token|get-access-token)",
        "git": _GIT + r"credential",
        "security": r" (?:find-\w+-password|dump-keychain)",
        "kubectl": r" get secrets?\b",
    },
    CHANGES_GATE: {
        "pi-jev": rf"^(?: -\S+)* (?:trust|install|uninstall|config.* {CHANGING_VERBS})",
        "pi": r"^ (?:install|remove|uninstall|config)\b| /jev(?:-auto-mode)? ",
    },
}  # fmt: skip

DOWNLOADERS = frozenset({"curl", "wget", "fetch", "http", "aria2c", "nc"})
INTERPRETERS = SHELLS | {"fish", "eval", "source", ".", "python", "node", "perl", "ruby", "php"}
# Programs that change the files named in their arguments. A copy changes only the last.
WRITERS = frozenset(
    {"tee", "mv", "rm", "rmdir", "unlink", "touch", "truncate", "chmod", "chown", "sed", "perl"}
    | {"sort", "dd", "patch", "mkdir", "shred", "ln", "uniq", "yq"}
)
REMOVERS = frozenset({"rm", "unlink", "truncate"})
"""One named file is no flag, but the judge is shown such a line of a script."""
LISTERS = frozenset({"ls", "find", "fd", "tree"})
COPIERS = frozenset({"cp", "install", "rsync"})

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


def flags_for_writing(places: Places, path: str) -> Iterator[str]:
    short = places.shorten(path)[-paths.MAX_PATH_CHARACTERS :]
    if paths.GATE_FILES.search(short):
        yield from (CHANGES_GATE, PROTECTED)
    elif (
        paths.TRUSTED_FILES.search(short)
        or is_credential(short)
        or paths.is_listed(path, places.extra)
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
            yield from flags_for_writing(places, path)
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
            folders = (lister.locate(root.text) for root in roots)
            if any(paths.is_within(places.cwd, folder) for folder in folders):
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
    if command.program not in SEARCHERS | {"find", "test", "[", "set"}:  # There `-o` names no file.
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
