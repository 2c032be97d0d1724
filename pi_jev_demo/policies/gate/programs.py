"""The programs that only read, and the options with which they would do more.

Test runners, builds and linters are absent on purpose: they run the project's code.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .shell import ENVIRONMENT, OUTPUT, UNKNOWN, ShellScript, Word, has_option, split_arguments
from .tables import Pattern, names


@dataclass(frozen=True)
class Reader:
    valued: frozenset[str]
    """Options that take a value, where that matters for finding the operands."""
    forbidden: frozenset[str]
    """Options that write, run something, or read files named in another file."""
    opens: bool
    """It can show what is inside the files it is given."""
    form: Pattern | None
    """If set, the only form that its arguments may take, each with a space before it."""
    max_operands: int | None
    """One more would be a file to write."""

    @property
    def particular(self) -> bool:
        """Whether an argument that is unknown until run time could make it more than a reader."""
        return bool(self.forbidden or self.form or self.max_operands is not None)


def reader(
    valued: str = "",
    forbidden: str = "",
    *,
    opens: bool = True,
    form: str | None = None,
    max_operands: int | None = None,
) -> Reader:
    pattern = None if form is None else Pattern(form)
    return Reader(names(valued), names(forbidden), opens, pattern, max_operands)


def _each(programs: str, entry: Reader) -> dict[str, Reader]:
    return dict.fromkeys(programs.split(), entry)


def _only(form: str) -> Reader:
    return reader(form=form, opens=False)


_VERSION = r" (?:--version|-V)"
_FILE = r" [^\s@+-]\S*"  # not an option, nor `@file`, which holds options
_GREP_VALUED = (
    "-e -f -m -A -B -C -d -D --regexp --file --max-count --after-context --before-context "
    "--context --include --exclude --exclude-dir"
)
# With one of these, a search shows names or counts, and no lines.
LISTS_MATCHES = names("-l -L -c -q --files --files-with-matches --name-only --count --quiet")
_AWK = reader("-F -v", "-f -e -i -l -E -d -D -o -p -g -W --file --source --include --load --exec "
              "--dump-variables --debug --pretty-print --profile")  # fmt: skip

READERS: dict[str, Reader] = {
    # They show names, sizes or facts about the machine, and never a file's text.
    **_each(
        ": true false echo pwd ls dir stat du df basename dirname realpath readlink which whereis "
        "type whoami id groups uname arch nproc uptime free tty locale getconf seq sleep expr tr "
        "cal lscpu lsblk sw_vers pgrep who exit break continue popd cksum md5sum md5 shasum "
        "sha1sum sha256sum sha512sum b2sum wc",
        reader(opens=False),
    ),
    **_each("test [ [[ printf find", reader(opens=False)),  # each has a check of its own
    "printenv": _only(r"(?: [A-Za-z_]\w*)+"),
    "read": _only(r"(?: -r| -d \S?| [A-Za-z_]\w*)+"),
    **_each("export wait", _only(r"")),
    "set": _only(r"(?: [-+][euxo]+| pipefail| errexit| nounset)+(?<!o)"),
    "date": _only(r"(?: -[uR]| --utc| -I\w*| --(?:iso|rfc)\S*| -r \S+| -d [^-]+)*"
                  r"(?: \+(?:(?! -).)*)?"),
    "hostname": _only(r"(?: -[sfIi]| --fqdn)?"),
    "ps": _only(r"(?: [auxfw]+| -[AaefFlHuxw]+| -e?[opuC] [\w,%=]+| --sort[= ]\S+| --forest)*"),
    "lsof": _only(r"(?: -[nPti]+\S*| -p \d+| -sTCP:\w+| (?:tcp)?:\d+)+"),
    **_each("ss netstat", _only(r"(?: -[altunpr46]+)*")),
    "nvidia-smi": _only(r"(?: -L| --query-gpu=\S+| --format=\S+)*"),
    "file": reader(forbidden="-C -f -m --compile --files-from --magic-file", opens=False),
    "tree": reader("-L -I -P", "-o -R --fromfile", opens=False),
    **_each("fd fdfind", reader("-e -t -d -E", "-x -X --exec --exec-batch", opens=False)),
    # They show a file's text. `cd` counts, because of what a bare name means after it.
    **_each(
        "cat tac nl head tail rev fold fmt expand unexpand column paste join comm cmp od hexdump "
        "strings zcat bzcat xzcat cd pushd numfmt cut bc zipinfo",
        reader(),
    ),
    "diff": reader("-x -I -U --exclude"),
    **_each("base64 iconv shuf", reader(forbidden="-o --output")),
    "sort": reader("-k -t -S", "-o -T --output --compress-program --files0-from"),
    "uniq": reader("-f -s -w", max_operands=1),
    "xxd": reader("-l -s -c -g", form=r"(?: -[lscg] \w+| -[a-z]+\d*)*(?: [^\s-]\S*)?"),
    **_each("grep egrep fgrep zgrep", reader(_GREP_VALUED)),
    "ag": reader("-G -g -m --ignore --ignore-dir --depth", "--pager"),
    "rg": reader(
        "-e -f -g -t -T -m -A -B -C -M -j -r -E -d --regexp --file --glob --iglob --type "
        "--type-not --max-count --context --after-context --before-context --max-depth --sort "
        "--replace --color",
        "--pre --hostname-bin",
    ),
    "sed": reader("-e --expression", "-i -I -f -l --in-place --file"),
    **_each("awk gawk mawk nawk", _AWK),
    "jq": reader("--indent", "-f -L --from-file --library-path --run-tests"),
    "yq": reader("-o -p -I", "-i -s --inplace --in-place --split-exp --from-file --expression"),
    **_each("bat batcat", reader(form=rf"(?: -[pnA]+| --plain| --(?:style|color)=\S+|{_FILE})*")),
    "tee": _only(r"(?: /dev/(?:null|stdout|stderr))*"),
    # Archives and binaries: a listing, or a member on standard output.
    "tar": reader(
        form=r" (?:-?(?=[vzjJ]*t|[vzjJx]*O)[tvzjJxO]+f|(?:--list|-t) -f) [^\s:-][^\s:]*"
        rf"(?:{_FILE})*"
    ),
    "unzip": reader(form=rf" -q?[lpt]q?(?:{_FILE})+"),
    **_each("gzip gunzip bzip2 xz zstd", reader(form=rf" (?:-dc|-cd|-d -c|-[clt])(?:{_FILE})*")),
    **_each("nm objdump readelf size otool", reader(form=rf"(?: -[a-zA-Z]+|{_FILE})+")),
    **_each("cloc tokei diffstat", _only(rf"(?: --exclude-dir=\S+|{_FILE})*")),
    "jar": reader(form=rf" -?(?:tv?f|--list --file){_FILE}"),
    "gofmt": reader(form=rf"(?: -[lds])+(?:{_FILE})+"),
    # A version, or another fact about a tool. Those with subcommands are in `toolchains`.
    **_each(
        "python python3 gcc g++ cc clang make cmake ruby perl php tsc deno bun pytest ruff "
        "mypy curl wget psql sqlite3 bash zsh npx swift gdb pandoc tmux ninja protoc",
        reader(form=_VERSION),
    ),
    "rustc": reader(form=r" (?:--version|-V|-vV)"),
    **_each("node yarn", reader(form=r" (?:--version|-v)")),
    **_each("java javac ffmpeg ffprobe", reader(form=r" --?version")),
    "pkg-config": _only(r"(?: --(?:libs|cflags|modversion|exists|static|list-all|version)[\w-]*"
                        r"| --(?:variable|atleast-version)=[\w.]+| \w[\w.+-]*)+"),
    "xcode-select": _only(r" (?:-p|--print-path|--version)"),
    "pg_isready": _only(r"(?: -q| -[pUd] \w+| -h (?:localhost|127\.0\.0\.1))*"),
}  # fmt: skip

# Wrappers that add nothing to the command they run, with the options that keep it so.
PLAIN_WRAPPERS = {
    "bash": names("-c -l -e -u -x -o --norc --noprofile --login"),
    "sh": names("-c -e -u -x"),
    "command": names("-p"),
    "env": names("-i -u"),
    "nice": names("-n"),
    "stdbuf": names("-i -o -e"),
    "time": names("-p -v -l"),
    "timeout": names("-k -s --signal --kill-after --foreground --preserve-status"),
    "xargs": names("-0 -r -t -n -L -P -s -I -i -d --null --no-run-if-empty --max-args"),
}
PLAIN_SHELL_MODES = names("pipefail errexit nounset")

LANGUAGE_OPTIONS = Pattern(
    r"--(?:expression|quiet|silent|regexp-extended|null-data|posix|version"
    r"|(?:raw|compact|join|ascii|monochrome)-output|(?:raw|null)-input"
    r"|slurp|sort-keys|exit-status|tab|indent)"
)
FIND_WRITERS = frozenset({"-delete", "-fprint", "-fprint0", "-fprintf", "-fls", "-files0-from"})

# Commands whose output is names of files, revisions or numbers, and not text of their choosing.
NAME_SOURCES = Pattern(
    r"""(?x) (?:ls(?!.*\ (?:-\w*[aAf]|--al))|pwd|which|wc|nproc|whoami)(?:\ .*)?
      | command\ -v\ .* | seq(?:\ \d+)+ | npm\ root(?:\ -g)?
      | (?:find|fd)(?!.*\ (?:-printf|-ls|--format))(?:\ .*)?
      | (?:grep|rg|git\ grep)(?=.*\ (?:-[a-zA-Z]*[lLc]|--files|--count))(?!.*\ --label)\ .*
      | git\ ls-files(?!.*\ (?:-[a-z]*[oik]|--[oikf]))(?:\ .*)?  # what is untracked may be `.env`
      | git\ (?:merge-base|describe|status|branch|tag|rev-list|symbolic-ref)
          (?!.*\ --(?:format(?!=%\(refname:short\)(?:\ |$))|pretty|ignored))(?:\ .*)?
      | git\ rev-parse(?:\ --(?:show-toplevel|git-dir|abbrev-ref|short|verify)|\ [^\s-]\S*)+
      | git\ (?:diff|diff-tree|ls-tree)(?=.*\ --name-only)(?!.*\ --(?:format|pretty|line-p))\ .*
      | git\ log(?=.*\ --(?:format|pretty)=(?:format:)?%[hH](?:\ |$))(?!.*=.*=)\ .*"""
)
# Filters that pick lines from a pipe and change none.
LINE_FILTERS = Pattern(
    r"(?:head|tail)(?: -n)?(?: ?[-+]?\d+)?|sort(?: -[urnzV]+)*|uniq|xargs(?: -\w+)*"
    r"|grep(?: -[vEFiwz]+)* [^\s-]\S*"
)


# Variables

SECRET_VARIABLES = Pattern(
    r"(?i)SECRET|TOKEN|PASS|KEY(?!BOARD|MAP)|CREDENTIAL|AUTH(?!OR)|PRIVATE|COOKIE|SESSION|SALT|JWT"
    r"|WEBHOOK|_(?:PWD|PW|PAT|DSN|URL|URI)$|CONN(?:ECTION)?_?STR"
)
# A variable that is neither secret nor plain is unknown, and showing it is judged without a flag.
PLAIN_VARIABLES = Pattern(
    r"\w*(?:PATH|HOME|DIRS?|ROOT|PREFIX|FILE|ENV|VERSION|PORT|HOST|NAME|USER|SHELL|TERM|EDITOR"
    r"|PAGER|LANG|FLAGS|OPTIONS|OPTS|TYPE|MODE|LEVEL|DEBUG|REGION|PROFILE|DEVICES|DISPLAY|ARCH)"
    r"|(?:LC|XDG|TERM|CONDA)_\w+|CI|CC|CXX|OS|TZ|TMP|TEMP|TMUX|VISUAL|OLDPWD|E?UID|PPID|SHLVL|IFS"
    r"|COLUMNS|LINES|LINENO|RANDOM|SECONDS|REPLY|PIPESTATUS|GOOS|GOBIN|[^A-Z]*"
)
# Variables that can be set for a reader without changing what runs.
HARMLESS_SETTINGS = Pattern(
    r"(?:LC_\w+|LANG|LANGUAGE|TZ|TERM|COLUMNS|LINES|NO_COLOR|FORCE_COLOR|CLICOLOR(?:_FORCE)?|CI|DEBUG"
    r"|GREP_COLORS?|LS_COLORS|TIME_STYLE|NODE_ENV|GIT_OPTIONAL_LOCKS)=.*"
    r"|(?:GIT_|GH_)?PAGER=(?:cat)?"
)
# Variables that decide which code runs, or how the shell reads the rest.
STEERING_VARIABLES = Pattern(
    r"(?:\w*_)?(?:\w*PATH|HOME|PAGER|EDITOR|OPTIONS|OPTS|CONFIG|SHELL|ASKPASS)|IFS|ENV|PWD|PS\d"
    r"|(?:LD|DYLD|GIT|BASH|PI|XDG|SSH|NPM|npm|PIP)_\w+|(?:PYTHON|PERL|RUBY|LESS|BASH|SHELL)\w*"
    r"|\w+IGNORE|(?i:\w+_proxy)|POSIXLY_CORRECT|PROMPT_COMMAND|S?RANDOM|OPTIND|HISTCMD|SECONDS"
    r"|(?:GH|DOCKER|HELM|TF|CARGO|RUSTC|RUSTUP|UV|POETRY|CONDA|HOMEBREW)_\w+|RUSTC|GO(?:FLAGS|ROOT)"
)


def unknown_variables(script: ShellScript) -> list[str]:
    """The variables that it takes from the environment and that are not known to be plain."""
    used = set(script.inherited)
    for command in script.commands:
        if command.program == "printenv":
            used.update(word.text for word in command.args)
    return sorted(name for name in used if not PLAIN_VARIABLES.fullmatch(name))


# Programs in the languages of sed, awk and jq

MAX_CHARACTERS = 2_000

_BRACKET = r"\[\^?+\]?+(?:\[:\w+:\]|[^\]\[\n]|\[(?![:.=]))*+\]"
_ADDRESS = rf"(?:\d++(?:~\d+)?|\$|/(?:{_BRACKET}|\\.|[^/\\\[\n])*+/I?)"
_SED_COMMAND = Pattern(
    rf"""(?x) [\s;]*+ (?:{_ADDRESS} (?:\ *,\ *(?:{_ADDRESS}|[+~]\d+))? )? [\ !]*+
    (?: \{{
      | [aic]\\?[^\\\n]++(?=\n|\Z)
      | (?: [pPdDnNgGhHxlz=}}] | [qQ]\ ?\d*+ | [:btT]\ ?\w*+(?=;|$)
          | s(?P<s>[/|\#,@:!_%~]) (?:{_BRACKET}|\\.|(?!(?P=s))[^\\\[\n])*+ (?P=s)
             (?:\\.|(?!(?P=s))[^\\\n])*+ (?P=s) [gpiImM\d]*+
          | y/[^/\\\n]*+/[^/\\\n]*+/
        ) (?=[\ \t]*+(?:[;}}\n]|$))
    )"""
)

_AWK_REACHES_OUT = Pattern(
    r"system\s*\(|getline|ENVIRON|ARGV|SYMTAB|@\s*\w+\s*[(\"]|@(?:inc|load)|\\\n"
)
# The rest of a print statement, as far as it can be followed without telling `/` from a regex.
_AWK_PRINT = Pattern(
    r"""print(?:"(?:[^"\\\n]|\\.)*+"|\((?:"[^"\\\n]*+"|[^()"/#])*+\)|[^">|;}/#])*+"""
)

_JQ_REACHES_OUT = Pattern(
    r"(?<![\w.])(?:env|ENV|strenv|envsubst|import|include|load\w*|eval|system)\b(?!:)"
)


def sed_only_prints(script: str) -> bool:
    at, end = 0, len(script.rstrip("; \t\n"))
    while at < end <= MAX_CHARACTERS and (command := _SED_COMMAND.match(script, at)):
        at = command.end()
    return at >= end


def awk_only_prints(program: str) -> bool:
    if len(program) > MAX_CHARACTERS or _AWK_REACHES_OUT.search(program):
        return False
    for start in re.finditer("print", program):
        statement = _AWK_PRINT.match(program, start.start())
        rest = program[statement.end() :] if statement else program
        if rest[:1] not in ";}" and (">" in rest or "|" in rest):
            return False
    return True


def jq_only_prints(program: str) -> bool:
    if "\\(" not in program and "#" not in program:  # then a string is only a string
        program = re.sub(r'"(?:[^"\\]|\\.)*+"?', '""', program[: MAX_CHARACTERS + 1]).ljust(
            len(program)
        )
    return len(program) <= MAX_CHARACTERS and not _JQ_REACHES_OUT.search(program)


# How far an argument can be trusted when part of it is known only at run time

MAX_FORM_CHARACTERS = 500
_GAP = re.compile(f"[{OUTPUT}{ENVIRONMENT}{UNKNOWN}]")
_GIVES_PATTERN = frozenset({"-e", "-f", "--regexp", "--file"})


def fits(form: Pattern, arguments: str) -> bool:
    return len(arguments) <= MAX_FORM_CHARACTERS and bool(form.fullmatch(arguments))


def joined(words: Sequence[Word]) -> str:
    """Each word with a space before it. A space inside one must not pass for a word's start."""
    return "".join(" " + re.sub(r"\s", "_", word.text or "_") for word in words)


def is_single(word: Word) -> bool:
    return word.known and not word.glob


def is_no_option(word: Word) -> bool:
    """Whether a word's run-time parts can be trusted not to spell an option."""
    if word.known:
        return not (word.glob and word.text.startswith("-") and "=" not in word.text)
    before = _GAP.split(word.text, maxsplit=1)[0]
    if word.bare.startswith("-") and not re.match(r"--[\w-]+=", before):
        return False
    if before and not word.splits:
        return True
    return UNKNOWN not in word.text and _come_from_listings(word)


def names_known_files(word: Word) -> bool:
    if re.match(r"/inet[46]?/|(?:/dev/)?(?:tcp|udp)/.+/", word.bare):  # sockets, to gawk and bash
        return False
    if word.known:
        return True
    return UNKNOWN not in word.text and ENVIRONMENT not in word.text and _come_from_listings(word)


def _come_from_listings(word: Word) -> bool:
    """Whether the word's sources print only names, so that `echo` cannot make one up."""
    return all(
        len(source.text) <= MAX_FORM_CHARACTERS
        and not any(re.search(r"\s-", arg.text) or UNKNOWN in arg.text for arg in source.args)
        and (
            NAME_SOURCES.fullmatch(source.text)
            or (source.upstream and LINE_FILTERS.fullmatch(source.text))
        )
        for source in word.sources
    )


def opened_by_search(args: Sequence[Word], valued: frozenset[str]) -> list[Word]:
    parsed = split_arguments(args, valued)
    has_pattern = has_option(
        args, ("-e", "-f", "--regexp", "--file", "--files"), valued - _GIVES_PATTERN
    )
    chosen = parsed.values("--include", "-g", "--glob", "--iglob")
    return [
        *(parsed.operands if has_pattern else parsed.operands[1:]),
        *(word for word in parsed.operands[:1] if not has_pattern and (word.splits or word.glob)),
        *parsed.values("-f", "--file"),
        *(replace(word, glob=True) for word in chosen if not word.text.startswith("!")),
    ]
