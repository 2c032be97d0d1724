"""docs/api.md says what the docstrings say."""

import ast

import pi_jev_demo
from cookbook.site import api


def test_the_page_is_up_to_date():
    assert api.PAGE.read_text("utf-8") == api.page(), "Run `python -m cookbook.site.api`."


def test_every_public_name_is_on_the_page_with_a_docstring():
    names, page = api.public_names(), api.page()
    assert {"Jev", "Pi", "bash"} <= set(names)
    assert [name for name in names if f" `{name}`\n" not in page] == []
    definitions = [api._definition(getattr(pi_jev_demo, name)) for name in names]
    assert [node.name for node in definitions if not ast.get_docstring(node)] == []


def test_a_docstring_becomes_markdown_and_its_text_stays_text():
    docstring = """Reads <agent>/*.json and `<b>`.

        read("a")

    Args:
        path: Where it
            is.

    Returns:
        Text: all of it.
    """
    assert api._markdown(docstring).split("\n\n") == [
        r"Reads \<agent>/\*.json and `<b>`.",
        '```\nread("a")\n```',
        "**Args**",
        "- `path`: Where it is.",
        "**Returns:** Text: all of it.",
    ]
