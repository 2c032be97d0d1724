"""The recipes that `make` would run, read from the makefile without running it.

Both sides of a conditional count, and every target is taken to be out of date. So a variable has a
list of possible values, and a recipe is expanded once for each.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from posixpath import dirname, relpath

from .disk import Code, Disk, Unreadable
from .shell import Command, Word, join, split_arguments

MAX_EXPANDED_CHARACTERS = 2_000_000
MAX_FILES = 100
MAX_NESTING = 40
MAX_VALUES = 8

_UNKNOWN = "${_}"  # To the shell's parser, this may be anything.
_NAMES = ("GNUmakefile", "makefile", "Makefile")
_VALUED = ("-C", "--directory", "-f", "--file", "--makefile", "-I", "-o", "-W", "-E", "--eval")
_BUILT_IN = {"RM": "rm -f", "MAKE": "make", "SHELL": "sh", "CC": "cc", "CXX": "c++", "AR": "ar"}

_MODIFIERS = r"(?:(?:export|override|private)\s+)*+"
_ASSIGNMENT = re.compile(rf"{_MODIFIERS}([^\s:#=]+?)\s*(:{{1,3}}|[?+!]|)=\s*(.*)", re.DOTALL)
_DEFINE = re.compile(rf"{_MODIFIERS}define\s+([^\s:=+?]+)")
_CONDITIONAL = re.compile(r"(ifn?eq|ifn?def|else|endif)(?![\w-])")
_INCLUDE = re.compile(r"[-s]?include\s+(.*)")
_BRACKETS = re.compile(r"[(){}]")


def _replace_pattern(pattern: str, replacement: str, text: str) -> str:
    stems = ((word, _stem(pattern.strip(), word)) for word in text.split())
    return " ".join(word if s is None else replacement.replace("%", s, 1) for word, s in stems)


# Functions of text, by name and number of arguments. One that selects gives all that it might.
_FUNCTIONS: dict[tuple[str, int], Callable[..., str]] = {
    ("addprefix", 2): lambda prefix, text: " ".join(prefix + word for word in text.split()),
    ("addsuffix", 2): lambda suffix, text: " ".join(word + suffix for word in text.split()),
    ("patsubst", 3): _replace_pattern,
    ("subst", 3): lambda old, new, text: text.replace(old, new) if old else text,
    ("dir", 1): lambda text: " ".join(f"{dirname(word) or '.'}/" for word in text.split()),
    ("firstword", 1): lambda text: "".join(text.split()[:1]),
    ("lastword", 1): lambda text: "".join(text.split()[-1:]),
    **{(name, 2): lambda _, text: text for name in ("filter", "filter-out")},
    **{(name, 1): str.strip for name in ("strip", "sort", "wildcard", "abspath", "realpath")},
    **{(name, 1): lambda _: "" for name in ("info", "warning", "error")},
}


def recipes(command: Command, folder: str, disk: Disk, expected: bool) -> Iterator[Code]:
    """The lines of the goals and their prerequisites, and what `$(shell …)` runs on the way."""
    parsed = split_arguments(command.args, _VALUED)
    if parsed.has("-v", "--version", "-h", "--help"):
        return
    for moved in parsed.values("-C", "--directory"):
        folder = join(folder, moved.text)
    files = [join(folder, word.text) for word in parsed.values("-f", "--file", "--makefile")]
    usual = [f"{folder}/{name}" for name in _NAMES]
    files = files or [next(filter(disk.has, usual), usual[-1])]
    if any(file.endswith(("/-", "/dev/stdin")) or file.startswith("/dev/fd/") for file in files):
        raise Unreadable("`make` reads its makefile from another command")

    words = [word.text for word in parsed.operands if not word.text.isdigit()]  # `-j 4`
    makefile = _Makefile(folder, disk)
    for setting in (*command.environment, *words):
        if given := _ASSIGNMENT.fullmatch(setting):
            makefile.variables[given[1]] = [re.sub(r"[\x01-\x03]", "$${_}", given[3])]
            makefile.fixed |= {given[1]} if setting in words else set()
    for word in parsed.values("-E", "--eval"):
        makefile.parse(word.text)
    for file in files:
        makefile.include(file, expected)
    goals = [word for word in words if "=" not in word] or makefile.default_goals()
    name, variables = disk.name(files[0]), makefile.plain_values()
    for target, line in makefile.lines_for(goals):
        yield Code(f"{name} ({target})", line, folder, variables)
    for line in makefile.shell_lines:
        yield Code(name, line, folder, variables)


@dataclass
class _Rule:
    targets: list[str]
    prerequisites: list[str]
    recipe: list[str] = field(default_factory=list)


class _Makefile:
    def __init__(self, folder: str, disk: Disk) -> None:
        self.folder, self.disk = folder, disk
        given = {**_BUILT_IN, "CURDIR": folder, "PWD": folder}
        self.variables = {name: [value] for name, value in given.items()}
        self.fixed: set[str] = set()
        """Variables from the command line, which an assignment does not replace."""
        self.rules: list[_Rule] = []
        self.shell_lines: dict[str, None] = {}
        self._files: list[str] = []
        self._conditionals = self._nesting = self._characters = self._choice = self._choices = 0

    # Reading

    def include(self, path: str, expected: bool = False) -> None:
        if len(self._files) > MAX_FILES:
            raise Unreadable("the makefile includes too many others")
        if path not in self._files:
            self._files.append(path)
            self.variables["MAKEFILE_LIST"] = [
                " ".join(relpath(f, self.folder) for f in self._files)
            ]
            for version, text in enumerate(self.disk.read(path, expected)):
                self._conditionals += version  # Either version may be the one that runs.
                self.parse(text)
                self._conditionals -= version

    def _include_named(self, name: str, is_optional: bool) -> None:
        """`$(ROOT)/rules.mk`, with an unknown root, is looked for in the usual places."""
        rest = re.sub(r"^\$\{\w+\}/?", "", name)
        usual = (
            [dirname(self._files[-1]), self.disk.project] if rest != name and self._files else []
        )
        patterns = (join(folder, rest) for folder in (self.folder, *usual) if rest)
        found = [path for pattern in patterns for path in self.disk.matches(pattern)]
        if "$" in name and not (found or is_optional):
            raise Unreadable("the makefile includes one that is named only at run time")
        for path in found:
            self.include(path)

    def parse(self, text: str) -> None:
        rule = None
        lines = iter(re.sub(r"\\\n[ \t]*", " ", text.replace("\r\n", "\n")).split("\n"))
        for line in lines:
            if rule and line.startswith("\t"):
                rule.recipe.append(line)
                continue
            statement = re.split(r"(?<!\\)#", line, maxsplit=1)[0].strip()
            if conditional := _CONDITIONAL.match(statement):
                self._conditionals += {"else": 0, "endif": -1}.get(conditional[1], 1)
                self.expansions(statement)
            elif define := _DEFINE.match(statement):
                body = takewhile(lambda text: text.split()[:1] != ["endef"], lines)
                self._assign(define[1], "", "\n".join(body))
            elif assignment := _ASSIGNMENT.fullmatch(statement):
                name, kind, value = assignment.groups()
                self._assign(name, kind, value, overrides=statement.startswith("override"))
            elif included := _INCLUDE.match(statement):
                for name in self._words(included[1]):
                    self._include_named(name, is_optional=not statement.startswith("include"))
            elif statement:
                rule = self._rule(statement)

    def _assign(self, name: str, kind: str, value: str, overrides: bool = False) -> None:
        if name == ".RECIPEPREFIX":
            raise Unreadable("the makefile changes .RECIPEPREFIX")
        name = self.expansions(name)[0]
        old, new = self.variables.get(name, []), [value]
        if kind == "!":
            new = self.expansions(f"$(shell {value})")
        elif kind.startswith(":"):
            new = self.expansions(value)
        if kind.startswith((":", "!")):
            new = [text.replace("$", "$$") for text in new]
        elif kind == "+":
            new, old = [f"{before} {value}" for before in old or [""]], old[:1]
        if name in self.fixed and not overrides:
            return
        self._spend(sum(map(len, new)) // 20)
        keeps_old = kind == "?" or self._conditionals > 0
        self.variables[name] = list(dict.fromkeys([*old * keeps_old, *new]))
        if len(self.variables[name]) > MAX_VALUES:  # As `CFLAGS +=` under many conditions.
            self.variables[name] = [" ".join(dict.fromkeys(" ".join(old + new).split()))]

    def _rule(self, statement: str) -> _Rule | None:
        head, *inline = _split(statement, ";", 1)
        targets, *parts = _split(head, ":")
        if not parts:
            for text in self.expansions(head):  # Such as `$(eval …)`, or a variable with rules.
                if text != head and "$" not in text and len(_split(text, ":")) > 1:
                    self.parse(text)
            return None
        if specific := _ASSIGNMENT.fullmatch(_split(statement, ":", 1)[1].strip()):
            self._conditionals += 1
            self._assign(specific[1], specific[2], specific[3])
            self._conditionals -= 1
            return None
        parts = [part for part in parts if part]  # `a:: b`
        named = [re.sub(r"^\.\w+(\.\w+)$", r"%\1", word) for word in self._words(targets)]
        rule = _Rule(named, self._words(parts[-1]) if parts else [], inline)
        if len(parts) == 2:  # `a.o b.o: %.o: %.c`
            self._spend(len(named) * len(rule.prerequisites))
            sources = (_replace_pattern(parts[0], p, " ".join(named)) for p in rule.prerequisites)
            rule.prerequisites = " ".join(sources).split()
        self.rules.append(rule)
        return rule

    # Choosing recipes

    def default_goals(self) -> list[str]:
        if ".DEFAULT_GOAL" in self.variables:
            return self._words("$(.DEFAULT_GOAL)")
        targets = (target for rule in self.rules for target in rule.targets)
        return [target for target in targets if not re.search(r"^\.(?!.*/)|%", target)][:1]

    def plain_values(self) -> tuple[tuple[str, Word], ...]:
        """Variables with one literal value, which the makefile may export to its recipes."""
        single = ((name, values[0]) for name, values in self.variables.items() if len(values) == 1)
        return tuple((name, Word(value)) for name, value in single if value and "$" not in value)

    def lines_for(self, goals: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each line that making the goals may run, with its target."""
        by_target: dict[str, list[_Rule]] = {}
        for rule in self.rules:
            for target in rule.targets:
                by_target.setdefault(target.replace(_UNKNOWN, "%"), []).append(rule)
        patterns = [target for target in by_target if "%" in target]
        one_shell = ".ONESHELL" in by_target
        self.variables["MAKECMDGOALS"] = [" ".join(goals)]
        if not all(Word(goal).known for goal in goals):
            goals = list(by_target)
        # Make first brings its own makefiles up to date.
        own = (path.removeprefix(f"{self.folder}/") for path in self._files)
        pending = [*goals, *(name for name in own if name in by_target), ".DEFAULT"]
        seen, used = set(pending), set()
        for target in pending:
            found = [(rule, "") for rule in by_target.get(target, ())]
            if target != ".DEFAULT" and not any(rule.recipe for rule, _ in found):
                self._spend(len(patterns))
                for pattern in patterns:
                    stem = _UNKNOWN if _UNKNOWN in target else _stem(pattern, target)
                    found += [(rule, stem) for rule in by_target[pattern] if stem is not None]
            for rule, stem in found:
                # One source file stands for all that the same rule compiles.
                key = id(rule), target if re.fullmatch(r"[\w-]+", target) else ""
                if key in used:
                    continue
                used.add(key)
                self._spend(len(rule.prerequisites))
                needs = [name.replace("%", stem) for name in rule.prerequisites if name != "|"]
                pending += [name for name in dict.fromkeys(needs) if name not in seen]
                seen.update(needs)
                automatic = {"@": target, "*": stem, "<": "".join(needs[:1]), "^": " ".join(needs)}
                self.variables |= {k: [v.replace("$", "$$")] for k, v in automatic.items()}
                for text in ["\n".join(rule.recipe)] if one_shell else rule.recipe:
                    for expanded in self.expansions(text):
                        if line := re.sub(r"(?m)^[ \t@+-]+", "", expanded).strip():
                            yield target, line

    # Expanding

    def expansions(self, text: str) -> list[str]:
        """The text with the first value of each variable, then with the second, and so on."""
        outer = self._choice, self._choices
        self._choice, self._choices, found = 0, 1, []
        while self._choice < self._choices:
            found.append(self._expand(text))
            self._choice += 1
        self._choice, self._choices = outer
        return list(dict.fromkeys(found))

    def _words(self, text: str) -> list[str]:
        words = " ".join(self.expansions(text)).split()
        return list(dict.fromkeys(word.removeprefix("./") for word in words))

    def _one_of(self, values: Sequence[str]) -> str:
        self._choices = max(self._choices, len(values))
        return self._expand(values[min(self._choice, len(values) - 1)])

    def _expand(self, text: str) -> str:
        self._nesting += 1
        self._spend(len(text) + 10)
        parts, at = [], 0
        while (start := text.find("$", at)) >= 0:
            parts.append(text[at:start])
            if text.startswith(("$(", "${"), start):
                at = _end_of_brackets(text, start + 1)
                parts.append(self._reference(text[start + 2 : at - 1]))
            else:
                at = start + 2
                parts.append("$" if text[start:at] == "$$" else self._value(text[start + 1 : at]))
        self._nesting -= 1
        self._spend(sum(map(len, parts)))
        return "".join(parts) + text[at:]

    def _reference(self, inside: str) -> str:
        """What `$(inside)` gives."""
        if call := re.match(r"([a-z-]+)\s+", inside):
            return self._function(call[1], inside[call.end() :])
        name, _, change = self._expand(inside).partition(":")
        old, equals, new = change.partition("=")
        if not equals:
            return self._value(name)
        ends = "" if "%" in old else "%"
        return self._apply("patsubst", [ends + old, ends + new, self._value(name)])

    def _spend(self, characters: int) -> None:
        self._characters += characters
        if self._nesting > MAX_NESTING or self._characters > MAX_EXPANDED_CHARACTERS:
            raise Unreadable("the makefile is too tangled to check")

    def _value(self, name: str) -> str:
        if name in self.variables:
            return self._one_of(self.variables[name])
        return f"${{{name}}}" if re.fullmatch(r"[A-Za-z_]\w*", name) else _UNKNOWN  # Inherited.

    def _function(self, name: str, text: str) -> str:
        if name == "shell":
            self.shell_lines[self._expand(text)] = None
            return self.folder if text.strip() == "pwd" else _UNKNOWN
        if name == "eval":
            self.parse(self._expand(text))
            return ""
        first, *rest = _split(text, ",")
        if name in ("if", "and") and rest:
            self._expand(first)
            return self._one_of(rest)
        if name == "or":
            return self._one_of([first, *rest])
        if name == "foreach" and len(rest) >= 2:
            words, body = self._expand(rest[0]).split(), ",".join(rest[1:])
            return " ".join(self._with({first.strip(): word}, body) for word in words)
        values = [self._expand(argument) for argument in (first, *rest)]
        if name == "call":
            numbered = {str(number): value for number, value in enumerate(values)}
            return self._with(numbered, f"$({values[0].strip()})")
        return self._apply(name, values)

    def _apply(self, name: str, values: list[str]) -> str:
        function = _FUNCTIONS.get((name, len(values)))
        self._spend(len(values[-1]) * sum(map(len, values[:-1])) // 20)  # It can multiply them.
        return function(*values) if function else _UNKNOWN

    def _with(self, local: dict[str, str], text: str) -> str:
        hidden = {name: self.variables.get(name, [_UNKNOWN]) for name in local}
        self.variables |= {name: [value.replace("$", "$$")] for name, value in local.items()}
        expanded = self._expand(text)
        self.variables |= hidden
        return expanded


def _stem(pattern: str, word: str) -> str | None:
    """What `%` stands for if the word fits the pattern."""
    prefix, percent, suffix = pattern.partition("%")
    if not percent:
        return "" if word == pattern else None
    fits = word.startswith(prefix) and word[len(prefix) :].endswith(suffix)
    return word[len(prefix) : len(word) - len(suffix)] if fits else None


def _end_of_brackets(text: str, start: int) -> int:
    """Just past the bracket that closes the one at `start`. Make counts only those of its kind."""
    pair, depth = "()" if text[start] == "(" else "{}", 0
    for bracket in _BRACKETS.finditer(text, start):
        depth += (bracket[0] == pair[0]) - (bracket[0] == pair[1])
        if not depth:
            return bracket.end()
    return len(text) + 1


def _split(text: str, separator: str, most: int = -1) -> list[str]:
    """Split at the separators that are outside brackets."""
    parts: list[str] = []
    start = depth = 0
    for found in re.finditer(rf"[(){{}}{separator}]", text):
        depth += (found[0] in "({") - (found[0] in ")}")
        if found[0] == separator and depth <= 0 and len(parts) != most:
            parts.append(text[start : found.start()])
            start = found.end()
    return [*parts, text[start:]]
