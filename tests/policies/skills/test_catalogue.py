import re

import pytest

from pi_jev_demo.errors import InputError
from pi_jev_demo.policies.skills import BUNDLED, injection, load_skills

GOOD = (
    "---\nname: pdf\ndescription: >\n  Read 表格\n  in PDFs\n---\n\nUse pdftotext.\n\n---\nEnd.\n"
)


def save(folder, place, content):
    path = folder / place
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def test_a_dozen_skills_are_bundled():
    skills, warnings = load_skills(BUNDLED)
    assert len(skills) == 12 and not warnings
    assert [skill.name for skill in skills if skill.disable_model_invocation] == ["release"]


@pytest.mark.parametrize(
    "text", [GOOD, "\ufeff" + GOOD.replace("\n", "\r\n")], ids=["clean", "notepad"]
)
def test_a_skill_reads_the_same_however_it_was_saved(text, tmp_path):
    save(tmp_path, "deep/folder/SKILL.md", text)
    (skill,), warnings = load_skills(tmp_path)
    assert (skill.name, skill.description, warnings) == ("pdf", "Read 表格 in PDFs", ())
    assert injection(skill).endswith("\n\nUse pdftotext.\n\n---\nEnd.\n</skill>")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("# No header", "no description"),
        ("---\ndescription: never closed", "another --- ends it"),
        ("\n" + GOOD, "blank line"),
        ("---\ndescription: [a, list]\n---", "no description"),
        ("---\nname: x\ndescription: Use when: always\n---", "line 3.*quotes"),
        ("---\ndescription: " + "[" * 1000 + "\n---", "not valid YAML"),
        (GOOD.encode("utf-16"), "UTF-8"),
        (GOOD + "x" * 2**18, "262,144 characters"),
        (GOOD, "has the name 'pdf' too"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_skill_is_a_warning_and_the_rest_load(content, words, tmp_path):
    save(tmp_path, "good/SKILL.md", GOOD)
    save(tmp_path, "worse/SKILL.md", content)
    (skill,), (warning,) = load_skills(tmp_path)
    assert skill.path.parent.name == "good" and "worse" in warning
    assert re.search(words, warning)


def test_a_misspelt_file_name_is_a_warning(tmp_path):
    save(tmp_path, "pdf/skill.md", GOOD)
    skills, (warning,) = load_skills(tmp_path)
    assert not skills and "SKILL.md" in warning


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        load_skills(tmp_path / "nope")


def test_skills_in_a_hidden_folder_are_a_note_and_load_when_it_is_named(tmp_path):
    save(tmp_path, ".claude/skills/pdf/SKILL.md", GOOD)
    save(tmp_path, ".git/config", "")
    skills, (note,) = load_skills(tmp_path)
    assert not skills and ".claude: Pi skips a hidden folder" in note
    assert [skill.name for skill in load_skills(tmp_path / ".claude")[0]] == ["pdf"]


def test_of_two_folders_the_first_keeps_a_name_and_a_repeat_is_no_clash(tmp_path):
    save(tmp_path, "git/SKILL.md", "---\ndescription: Mine\n---")
    skills, (warning,) = load_skills([tmp_path, BUNDLED, BUNDLED / "testing"])
    assert (len(skills), skills[0].description) == (12, "Mine") and "'git' too" in warning
