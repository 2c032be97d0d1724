"""The calls that the user has allowed "always in this project".

They are kept in the agent folder, which a cloned repository cannot fill and the gate protects.
A call is stored as its digest and a redacted line, because a command may hold a secret.
"""

from ..errors import InputError
from .files import Places, locked, read_object, write_object

VERSION = 1


def calls(places: Places) -> dict[str, str]:
    """This project's: a line about each, by its digest."""
    return _projects(places).get(_name(places), {})


def add(places: Places, digest: str, line: str) -> None:
    with locked(places):
        _store(places, calls(places) | {digest: line})


def clear(places: Places) -> None:
    with locked(places):
        _store(places, {})


def _store(places: Places, approved: dict[str, str]) -> None:
    projects = _projects(places) | {_name(places): approved}
    projects = {name: each for name, each in projects.items() if each}
    write_object(places.approved, {"version": VERSION, "projects": projects})


def _projects(places: Places) -> dict[str, dict[str, str]]:
    match read_object(places.approved) or {"version": VERSION, "projects": {}}:
        case {"version": 1, "projects": dict(projects)}:
            if all(map(_holds_lines, projects.values())):
                return projects
    raise InputError(f"{places.approved} is not a version {VERSION} file of approvals. Delete it.")


def _holds_lines(project: object) -> bool:
    return isinstance(project, dict) and all(isinstance(line, str) for line in project.values())


def _name(places: Places) -> str:
    return str(places.cwd.resolve())
