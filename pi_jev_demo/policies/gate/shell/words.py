"""Quotes, escapes and expansions inside one word.

The syntax tree says where a word is. Its inside is read here, because the tree leaves out
substitutions in backticks, in `${...}` and in heredocs that bash would run.
"""

import re
from typing import Protocol

from .model import ENVIRONMENT, OUTPUT, UNKNOWN, Command, TooComplex, Word

MAX_WORD_CHARACTERS = 200_000
MAX_ALTERNATIVES = 256

# Private marks for characters that are special only where they stand unquoted.
_OPEN, _COMMA, _CLOSE, _SPLIT = "\x04", "\x05", "\x06", "\x07"
_MARK = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_UNMARK = str.maketrans(_OPEN + _COMMA + _CLOSE, "{,}")

_SIMPLE = re.compile(r"""([^\s'"\\$`<>|&;(){~*?\[]++)|'([^']*+)'|"([^"\\$`]*+)\"""")
_UNQUOTED = re.compile(r"""[^ \t\n'"\\$`<>|&;()]++""")
_QUOTED = re.compile(r"""[^"\\$`]++""")
_WILDCARD = re.compile(r"[*?\[]")
_TILDE = re.compile(r"~([\w.+-]*+)(?=/|\Z)")
_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_ANSI_C_ESCAPE = re.compile(r"\\(?:x([2-7][0-9a-fA-F])|(0[4-7][0-7]|1[0-7][0-7])|(.))", re.DOTALL)
_ANSI_C_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_ARITHMETIC = re.compile(r"\$\(\(((?:[\w\s$+*/%<>-]|\([\w\s$+*/%-]*+\))*+)\)\)", re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_VARIABLE = re.compile(
    r"""\$(?P<name>[A-Za-z_]\w*+|[\d@*?$!\#-])
      | \$\{(?P<length>\#)?(?P<braced>\w++|[@*])
          (?: (?P<fallback>:?[-?][^$`'"\\{}()]*+)
            | (?P<edit>(?::?\+|[%\#/^,])[^$`'"\\{}()]*+ | :[\d :-]++) )? \}""",
    re.ASCII | re.VERBOSE,
)
_RANGE = re.compile(rf"{_OPEN}(\w+)\.\.(\w+)(?:\.\.\d+)?{_CLOSE}")
_BRACES = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*+){_CLOSE}")


class Context(Protocol):
    """What a word needs from the script around it."""

    text: str

    def lookup(self, name: str) -> Word: ...
    def doubt(self, reason: str) -> None: ...
    def run_text(self, text: str) -> tuple[Command, ...]: ...
    def run_substitution(self, start: int) -> tuple[tuple[Command, ...], int]: ...


def expand(context: Context, start: int, end: int) -> list[Word]:
    """The arguments that the word at `context.text[start:end]` turns into."""
    if simple := _SIMPLE.fullmatch(context.text, start, end):
        return [Word(simple[simple.lastindex or 0])]
    reader = _Reader(context, start, end)
    reader.unquoted()
    texts = reader.alternatives()
    if any(_SPLIT in text for text in texts):
        texts = [piece for text in texts for piece in text.split(_SPLIT) if piece]
    return [reader.word(text) for text in texts if text or reader.has_quotes]


def expand_value(context: Context, start: int, end: int) -> Word:
    """The right side of an assignment, or a here-string: one word whatever it holds."""
    reader = _Reader(context, start, end, split=False)
    reader.unquoted()
    return reader.word(reader.joined().translate(_UNMARK))


def expand_heredoc(context: Context, start: int, end: int) -> Word:
    reader = _Reader(context, start, end)
    while reader.quoted():
        reader.parts.append('"')
    return reader.word(reader.joined())


class _Reader:
    def __init__(self, context: Context, start: int, end: int, split: bool = True) -> None:
        self.context, self.text, self.at, self.end = context, context.text, start, end
        self.split = split
        self.parts: list[str] = []
        self.sources: list[Command] = []
        self.glob = self.splits = self.has_quotes = False

    def word(self, text: str) -> Word:
        return Word(text, self.glob, self.splits, tuple(dict.fromkeys(self.sources)))

    def joined(self) -> str:
        if sum(map(len, self.parts)) > MAX_WORD_CHARACTERS:
            raise TooComplex("its variables expand to too much text")
        return "".join(self.parts)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at, self.end):
            self.at = found.end()
        return found

    def unquoted(self) -> None:
        if tilde := self.take(_TILDE):
            self.parts.append(self.tilde(tilde[1]))
        while self.at < self.end:
            char = self.text[self.at]
            if plain := self.take(_UNQUOTED):
                self.glob = self.glob or bool(_WILDCARD.search(plain[0]))
                self.parts.append(plain[0].translate(_MARK))
            elif char == "'" and (close := self.text.find("'", self.at + 1, self.end)) > 0:
                self.parts.append(self.text[self.at + 1 : close])
                self.at, self.has_quotes = close + 1, True
            elif char == '"':
                self.at, self.has_quotes = self.at + 1, True
                if not self.quoted():
                    self.context.doubt("a quote is not closed")
            elif char == "\\" and self.at + 1 < self.end:
                self.parts.append(self.text[self.at + 1].strip("\n"))
                self.at += 2
            elif ansi := self.take(_ANSI_C):
                self.parts.append(_ANSI_C_ESCAPE.sub(_unescape, ansi[1]))
                self.has_quotes = True
            elif self.text.startswith('$"', self.at, self.end):
                self.at += 1
            elif char in "$`":
                self.add_unquoted(self.expansion())
            elif self.text.startswith(("<(", ">("), self.at, self.end):
                commands, self.at = self.context.run_substitution(self.at)
                self.sources += commands
                self.parts.append("/dev/fd/63")
            else:
                self.context.doubt("the parser and bash disagree about where a word ends")
                self.at += 1

    def quoted(self) -> bool:
        """Read up to a closing double quote, and say whether there was one."""
        while self.at < self.end:
            char = self.text[self.at]
            if plain := self.take(_QUOTED):
                self.parts.append(plain[0])
            elif char == '"':
                self.at += 1
                return True
            elif char == "\\":
                escaped = self.text[self.at + 1 : self.at + 2]
                self.parts.append(escaped.strip("\n") if escaped in '"\\$`\n' else "\\" + escaped)
                self.at += 2
            else:
                value = self.expansion()
                self.glob = self.glob or value.glob  # a loop variable stands for its matches
                self.parts.append(value.text)
        return False

    def add_unquoted(self, value: Word) -> None:
        self.glob = self.glob or bool(_WILDCARD.search(value.text))
        self.splits = self.splits or not value.known
        self.parts.append(re.sub(r"[ \t\n]+", _SPLIT, value.text) if self.split else value.text)

    def tilde(self, user: str) -> str:
        if user in ("", "+"):
            return self.context.lookup("PWD" if user else "HOME").text
        if not _NAME.match(user):
            return UNKNOWN
        return "/root" if user == "root" else f"/home/{user}"

    def expansion(self) -> Word:
        """The value of the `$` or backtick form that starts here."""
        if variable := self.take(_VARIABLE):
            value = self.variable(variable)
        elif sum_ := self.take(_ARITHMETIC):
            # bash evaluates a variable's text in turn, and runs any substitution inside it.
            if not all(self.context.lookup(n).is_number for n in _NAME.findall(sum_[1])):
                self.context.doubt("arithmetic on a variable can run code")
            elif re.search(r"\$(?![A-Za-z_])", sum_[1]):
                self.context.doubt("arithmetic on an argument can run code")
            value = Word("0")
        elif backticks := self.take(_BACKTICKS):
            inner = re.sub(r"\\([$`\\])", r"\1", backticks[1])
            if '\\"' in inner:
                self.context.doubt("an escaped quote inside backticks is ambiguous")
            value = _output(self.context.run_text(inner))
        elif self.text.startswith("$(", self.at, self.end):
            commands, self.at = self.context.run_substitution(self.at)
            value = _output(commands)
        elif self.text.startswith(("${", "$[", "$\\\n", "`"), self.at, self.end):
            self.context.doubt("it has an expansion that is not understood")
            self.at, value = self.at + 1, Word(UNKNOWN)
        else:
            self.at, value = self.at + 1, Word("$")
        self.sources += value.sources
        return value

    def variable(self, found: re.Match[str]) -> Word:
        value = self.context.lookup(found["name"] or found["braced"])
        if found["length"]:
            return Word("0")
        if found["edit"] or (found["fallback"] and (not value.text or ENVIRONMENT in value.text)):
            return Word(UNKNOWN)
        return value

    def alternatives(self) -> list[str]:
        """Brace expansion, innermost first. A range of numbers stands as its two ends."""
        pending, done = [self.joined()], []
        if pending[0].count(_OPEN) > MAX_ALTERNATIVES:
            raise TooComplex("it has too many braces in one word")
        while pending:
            text = pending.pop()
            braces = _BRACES.search(text)
            if not braces:
                done.append(text.translate(_UNMARK))
                continue
            choices = braces[1].split(_COMMA)
            if span := _RANGE.fullmatch(braces[0]):
                choices = [span[1], span[2]] if (span[1] + span[2]).isdigit() else [UNKNOWN]
            elif len(choices) == 1:
                choices = [braces[0].translate(_UNMARK)]
            pending += [text[: braces.start()] + c + text[braces.end() :] for c in choices[::-1]]
            if len(pending) + len(done) > MAX_ALTERNATIVES:
                self.context.doubt("its braces expand to too many words")
                return [UNKNOWN]
        if len(done) > 1:  # bash expands a tilde after the braces
            home = self.context.lookup("HOME").text
            done = [home + text[1:] if text[:2] in ("~", "~/") else text for text in done]
        return done


def _output(commands: tuple[Command, ...]) -> Word:
    return Word(OUTPUT, sources=commands) if commands else Word(UNKNOWN)


def _unescape(escape: re.Match[str]) -> str:
    if escape[3]:
        return _ANSI_C_LETTERS.get(escape[3], UNKNOWN)
    return chr(int(escape[1], 16) if escape[1] else int(escape[2], 8))
