"""Skills on disk, found and read by Pi's rules."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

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


def injection(skill: Skill) -> str:
    """The text to give the model, in the form that Pi gives to /skill:name."""
    return (
        f'<skill name="{escape(skill.name)}" location="{escape(str(skill.path))}">\n'
        f"References are relative to {skill.path.parent}.\n\n{skill.body}\n</skill>"
    )


def load_skills(folder: str | os.PathLike[str]) -> tuple[tuple[Skill, ...], tuple[str, ...]]:
    """The skills under `folder`, and a warning for each file that had to be left out."""
    root = Path(folder).expanduser().absolute()
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder. Give one that holds NAME/SKILL.md files.")
    skills: dict[str, Skill] = {}
    warnings: list[str] = []
    for path in _skill_files(root, set(), warnings):
        try:
            skill = _read(path)
        except InputError as error:
            if path.name == "SKILL.md":  # other Markdown need not be a skill
                warnings.append(str(error))
            continue
        first = skills.setdefault(skill.name, skill)
        if first is not skill:
            warnings.append(f"{path}: {first.path} has the name {skill.name!r} too. Rename one.")
    return tuple(skills.values()), tuple(warnings)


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
            continue
        if entry.is_dir():
            yield from _skill_files(entry, seen, warnings, depth + 1)
        elif depth == 0 and entry.suffix == ".md" and entry.is_file():
            yield entry
        elif entry.name.lower() == "skill.md":
            warnings.append(f"{entry}: Pi reads only the name SKILL.md. Rename the file.")


def _read(path: Path) -> Skill:
    import yaml  # everyday Pi hands over its skills already parsed, and should not wait for this

    header = _split(path)[0]
    try:
        fields = yaml.load(header, yaml.BaseLoader)  # every value is text, and no tag is obeyed
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: the header is not valid YAML. "
            "Put quotes around a value that holds a colon."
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
