"""`pi-jev --help`, as a newcomer reads it."""

import importlib
import pkgutil
import re

from typer.testing import CliRunner

from pi_jev_demo import cli


def help_of(*command):
    return CliRunner().invoke(cli.build(), [*command, "--help"], catch_exceptions=False).output


def test_every_module_with_commands_is_in_a_group():
    names = {found.name for found in pkgutil.iter_modules(cli.__path__)} - {"__main__"}
    modules = {name: importlib.import_module(f"{cli.__name__}.{name}") for name in names}
    listed = [name for group in cli.GROUPS.values() for name in group]
    assert sorted(listed) == sorted(name for name in names if hasattr(modules[name], "app"))


def test_commands_come_in_the_order_that_they_are_needed():
    marks = ["Get ready", " setup ", "Try a decision", " skill ", "Take it home", " install "]
    assert re.search(".*".join(marks), help_of(), re.DOTALL)


def test_a_flag_is_not_shown_as_taking_a_value():
    for text in (help_of(), help_of("gate"), help_of("install")):
        assert "Show this message" in text and "bool" not in text
