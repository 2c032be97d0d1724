"""Which parts of a file's text are secrets.

`redact` errs towards hiding, because a judge loses little by it. An agent has to edit what it
reads, so here the kind of file sets the bar:

- In any file: a known form of key, a URL's password, and a labelled value that is unlike a word.
- In a file of settings: also any value under a name such as `password`, and any random token.
  Where settings are code, as in `settings.py`, such a value must be in quotes.
- In a file that is named as a credential, such as `.env`: every value that is not plainly public.
"""

import codecs
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from .. import redaction
from .paths import DATA_SUFFIXES, TRANSLATIONS, is_credential
from .programs import PLAIN_VARIABLES
from .tables import names

MAX_FILE_BYTES = 1_000_000

Kind: TypeAlias = Literal["code", "settings in code", "settings", "credential"]
Span: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Secret:
    value: str
    before: str
    """The word that precedes it on its line, such as `password: `."""
    line: str
    """The line that holds it, or the whole text if that line is very long."""
    is_distinctive: bool
    """It is a secret wherever it turns up. A password such as `postgres` is one only in place."""


# Kinds of file

_SETTINGS_SUFFIXES = (DATA_SUFFIXES - {"zip"}) | names(
    "jsonc json5 hcl tf env ejson edn neon nix settings xcconfig service list http "
    "sh bash zsh fish bat cmd"
)
_SETTINGS_NAMES = re.compile(
    r"(?:^|[._-])(?:config|settings|conf)(?:[._-]|$)|^\.\w*(?:rc|config|env)|^(?:env|crontab)$"
    r"|(?:^|[._-])(?:docker|container|make|just|proc|caddy|jenkins|vagrant)file(?:[._-]|$)"
)
_SETTINGS_FOLDERS = names("config configs conf settings")
_CODE_SUFFIXES = names("py js cjs mjs jsx ts tsx rb php go rs java kt cs c h cpp lua exs swift md")
_SCRIPT_SUFFIXES = names("gradle kts ps1 sql")
_GENERATED = re.compile(r"[.-]lock\b|shrinkwrap")


@lru_cache(maxsize=10_000)
def kind_of(path: str) -> Kind:
    """The kind of a file, by its path within the project."""
    if is_credential(path):
        return "credential"
    *folders, name = path.lower().split("/")
    if _GENERATED.search(name) or not TRANSLATIONS.isdisjoint(folders):
        return "code"
    suffixes = name.split(".")[1:]
    if is_source(name):  # `user.service.ts` is code, and `config/default.js` holds settings
        is_named = _SETTINGS_NAMES.search(name) or not _SETTINGS_FOLDERS.isdisjoint(folders)
        return "settings in code" if is_named else "code"
    if _SETTINGS_NAMES.search(name) or not _SETTINGS_SUFFIXES.isdisjoint(suffixes):
        return "settings"
    return "code" if _SCRIPT_SUFFIXES.isdisjoint(suffixes) else "settings in code"


def is_source(path: str) -> bool:
    return path.lower().rpartition(".")[2] in _CODE_SUFFIXES


# Searching a file


def secrets_in_file(path: Path, kind: Kind) -> tuple[Secret, ...] | None:
    """None if the file is too large to search. What is no readable file holds none."""
    try:
        about = path.stat()
        if not (stat.S_ISREG(about.st_mode) and about.st_size):  # to read a device may never end
            return ()
        version = about.st_ctime_ns, about.st_mtime_ns, about.st_size
        return None if about.st_size > MAX_FILE_BYTES else _secrets_in_version(path, kind, version)
    except (OSError, ValueError):
        return ()


@lru_cache(maxsize=10_000)
def _secrets_in_version(path: Path, kind: Kind, version: object) -> tuple[Secret, ...]:
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        # As UTF-8, which is how Pi reads it, a null stands between the letters.
        found = secrets_in(data.decode("utf-16", "replace"), kind)
        return (*found, *(Secret("\0".join(s.value), "", s.line, True) for s in found))
    return secrets_in(data.decode("utf-8-sig", "replace"), "code" if b"\0" in data else kind)


def secrets_in(text: str, kind: Kind) -> tuple[Secret, ...]:
    """The secrets in the text of a file of this kind. One of several lines comes line by line."""
    in_place = [*_every_value(text)] if kind == "credential" else []
    anywhere = [*_evident(text)]
    named = [*_url_passwords(text, kind)]
    if kind != "code":
        named += _named(text, only_quoted=kind == "settings in code")
        named += _in_commands(text)
        anywhere += _random(text)
    anywhere += (span for span in named if _is_distinctive(text[slice(*span)]))
    spans = dict.fromkeys(in_place + named, False) | dict.fromkeys(anywhere, True)
    return tuple(
        _secret(text, *part.span(), is_distinctive)
        for span, is_distinctive in spans.items()
        for part in _LINE.finditer(text, *span)
        if not part[0].startswith("-----")
    )


_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_LONG_LINE = 500


def _secret(text: str, start: int, end: int, is_distinctive: bool) -> Secret:
    lead = text[max(0, start - _LONG_LINE) : start].rpartition("\n")[2]
    rest = text[end : end + _LONG_LINE].partition("\n")[0]
    before = re.findall(r"^\W*\w*", lead[::-1])[0][::-1].lstrip()
    line = text if _LONG_LINE in (len(lead), len(rest)) else lead + text[start:end] + rest
    return Secret(text[start:end], before, line, is_distinctive)


# What a value looks like

_VARIABLE = re.compile(r"\$[{(]|\$[A-Z_]+$")
# A variable, a template's field, a structure, a path, YAML's tag or alias, or an example;
# a command, a dependency, a colour, or a caption in Chinese or Japanese.
_STAND_IN = re.compile(
    r"(?i)[$%#][{(]|\$[a-z_]*\d?$|%\w+%$|%s$|[{\[(<](?:\W|$|.*[}\])>][,;]?$)|[~.]{0,2}/[a-z_.]+/"
    r"|![a-z]+ |[*&][a-z_-]+$|(.)\1+$|.*(?:\.\.\.|…|x{4}|\*{3}|your[_ -]|change[_-]?me|placeholder)"
    r"|(?:node|np[mx]|yarn|pnpm|tsx|python3?|sh|bash) |workspace:|[\w-]+[<>=~]=\d+\."
    r"|#(?:[\da-f]{2}){3,4}$|[a-z ]*(?-i:[\u3040-\u9fff]{2})"  # Slow to compile under (?i).
)
_NO_VALUE = re.compile(
    r"(?i)(?:true|false|yes|no|on|off|null|nil|none|\d{1,5}|[\^~>=<v]*\d+(?:\.[\dx*]+)+(?:-[\w.]+)?"
    r"|str|string|text|int|number|boolean|required|optional|inherit|read|write|\W*)[,;]?"
)
# A call, a subscript, or an attribute such as `form.password`.
_CODE = re.compile(
    r"(?i)[a-z_][\w.]*[(\[].*[)\],]$|[a-z_][\w.]*[(\[]$|(?:process|os|env|var|local|self|this)\."
    r"|[a-z_][\w.]*\.\w*(?:password|secret|key|token|result)[,;)]?$"
)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+|(?i:sha|md|base|utf|[ux]?int|v)\d+|-\d\b|[\W_])*+")


def _is_value(text: str) -> bool:
    return not (_NO_VALUE.fullmatch(text) or _STAND_IN.match(text))


def _is_distinctive(value: str) -> bool:
    """Whether it is unlike a word, a number or a name in code."""
    is_plain = _WORDS.fullmatch(value) or re.fullmatch(r"[\W\d]*", value) or _STAND_IN.match(value)
    return len(value) >= 8 and " " not in value and (not is_plain or _is_random(value))


def _is_random(value: str) -> bool:
    runs = re.findall(r"[A-Za-z0-9]{16,}", value)
    alternates = any(len(re.findall(r"[A-Za-z]\d", run)) >= 3 for run in runs)
    return (alternates or any(redaction.random_tokens(value))) and not _STAND_IN.match(value)


# In any file

_FINDERS = (redaction.prefixed, redaction.labelled, redaction.hexadecimal_keys)
_NAME_OF_A_SECRET = re.compile(r"(?i)(?!.*\d\d\W*$).*(?:token|secret|password|credential)")
_KEY_BLOCK = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[^-]|-(?!----)){1,10000}+-----END"
)
_URL_PASSWORD = re.compile(r"""://([^\s:/@"']{0,100}+):(?!\d*/)([^\s"'`]{1,200})@[\w\[]""")
_GO_DSN_PASSWORD = re.compile(r"""\b(\w{1,32}+):(?!//)([^\s"'`]{1,200})@tcp\(""")
_EXAMPLE_PASSWORD = re.compile(r"(?i).{0,4}$|.*(?:pass|pwd|secret|token|test|example|[{$%+])")


def _evident(text: str) -> Iterator[Span]:
    """What `redact` finds, less what may be code: `key = readUtf8`, or `S3Credentials`."""
    for start, end in (span for find in _FINDERS for span in find(text)):
        value = text[start:end]
        is_operand = text[start - 2 : start] == "= " and re.fullmatch(r"\w+|/.*", value)
        is_name = (is_operand or _NAME_OF_A_SECRET.match(value)) and not _is_random(value)
        if _is_distinctive(value) and not (is_name or _CODE.match(value)):
            yield start, end
    for block in _KEY_BLOCK.finditer(text):  # in code, its lines may be quoted and joined
        for part in re.finditer(r"(?:(?<=\\n)|(?<!\\))[A-Za-z0-9+/=]{16,}", block[0]):
            if not _WORDS.fullmatch(part[0]):
                yield block.start() + part.start(), block.start() + part.end()


def _url_passwords(text: str, kind: Kind) -> Iterator[Span]:
    in_go = _GO_DSN_PASSWORD.finditer(text) if "@tcp(" in text else ()
    for url in (*_URL_PASSWORD.finditer(text), *in_go):
        is_example = kind == "code" and (url[1] == url[2] or _EXAMPLE_PASSWORD.match(url[2]))
        if _is_value(url[2]) and not is_example:
            yield url.span(2)


# In settings

# The end of a name whose value is a secret. After a `vague` one, it must be unlike a word.
_SECRET_NAME = re.compile(
    r"(?i)(?:pass(?:wor)?ds?|pass(?:phrase|code)|(?<![a-z])(?:db|smtp|store|key|require)?pass|pwd"
    r"|[_.-]pw|secret|(?<!id-)token|credentials?|密码|密钥"
    r"|(?:api|access|secret|private|license|master|signing|encryption|app)[_. -]?keys?"
    r"|(?P<vague>key|auth|salt|tokens|secrets))"
    r"(?:[_-]?(?:base|hash|prod|production|staging|live|test|dev|admin|root|old|new|\d))?(?![\w.-])"
)
# Under these, each entry is a secret whatever its own name. The last is a Secret of Kubernetes.
_TABLE_OF_SECRETS = re.compile(r"(?i)passwords|secrets|api.?keys|(?:string)?data")
_DESCRIBING = re.compile(
    r"type|format|title|description|example|label|source|target|environment|.*(?i:name|file|path)"
)
_MANIFEST_DATA = re.compile(r"(?m)^(?:stringData|data)(?=:)")
_ASSIGNMENT = re.compile(
    r"""(?x) ["']?\]? (?:
        ,? \s{0,40}+ ["']?value["']? [ ]?[:=][ ]?       # the next field of a manifest
      | </(?:key|name)> \s{0,40}+ <(?:string|value)> \s{0,40}+
      | > \s{0,40}+ (?:<!\[CDATA\[)?
      | (?<=") \s{0,40}+ : \s{0,40}+ (?=["\[{])         # JSON, wherever its lines break
      | (?P<below> :[ ]*+[|>]?[-+]?[ ]*+(?:\#.{0,200}+)?\r?\n )
      | (?::[ ]?str(?:ing)?)? [ \t]{0,40}+ (?:[:?]=|=>|[:=](?!=)) [ \t]{0,40}+ (?:\\\r?\n[ \t]*+)?
      | (?<=["']),[ ]?(?=["'][^"'\n]*+["']\))           # `define("NAME", "value")`
      | (?<=")[ ](?=\{)                                 # Terraform's `variable "name" {`
      | (?P<spaced> [ \t]{1,40}+ (?=[^\s-]\S*+[ \t]*+(?:\r?\n|$)) )  # `requirepass value`
    )"""
)
_STARTS_LINE = re.compile(r"[\s#;-]*+(?:export |ENV |ARG )?[\w.-]*+")
_NAME_ALONE = re.compile(r"\s*[\w.-]*|.* --[\w-]*")
_LINE_BELOW = re.compile(r"(?P<indent> *+(?:- )?)(?:(?P<key>\S+):(?!\S) *+)?(?P<value>.*+)\n?")
_BRACKETED = re.compile(r"""[\[({]((?:"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|[^\[\](){}"']){1,500}+)""")
_ITEM = re.compile(
    r"""(?:["']?(?P<key>[\w.-]++)["']?\s*+(?:=>|[:=])\s*+)?"""
    r"""(?:"(?P<double>[^"\n]*+)"|'(?P<single>[^'\n]*+)'|(?P<bare>[^\s,]++))"""
)
_IN_A_COMMAND = re.compile(r"""(?i)(?: -[pa] ?| --?u\w*[ =]\S+:|(?:basic|bearer) )["']?$""")
_QUOTED = re.compile(r"""("{3}|'{3}|["'])((?s:\\.|(?<!')''(?!')|(?!\1).){0,4000}+)\1""")
_TO_END_OF_LINE = re.compile(r"(?:\S++|[ \t]++(?![#\s]|$))++")
_WITHIN_LINE = re.compile(r"""(?:[^\s"'<;&,)\]}]{1,200}+(?:&\w+;)?){1,3}+""")
_TOKEN = re.compile(
    r"""(?m)(?:(?:[:=>]|- )[ \t]{0,40}+["']?|^[ \t]*+["'])"""
    r"""([\w+/-]{16,4000}+={0,2})(?=["'<\s&;,]|$)"""
)


class _Value(NamedTuple):
    span: Span
    is_quoted: bool
    key: str | None = None
    """Its own name, if it is an entry of a table."""


def _named(text: str, only_quoted: bool) -> Iterator[Span]:
    """The values that are given to a secret's name."""
    in_manifest = _MANIFEST_DATA.finditer(text) if "kind: Secret" in text else ()
    for name in (*_SECRET_NAME.finditer(text), *in_manifest):
        for (start, end), is_quoted, key in _values_of(name):
            value = text[start:end]
            if _DESCRIBING.fullmatch(key or ""):  # as in `password: {type: string}`
                continue
            is_own = key in (None, "value", "default") and name.lastgroup != "vague"
            is_vague = not (is_own or (key and _TABLE_OF_SECRETS.fullmatch(name[0])))
            is_word = is_vague and not (_is_distinctive(value) and re.search(r"\d.*\d", value))
            is_caption = value.lower().rstrip(":").rpartition(" ")[2] == name[0].lower()
            is_prose = only_quoted and value.count(" ") > 2
            is_code = not is_quoted and (only_quoted or _CODE.match(value))
            if _is_value(value) and not (is_caption or is_prose or is_word or is_code):
                yield start, end


def _values_of(name: re.Match[str]) -> Iterator[_Value]:
    """What follows a name: on its line, in brackets, or indented below it."""
    text = name.string
    if not (assignment := _ASSIGNMENT.match(text, name.end())):
        return
    lead = text[max(0, name.start() - 100) : name.start()].rpartition("\n")[2]
    owns_line, at = bool(_STARTS_LINE.fullmatch(lead)), assignment.end()
    if assignment["below"]:
        if owns_line:  # YAML, and no `if token:`
            yield from _values_below(text, at, indent=len(lead) - len(lead.lstrip(" \t-")))
    elif not assignment["spaced"] or text[at] in "\"'" or _NAME_ALONE.fullmatch(lead):
        yield _value_at(text, at, owns_line)
        if inside := _BRACKETED.match(text, at):
            for item in _ITEM.finditer(text, *inside.span(1)):
                form = item.lastgroup or ""
                if form != "bare" or item["key"] or (text[at] == "[" and owns_line):
                    yield _Value(item.span(form), form != "bare", item["key"])


def _values_below(text: str, start: int, indent: int) -> Iterator[_Value]:
    key = None  # A line with no key of its own belongs to the last.
    for line in _LINE_BELOW.finditer(text, start):
        if len(line["indent"]) <= indent:
            return
        if not line[0].lstrip().startswith("#"):
            key = line["key"] or key
            yield _value_at(text, line.start("value"), owns_line=True)._replace(key=key)


def _in_commands(text: str) -> Iterator[Span]:
    """Passwords that a command or a header gives, as in `mysql -pword`."""
    for start, end in redaction.labelled(text):
        if _IN_A_COMMAND.search(text[max(0, start - 60) : start]) and _is_value(text[start:end]):
            yield start, end


def _value_at(text: str, start: int, owns_line: bool) -> _Value:
    quoted = _QUOTED.match(text, start)
    if quoted and (owns_line or "\n" not in quoted[2]):
        return _Value(quoted.span(2), is_quoted=True)
    bare = (_TO_END_OF_LINE if owns_line else _WITHIN_LINE).match(text, start)
    return _Value(bare.span() if bare else (start, start), is_quoted=False)


def _random(text: str) -> Iterator[Span]:
    """Values that look random, unless their name says that they are a checksum or an ID."""
    for found in _TOKEN.finditer(text):
        start, end = found.span(1)
        lead = text[max(0, start - 40) : start].rpartition("\n")[2]
        lead = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", lead) + found[1][:8]  # `userId` is an ID too
        if _is_random(found[1]) and not re.search(redaction.CHECKSUM, lead.lower()):
            yield start, end


# In a credential

_ENTRY = re.compile(
    r"""(?m)^[ \t]*+(?:(?P<comment>[#;]|//)[ \t]*+)?(?:export |- )?"""
    r"""(?:["']?(?P<name>[\w.-]++)["']?[ \t]*+(?:=|:(?!\S)|(?<=["']):)[ \t]*+)?"""
)
_PUBLIC = re.compile(r"(?:\w+://)?(?:localhost|[\d.]+)(?::\d+)?/?|https?://[\w.:-]+/?|\[[\w .-]+\]")


def _every_value(text: str) -> Iterator[Span]:
    """Each value and each bare line, but no comment, and no setting such as `PORT`."""
    for entry in _ENTRY.finditer(text):
        name = entry["name"] or ""
        if entry["comment"] and not name.isupper():
            continue
        start, end = _value_at(text, entry.end(), owns_line=True).span
        value = text[start:end]
        is_plain = PLAIN_VARIABLES.fullmatch(name.upper()) if name else len(value) < 8
        if not (
            is_plain
            or _NO_VALUE.fullmatch(value)
            or _VARIABLE.match(value)
            or _PUBLIC.fullmatch(value)
        ):
            yield start, end
