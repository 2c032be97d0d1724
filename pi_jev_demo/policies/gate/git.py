"""Which git commands only read, and which files they would show."""

import re
from collections.abc import Sequence
from dataclasses import replace

from .programs import LISTS_MATCHES, READERS, fits, is_no_option, joined, opened_by_search
from .shell import Word, has_option, split_arguments
from .tables import Pattern, names

FORBIDDEN = frozenset(
    {"--output", "--ext-diff", "--open-files-in-pager", "--exec", "--upload-pack", "--help"}
)
# Subcommands that only read, given none of the forbidden options.
SUBCOMMANDS = names(
    "status log diff show blame annotate shortlog describe grep ls-files ls-tree cat-file "
    "rev-parse rev-list merge-base name-rev show-ref show-branch for-each-ref whatchanged cherry "
    "count-objects diff-tree diff-index diff-files range-diff check-ignore check-attr version"
)
SHOWS_NO_TEXT = frozenset({"status", "ls-files", "ls-tree", "check-ignore", "check-attr"})
GLOBAL_OPTIONS = Pattern(
    r"-[CP]|--(?:no-pager|no-optional-locks|literal-pathspecs|version)"
    r"|-c (?:color\.\w+=\w+|core\.pager=(?:cat)?|core\.quote[pP]ath=\w+)"
)
_REF_FILTER = (
    r" --(?:contains|no-contains|merged|no-merged|points-at)(?:=\S+| [^\s-]\S*)?"
    r"| --(?:sort|format)[= ]\S+| --(?:no-)?(?:color|column)(?:=\w+)?"
)
_NAME = r" [^\s-]\S*"
# Subcommands that read in these forms and write in others.
FORMS = {
    name: Pattern(form)
    for name, form in {
        "branch": rf"(?:{_REF_FILTER}| -[arv]+| --(?:all|remotes|verbose|show-current))*"
        rf"(?: (?:-[arv]*l|--list)(?:{_REF_FILTER}| -[arv]+|{_NAME})*)?",
        "tag": rf"(?:{_REF_FILTER}| -n\d*)*(?: (?:-l|--list)(?:{_REF_FILTER}| -n\d*|{_NAME})*)?",
        "config": r"(?i:(?!.*(?:token|pass|secret|header|key)))"
        r"(?: --(?:global|local|system|show-origin|show-scope))*"
        rf"(?: (?:--get|--get-all|--get-regexp|get){_NAME}| (?:-l|--list|list)| \w+\.[\w.-]+)"
        r"(?: --(?:global|local|system|show-origin|show-scope))*",
        "remote": rf"(?: -v| --verbose)?| get-url(?: --push| --all)*{_NAME}| show",
        "stash": r" (?:list|show)(?: .*)?",
        "reflog": r"(?: (?:show|HEAD\S*|-\S+)(?: (?!expire|delete|drop)\S+)*)?",
        "worktree": r" list(?: --porcelain| -v)?",
        "submodule": r"(?: status(?: --recursive)?)?",
        "symbolic-ref": rf"(?: --short| -q| --quiet)*{_NAME}(?: --short)?",
        "clean": r" (?:-[dxX]*n[dxX]*|--dry-run)(?: -[dxX]+)*",
        "fsck": r"(?: --(?:full|no-progress|unreachable|(?:no-)?dangling))*",
        "apply": rf"(?: --(?:check|stat|numstat))+(?:{_NAME})+",
        "notes": rf" (?:list|show)(?:{_NAME})?",
    }.items()
}

_GLOBAL_VALUED = names("-C -c --git-dir --work-tree --namespace --config-env --attr-source")
_BRANCHES = Pattern(r"\w[\w/-]*+(?:\.{2,3}[\w/-]++)?")  # `fix/api-key` is no key file
_LISTS = ("-l", "--list", "--contains", "--merged")
_SHOWS_PATCHES = ("-p", "-u", "-U", "-L", "-c", "-W", "--patch-with-stat", "--patch-with-raw",
                  "--unified", "--cc", "--word-diff", "--color-words", "--binary")  # fmt: skip
_SHOWS_TEXT = names("diff show blame annotate cat-file range-diff")
_SUMMARY = Pattern(r"-s|--(?:no-patch|quiet|name-only|name-status|(?:short|num)?stat(?:=.*)?)")


def _parts(args: Sequence[Word]) -> tuple[list[tuple[str, Word | None]], str, list[Word]]:
    parsed = split_arguments(args, _GLOBAL_VALUED, in_order=True)
    subcommand, *rest = parsed.operands or [Word("version")]
    return parsed.options, subcommand.text, rest


def from_subcommand(args: Sequence[str]) -> list[str]:
    _, subcommand, rest = _parts([Word(text) for text in args])
    return [subcommand, *(word.text for word in rest)]


def only_reads(args: Sequence[Word]) -> bool:
    options, subcommand, rest = _parts(args)
    for name, value in options:
        spelled = f"-c {value.text}" if name == "-c" and value else name
        if not GLOBAL_OPTIONS.fullmatch(spelled) or (value and value.splits):
            return False
    forbidden = FORBIDDEN | ({"-O"} if subcommand == "grep" else set())
    if has_option(rest, forbidden, ("-e",)) or not all(map(is_no_option, rest)):
        return False
    if form := FORMS.get(subcommand):
        several = any(word.splits or word.glob for word in rest) and not has_option(rest, _LISTS)
        return fits(form, joined(rest)) and not several
    return subcommand in SUBCOMMANDS


def shows_history(args: Sequence[Word]) -> bool:
    """Whether it shows the text of files, which may be of any age."""
    _, subcommand, rest = _parts(args)
    if subcommand == "grep":
        return not split_arguments(rest, READERS["grep"].valued).has(*LISTS_MATCHES)
    if has_option(rest, _SHOWS_PATCHES, ("-S", "-G", "-n")):
        return subcommand not in SHOWS_NO_TEXT
    is_summary = any(_SUMMARY.fullmatch(word.text) for word in rest)
    names_a_file = any(":" in word.text and word.text[0] != "-" for word in rest)
    return subcommand in _SHOWS_TEXT and (names_a_file or not is_summary)


def shows_settings(args: Sequence[Word]) -> bool:
    """Whether it shows git's own settings, such as a remote's URL."""
    _, subcommand, rest = _parts(args)
    return subcommand == "config" or (subcommand == "remote" and bool(rest))


def searches(args: Sequence[Word]) -> bool:
    return _parts(args)[1] == "grep"


def opened(args: Sequence[Word]) -> list[Word]:
    options, subcommand, rest = _parts(args)
    folders = [value for name, value in options if name == "-C" and value]
    if subcommand not in SUBCOMMANDS or subcommand in SHOWS_NO_TEXT:
        return folders
    if subcommand == "log" and not has_option(rest, _SHOWS_PATCHES, ("-S", "-G", "-n")):
        return folders
    if subcommand == "grep":
        words = opened_by_search(rest, READERS["grep"].valued)
    else:
        parsed = split_arguments(rest, ("-S", "-G", "-L", "-n", "--grep", "--author"))
        tracked = "--no-index" not in (word.text for word in rest)
        files = [w for w in parsed.operands if not (tracked and _BRANCHES.fullmatch(w.text))]
        words = files + parsed.values("-L", "--contents")
    # `HEAD:path` names a file, `:!path` leaves one out, and git expands patterns itself.
    return folders + [
        replace(word, text=re.split(r"[:)]", word.text)[-1], glob=word.glob or "*" in word.text)
        for word in words
        if not word.text.startswith((":!", ":^", ":(exclude"))
    ]
