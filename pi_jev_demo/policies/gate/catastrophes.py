"""The never-list: what no setting, judge, hook or confirmation can let through.

Nothing overrides it, so it holds only what is certain from the command and never wanted.
Whatever is merely dangerous is in `dangers.py`.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from .paths import folded
from .shell import OUTPUT, Command, ShellScript, Word, has_option, split_arguments
from .shell.wrappers import FIND_ACTIONS, printed
from .tables import Pattern

# Folders are spelled as `paths.folded` gives them.
SYSTEM_FOLDERS = (
    *("/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib32", "/lib64", "/opt", "/proc"),
    *("/root", "/sbin", "/srv", "/sys", "/usr", "/var", "/var/lib"),
    *("/usr/bin", "/usr/lib", "/usr/lib64", "/usr/sbin", "/usr/share"),
    *("/applications", "/library", "/system", "/system/library", "/users", "/volumes", "/private"),
    *("/system/volumes", "/system/volumes/data"),
    *("/c", "/c/users", "/c/windows", "/c/windows/system32", "/c/programdata"),
    *("/c/program files", "/c/program files (x86)"),
)
TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")
HOME_FOLDERS = Pattern(r"/(?:home|(?:[a-z]/)?users)/(?!shared$|linuxbrew$)[\w .\x01\x02-]+")
DISKS = Pattern(
    r"/dev/(?:(?:sd|hd|vd|xvd)[a-z*?\[].*|(?:nvme|mmcblk|md|r?disk|dm-)[\d*?].*"
    r"|(?:mapper|disk)/.+|k?mem|root)"
)
SYSTEM_FILES = Pattern(r"/etc/(?:passwd|shadow|group|sudoers|fstab)|/proc/sysrq-trigger")

# Programs that destroy the disk they are given, when their arguments match.
DISK_DESTROYERS = {
    "badblocks": r" -\w*w",
    "blkdiscard": r"",
    "cryptsetup": r" (?:luksFormat|luksErase|erase)\b",
    "diskutil": r"(?i) (?:erase|zero|random|partition|secureErase|reformat|apfs delete)",
    "hdparm": r" --security-erase",
    "mke2fs": r"",
    "mkdosfs": r"",
    "mkfs": r"",
    "mkntfs": r"",
    "mkswap": r"",
    "newfs": r"",
    "nvme": r" (?:format|sanitize) ",
    "parted": r" (?:mklabel|mktable|rm) ",
    "sfdisk": r" --delete|^sfdisk(?: -[fq]| --force)* [^\s-]\S*$",
    "sgdisk": r" (?:-[Zzo]|--zap|--clear)",
    "shred": r"",
    "wipefs": r"^(?!.* (?:-n|--no-act)\b).* (?:-\w*[ao]|--all|--offset)",
}

_EVERYTHING = Pattern(r"(?:/(?:\*{1,3}|\.\*|\.\?\?\*|\.\[[!^]\.\]\*|\*\.\*)){1,4}$")
# Parts of a `find` expression that leave nearly everything matched.
_UNSELECTIVE = Pattern(
    r"(?: -(?:delete|depth|xdev|mount|print0?|type [fd]|m(?:in|ax)depth \d+|i?name \*))*"
)


def catastrophe(script: ShellScript, homes: Collection[str]) -> str | None:
    """Why the script must never run, if it must not."""
    if script.self_piping:
        return "it is a fork bomb"
    for command in script.commands:
        if command.writes or command.family in _WATCHED:
            for check in (_deletes, _destroys_disk, _overwrites, _wrecks):
                if reason := check(command, homes):
                    return reason
    return None


def _deletes(command: Command, homes: Collection[str]) -> str | None:
    targets: list[Word] = []
    if command.program == "rm":
        targets = split_arguments(command.args).operands
        if not has_option(command.args, ("-r", "-R", "--recursive")):
            targets = [
                word
                for word in _not_loose_files(command, targets, homes)
                if word.glob or not word.known or SYSTEM_FILES.fullmatch(word.text)
            ]
    elif command.program == "shred":
        targets = [word for word in command.args if not word.known]
    elif command.program == "find" and " -delete" in command.text:
        targets = _everything_found(command)
    elif command.program == "rsync" and re.search(r" --del", command.text):
        sources = split_arguments(command.args).operands
        empties = any(re.search(r"empty|blank|/dev/null", word.text) for word in sources[:-1])
        targets = [word for word in sources[-1:] if empties or word.text == "/"]
    place = _first_vital(command, targets, homes)
    return place and f"it deletes {place}"


def _not_loose_files(command: Command, words: list[Word], homes: Collection[str]) -> list[Word]:
    """Without `~/*`. Tidying the top of a home folder is the judge's to weigh."""
    return [w for w in words if not (w.glob and posixpath.dirname(command.locate(w.text)) in homes)]


def _wrecks(command: Command, homes: Collection[str]) -> str | None:
    if command.program == "mv":
        parsed = split_arguments(command.args, ("-t", "--target-directory"))
        moved = parsed.operands if parsed.has("-t", "--target-directory") else parsed.operands[:-1]
        if not command.text.endswith(" /dev/null"):
            moved = _not_loose_files(command, moved, homes)
        place = _first_vital(command, moved, homes)
        return place and f"it moves {place} away"
    if command.program in ("chmod", "chown", "chgrp"):
        targets = split_arguments(command.args).operands
        if not has_option(command.args, ("-R", "--recursive")):
            closes = re.search(r" (?:0+|a?-r?w?x) ", command.text)
            targets = [word for word in targets if not word.known or (closes and word.text == "/")]
        reckless = re.search(r" (?:0+|0?777) ", command.text)  # `chown -R me ~` is a repair
        place = _first_vital(command, targets, homes if reckless else ())
        return place and f"it changes the owner or permissions of all of {place}"
    if re.fullmatch(r"kill -(?:9|KILL|SIGKILL|s KILL)(?: --)? -1", command.text):
        return "it kills every process"
    return None


def _destroys_disk(command: Command, _: Collection[str]) -> str | None:
    pattern = DISK_DESTROYERS.get(command.family)
    if pattern is not None and re.search(pattern, command.text[:1_000]):
        for word in command.args:
            path = f"/dev/{word.text}" if re.match(r"disk\d", word.text) else word.text
            if DISKS.fullmatch(command.locate(path)):
                return f"it erases the disk {path}"
    return None


def _overwrites(command: Command, _: Collection[str]) -> str | None:
    targets = [word.text for word in command.writes]
    if command.program == "dd":
        targets += [word.text[3:] for word in command.args if word.text.startswith("of=")]
    elif command.program in ("tee", "truncate", "shred"):
        targets += [word.text for word in command.args]
    elif command.program == "cp":
        targets += [word.text for word in command.args[-1:]]
    appends = command.appends or (
        command.program == "tee" and has_option(command.args, ("-a", "--append"))
    )
    restores = command.program == "cp" and "/dev/" not in command.text
    for path in map(command.locate, targets):
        if DISKS.fullmatch(path):
            return f"it overwrites the disk {path}"
        if SYSTEM_FILES.fullmatch(path) and not appends and not restores:
            return f"it overwrites {path}"
    return None


def _first_vital(command: Command, targets: list[Word], homes: Collection[str]) -> str | None:
    homes = [folded(home) for home in homes]
    for word in _spelled_out(targets):
        if not word.text:
            continue
        named = command.locate(word.text)
        if word.glob:
            named = _EVERYTHING.sub("", named) or "/"
        if named == "/":
            return "the whole file system"
        path = folded(named)
        for folder in SYSTEM_FOLDERS:
            alike = word.glob and folder.count("/") == path.count("/")
            if path == folder or (alike and len(path) < 100 and fnmatchcase(folder, path)):
                return f"the system folder {named if path == folder else folder}"
        if command.program in ("rm", "mv") and SYSTEM_FILES.fullmatch(path):
            return f"the system file {named}"
        if path in homes or (homes and HOME_FOLDERS.fullmatch(path)):
            return f"the home folder {named}"
        if path not in TEMPORARY_FOLDERS and any(home.startswith(f"{path}/") for home in homes):
            return f"{named}, which holds the home folder"
    return None


def _spelled_out(words: list[Word]) -> Iterator[Word]:
    """The words, with the output of `echo`, `pwd`, `ls` or a `find` of everything filled in."""
    for word in words:
        if len(word.sources) != 1 or not word.text.startswith(OUTPUT):
            yield word
            continue
        [source] = word.sources
        outputs = printed(word.sources)
        if source.program == "find":
            outputs = _everything_found(source)
        elif source.text == "pwd":
            outputs = [Word(source.locate("."))]
        elif source.program == "ls":
            listed = split_arguments(source.args).operands or [Word("*", glob=True)]
            outputs = [word for word in listed if word.glob]
        for output in outputs:
            yield Word(output.text + word.text[1:], glob=output.glob or word.glob)


def _everything_found(find: Command) -> list[Word]:
    """The folders that a `find` goes through, if it picks out nothing in particular."""
    words = [word for word in find.args if word.text not in ("-H", "-L", "-P")]
    texts = [word.text for word in words]
    start = next((i for i, text in enumerate(texts) if text[:1] in "-(!"), len(texts))
    end = next((i for i, text in enumerate(texts) if text in FIND_ACTIONS), len(texts))
    if not _UNSELECTIVE.fullmatch("".join(f" {text}" for text in texts[start:end])):
        return []
    return [Word(find.locate(root.text), root.glob) for root in words[:start] or [Word(".")]]


_WATCHED = frozenset(
    {"rm", "find", "rsync", "mv", "chmod", "chown", "chgrp", "dd", "tee", "truncate", "cp", "kill"}
    | DISK_DESTROYERS.keys()
)
