"""Whether a sed, awk or jq program only prints. Each can also write files or run commands."""

import re

from .tables import Pattern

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
