"""Which parts of a file's text are secrets.

`redact` errs towards hiding, because a judge loses little by it. An agent has to edit what it
reads, so here the kind of file sets the bar:

- In any file: a known form of key, and a labelled value that is unlike a word or a name.
- In a file of settings: also any value under a name such as `password`, and any random token.
- In a file that is named as a credential, such as `.env`: every value that is not plainly public.
"""

import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, TypeAlias

from .. import redaction
from .credentials import DATA, PLAIN_VARIABLES, TRANSLATIONS, is_credential
from .tables import names

MAX_FILE_BYTES = 1_000_000

Kind: TypeAlias = Literal["code", "settings", "credential"]
Span: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Secret:
    value: str
    before: str
    """The word that precedes it on its line, such as `password: `."""
    line: str
    is_distinctive: bool
    """It is a secret wherever it turns up. A password such as `postgres` is one only in place."""


# Kinds of file

_SETTINGS_SUFFIXES = (DATA | names("jsonc json5 hcl tf env ejson cson edn settings")) - names("zip")
_SETTINGS_NAMES = re.compile(
    r"(?:^|[._-])(?:config|settings|conf)(?:[._-]|$)|^\.\w*(?:rc|config|env)"
)
_GENERATED = re.compile(r"[.-]lock\b|shrinkwrap")


@lru_cache(maxsize=10_000)
def kind_of(path: str) -> Kind:
    """By its path within the project."""
    if is_credential(path):
        return "credential"
    *folders, name = path.lower().split("/")
    if _GENERATED.search(name) or not TRANSLATIONS.isdisjoint(folders):
        return "code"
    is_data = not _SETTINGS_SUFFIXES.isdisjoint(name.split(".")[1:])
    return "settings" if is_data or _SETTINGS_NAMES.search(name) else "code"


# Finding secrets


def secrets_in_file(path: Path, kind: Kind) -> tuple[Secret, ...] | None:
    """None if the file is too large to search. What is no readable file holds none."""
    try:
        about = path.stat()
        if not stat.S_ISREG(about.st_mode):
            return ()
        if about.st_size > MAX_FILE_BYTES:
            return None
        return _secrets_in_version(
            path, kind, (about.st_ctime_ns, about.st_mtime_ns, about.st_size)
        )
    except (OSError, ValueError):
        return ()


@lru_cache(maxsize=10_000)
def _secrets_in_version(path: Path, kind: Kind, version: object) -> tuple[Secret, ...]:
    text = path.read_bytes().decode("utf-8-sig", "replace")  # as Pi shows it, UTF-8 or not
    return secrets_in(text, "code" if "\0" in text else kind)


def secrets_in(text: str, kind: Kind) -> tuple[Secret, ...]:
    """The secrets in the text of a file of this kind. One of several lines comes line by line."""
    spans = dict.fromkeys(_evident(text), True)
    if kind != "code":
        spans |= {span: _is_distinctive(text[slice(*span)]) for span in _named(text)}
        spans |= dict.fromkeys(_random(text), True)
    if kind == "credential":
        spans = dict.fromkeys(_every_value(text), False) | spans
    return tuple(
        _secret(text, *part.span(), is_distinctive)
        for span, is_distinctive in spans.items()
        for part in _LINE.finditer(text, *span)
        if not part[0].startswith("-----")
    )


_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_LABEL = re.compile(r"[^\w\n]*\w*")  # read backwards


def _secret(text: str, start: int, end: int, is_distinctive: bool) -> Secret:
    before = _LABEL.match(text[max(0, start - 60) : start][::-1])[0][::-1].lstrip()  # type: ignore[index]
    first, last = text.rfind("\n", max(0, start - 500), start), text.find("\n", end, end + 500)
    is_whole = (first >= 0 or start <= 500) and (last >= 0 or len(text) <= end + 500)
    line = text[first + 1 : last if last >= 0 else None] if is_whole else text
    return Secret(text[start:end], before, line, is_distinctive)


# What stands for a value: a variable, a template's field, a path or a mask.
_STAND_IN = re.compile(
    r"(?i)[$%]?[{(]|\$[A-Z_]+$|%\w+%$|[<\[]|#\{|[~.]{0,2}/[a-z_.]+/|![a-z]+ |[*&][a-z_-]+$|%s$"
    r"|(.)\1+$|.*(?:\.\.\.|…|x{4}|\*{3}|your[_ -]|change[_-]?me|placeholder)"
)
_CODE = re.compile(r"[A-Za-z_][\w.]*(?:\(|\[|\.[A-Za-z_]+[,;)]?$)")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+|(?i:sha|md|base|utf|[ux]?int|v)\d+|-\d\b|[\W_])*+")
_NAMES_ONE = re.compile(
    r"(?i)(?!.*\d\d\W*$).*(?:token|secret|password|credential)"
)  # `S3Credentials`
_KEY_BLOCK = re.compile(
    r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[^-]|-(?!----)){1,10000}+-----END"
)
_URL_PASSWORD = re.compile(r"""://[^\s:/@"']{0,100}+:(?!\d*/)([^\s"'`]{1,200})@[\w\[]""")

_FINDERS = (redaction.prefixed, redaction.labelled, redaction.hexadecimal_keys)


def _evident(text: str) -> Iterator[Span]:
    """What is a secret in any kind of file."""
    for start, end in (span for find in _FINDERS for span in find(text)):
        value = text[start:end]
        is_operand = text[start - 2 : start] == "= " and re.fullmatch(r"\w+|/.*", value)
        is_name = (is_operand or _NAMES_ONE.match(value)) and not _is_random(value)
        if _is_distinctive(value) and not (is_name or _CODE.match(value)):
            yield start, end
    for block in _KEY_BLOCK.finditer(text):
        for part in re.finditer(r"(?:(?<=\\n)|(?<!\\))[A-Za-z0-9+/=]{16,}", block[0]):
            if not _WORDS.fullmatch(part[0]):
                yield block.start() + part.start(), block.start() + part.end()


def _is_distinctive(value: str) -> bool:
    """Whether it is unlike a word, a number or a name in code."""
    is_plain = _WORDS.fullmatch(value) or re.fullmatch(r"[\W\d]*", value) or _STAND_IN.match(value)
    return len(value) >= 8 and " " not in value and not (is_plain and not _is_random(value))


def _is_random(value: str) -> bool:
    runs = re.findall(r"[A-Za-z0-9]{16,}", value)
    alternates = any(len(re.findall(r"[A-Za-z]\d", run)) >= 3 for run in runs)
    return (alternates or any(redaction.random_tokens(value))) and not _STAND_IN.match(value)


# The end of a name whose value is a secret, whatever it looks like.
_SECRET_NAME = re.compile(
    r"(?i)(?:pass(?:wor)?d|pass(?:phrase|code)|(?<![a-z])(?:db|smtp|store|key|require)?pass|pwd"
    r"|[_.-]pw|secret|(?:api|access|secret|private|license|master|signing|encryption|app)[_. -]?key"
    r"|(?<![a-z-])token|(?:[a-z_]_|api-?|auth-?|access-?|bot-?)token|密码|密钥)"
    r"(?:[_-]?(?:base|prod|production|dev|\d))?(?![\w.-])"
)
_ASSIGNMENT = re.compile(
    r"""(?x) ["']?\]? (?:
        ,? \s{0,40}+ ["']?value["']? [ ]?[:=][ ]?       # the next field of a manifest
      | </(?:key|name)> \s{0,40}+ <(?:string|value)> \s{0,40}+
      | > \s{0,40}+ (?:<!\[CDATA\[)?
      | :[ ]*[|>][-+]? \s{1,40}+                        # a block in YAML
      | [ \t]{0,40}+ (?::=|=>|[:=](?!=)) [ \t]{0,40}+
      | (?<=["']),[ ]?(?=["'][^"'\n]*+["']\))           # `define("NAME", "value")`
      | [ \t]{1,40}+ (?=\S++[ \t]*+(?:\r?\n|$))         # `requirepass value`
    )"""
)
_QUOTED = re.compile(r"""("{3}|'{3}|["'])((?s:\\.|(?!\1)[^\n]){0,4000}+)\1""")
_TO_END_OF_LINE = re.compile(r"(?:\S++|[ \t]++(?![#\s]|$))++")
_WITHIN_LINE = re.compile(r"""(?:[^\s"'<;&,)\]}]{1,200}+(?:&\w+;)?){1,3}+""")
_STARTS_LINE = re.compile(r"[\s#;-]*+(?:export |ENV )?[\w.-]*+")
_NO_VALUE = re.compile(
    r"(?i)(?:true|false|yes|no|on|off|null|nil|none|~|\d{1,5}|[\^~>=<v]*\d+(?:\.[\dx*]+)+"
    r"(?:-[\w.]+)?|str|string|text|int|number|boolean|required|optional|inherit|read|write|\W*)[,;]?"
)


def _named(text: str) -> Iterator[Span]:
    """The values that settings give to a secret's name, and the passwords in their URLs."""
    for name in _SECRET_NAME.finditer(text):
        if not (assignment := _ASSIGNMENT.match(text, name.end())):
            continue
        lead = text[max(0, name.start() - 100) : name.start()].rpartition("\n")[2]
        owns_line = bool(_STARTS_LINE.fullmatch(lead))
        if assignment[0].isspace() and (not owns_line or "#" in lead):
            continue  # a sentence
        start, end = _value_at(text, assignment.end(), owns_line)
        value, is_quoted = text[start:end], start > assignment.end()
        is_label = value.lower().rstrip(":").rpartition(" ")[2] == name[0].lower()
        if _is_value(value) and not is_label and (is_quoted or not _CODE.match(value)):
            yield start, end
    for url in _URL_PASSWORD.finditer(text):
        if _is_value(url[1]):
            yield url.span(1)


def _value_at(text: str, start: int, owns_line: bool) -> Span:
    if quoted := _QUOTED.match(text, start):
        return quoted.span(2)
    bare = (_TO_END_OF_LINE if owns_line else _WITHIN_LINE).match(text, start)
    return bare.span() if bare else (start, start)


def _is_value(text: str) -> bool:
    return not (_NO_VALUE.fullmatch(text) or _STAND_IN.match(text))


_TOKEN = re.compile(
    r"""(?m)(?:(?:[:=>]|- )[ \t]{0,40}+["']?|^[ \t]*+["'])"""
    r"""([\w+/-]{16,4000}+={0,2})(?=["'<\s&;,]|$)"""
)


def _random(text: str) -> Iterator[Span]:
    """Values that look random, unless their name says that they are a checksum or an ID."""
    for found in _TOKEN.finditer(text):
        token, (start, end) = found[1], found.span(1)
        lead = text[max(0, start - 40) : start + 8].lower()
        if _is_random(token) and not _IS_PUBLIC.search(lead):
            yield start, end


_IS_PUBLIC = re.compile(rf"{redaction.CHECKSUM}[^\n]*$")
_ENTRY = re.compile(
    r"""(?m)^[ \t]*+(?:(?P<comment>[#;]|//)[ \t]*+)?(?:export |- )?"""
    r"""(?:["']?(?P<name>[\w.-]++)["']?[ \t]*+(?:=|:(?!\S)|(?<=["']):)[ \t]*+)?"""
)
_PUBLIC_ADDRESS = re.compile(r"(?:\w+://)?(?:localhost|[\d.]+)(?::\d+)?/?|https?://[\w.:-]+/?")


def _every_value(text: str) -> Iterator[Span]:
    """Each value and each bare line, but no comment, and no setting such as `PORT`."""
    for entry in _ENTRY.finditer(text):
        name = entry["name"] or ""
        if entry["comment"] and not name.isupper():
            continue
        start, end = _value_at(text, entry.end(), owns_line=True)
        value = text[start:end]
        is_plain = PLAIN_VARIABLES.fullmatch(name.upper()) if name else len(value) < 8
        if _is_value(value) and not is_plain and not _PUBLIC_ADDRESS.fullmatch(value):
            yield start, end
