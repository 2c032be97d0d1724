"""Skills on disk, found and read by Pi's rules."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TypeAlias

from ...errors import InputError

BUNDLED = Path(__file__).parents[2] / "skills"
MAX_FILE_BYTES = 256 * 1024
MAX_DEPTH = 32


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path
    disable_model_invocation: bool = False
    """Only the user may ask for it, with /skill:name."""

    @property
    def body(self) -> str:
        """The instructions under the header, as they are on disk now. May raise `InputError`."""
        return _split(self.path)[1]


Sources: TypeAlias = "str | os.PathLike[str] | Skill | Iterable[Sources]"
"""A folder of skills, one skill, or a list that mixes those."""


def injection(skill: Skill) -> str:
    """The text to give the model, in the form that Pi gives to /skill:name."""
    return (
        f'<skill name="{escape(skill.name)}" location="{escape(str(skill.path))}">\n'
        f"References are relative to {skill.path.parent}.\n\n{skill.body}\n</skill>"
    )


def source_paths(sources: Sources) -> list[Path]:
    """Each folder or skill file that `sources` names, once."""
    if isinstance(sources, Skill):
        return [sources.path]
    if isinstance(sources, str | os.PathLike):
        path = Path(sources).expanduser().absolute()
        if path.is_dir() or (path.suffix == ".md" and path.is_file()):
            return [path]
    elif isinstance(sources, Iterable):
        return list(dict.fromkeys(path for source in sources for path in source_paths(source)))
    raise InputError(f"{sources} is not a folder. Give one that holds NAME/SKILL.md files.")


def load_skills(folder: Sources) -> tuple[tuple[Skill, ...], tuple[str, ...]]:
    """The skills under one folder or several, and a warning for whatever was left out.

    Of two skills with one name the first stays, as in Pi.
    """
    skills: dict[str, Skill] = {}
    warnings: list[str] = []
    for root in source_paths(folder):
        found = list(_skills_under(root, warnings))
        if not found and not any(str(root) in warning for warning in warnings):
            warnings.append(f"{root}: no skills here. Save each one as NAME/SKILL.md.")
        for skill in found:
            first = skills.setdefault(skill.name, skill)
            if first != skill:
                warnings.append(
                    f"{skill.path}: {first.path} has the name {skill.name!r} too. Rename one."
                )
    return tuple(skills.values()), tuple(warnings)


def _skills_under(root: Path, warnings: list[str]) -> Iterator[Skill]:
    for path in _skill_files(root, set(), warnings) if root.is_dir() else [root]:
        try:
            yield _read(path)
        except InputError as error:
            if path.name == "SKILL.md":  # other Markdown need not be a skill
                warnings.append(str(error))


def _skill_files(
    folder: Path, seen: set[Path], warnings: list[str], depth: int = 0
) -> Iterator[Path]:
    """A folder with a SKILL.md is one skill. Loose Markdown files count only at the top."""
    if folder.resolve() in seen or depth > MAX_DEPTH:
        return
    seen.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        warnings.append(f"{folder}: {error.strerror}.")
        return
    if any(entry.name == "SKILL.md" and entry.is_file() for entry in entries):
        yield folder / "SKILL.md"
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "node_modules":
            if entry.name.startswith(".") and _holds_skills(entry):
                warnings.append(f"{entry}: Pi skips a hidden folder. Give this one by name.")
            continue
        if entry.is_dir():
            yield from _skill_files(entry, seen, warnings, depth + 1)
        elif depth == 0 and entry.suffix == ".md" and entry.is_file():
            yield entry
        elif entry.name.lower() == "skill.md":
            warnings.append(f"{entry}: Pi reads only the name SKILL.md. Rename the file.")


def _holds_skills(folder: Path) -> bool:
    """A shallow look, which finds `.claude/skills/NAME` without walking all of `.venv`."""
    return any(any(folder.glob("*/" * depth + "SKILL.md")) for depth in range(3))


def _read(path: Path) -> Skill:
    import yaml  # everyday Pi hands over its skills already parsed, and should not wait for this

    # YAML, and so Pi, allows a tab anywhere but in indentation. PyYAML does not.
    header = re.sub(r"(?<=\S) *\t[ \t]*", " ", _split(path)[0])
    try:
        fields = yaml.load(header, yaml.BaseLoader)  # every value is text, and no tag is obeyed
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: the header is not valid YAML. "
            "Put quotes around a value that holds a colon, and indent with spaces."
        ) from None
    match fields:
        case {"description": str(description)} if description.strip():
            name = fields.get("name")
            return Skill(
                name if name and isinstance(name, str) else path.parent.name,
                description.strip(),
                path,
                fields.get("disable-model-invocation") in ("true", "True", "TRUE"),
            )
    raise InputError(
        f"{path}: no description. Begin the file with three lines: ---, description: TEXT, ---."
    )


def _split(path: Path) -> tuple[str, str]:
    """The YAML header, which is empty if there is none, and the body."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{path}: over {MAX_FILE_BYTES // 1024} KiB. Move detail to other files."
            )
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    header, closed, body = text[3:].partition("\n---")
    return (header, body.strip()) if text.startswith("---") and closed else ("", text.strip())
