import re
from pathlib import Path

import pytest

from pi_jev_demo import Jev, SkillPicker, SkillSettings
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev.client import Client
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.policies.skills import BUNDLED, Skill, Task, injection, load_skills
from pi_jev_demo.simulation.server import serve_judge

SKILLS = load_skills(BUNDLED)[0]
MODAL = "给设置页面增加键盘可操作的 Modal"


def pick(prompt, skills=SKILLS, **jev):
    return SkillPicker(Jev(**jev))(Task(prompt, skills))


def filler(count, description="Operate the warehouse robot in aisle {}."):
    return [Skill(f"aisle-{n}", description.format(n), Path("SKILL.md")) for n in range(count)]


@pytest.mark.parametrize(
    ("prompt", "skill"),
    [
        (MODAL, "accessibility"),
        ("add a modal to the settings page", "ui_implementation"),
        ("把首页改成两栏布局", "ui_implementation"),
        ("add alt text to the product images", "accessibility"),
        ("为 API 写文档", "documentation"),
        ("write tests for the API endpoints", "testing"),
        ("程序一启动就报错", "debugging"),
        ("Is this form open to SQL injection?", "security"),
        ("这个接口太慢了", "performance"),
        ("add an index on orders.created_at", "database"),
        ("add an endpoint that lists invoices", "api-design"),
        ("squash my last three commits", "git"),
        ("让网站支持多语言", "localization"),
        ("rename a variable", None),
        ("重命名一个变量", None),
        ("book a table for two", None),
        ("今天晚饭吃什么", None),
    ],
)
def test_a_task_gets_its_skill_or_none_in_one_request(prompt, skill):
    decision = pick(prompt)
    assert (decision.skill, decision.judge, len(decision.asked)) == (skill, "simulated", 1)


@pytest.mark.parametrize(
    ("fit", "chance", "skill"), [(0.5, 0.35, "aisle-0"), (0.49, 1, None), (1, 0.34, None)]
)
def test_both_the_fit_and_the_choice_must_reach_their_bars(fit, chance, skill):
    rest = (1 - chance) / 2
    chances = {"aisle-0": chance, "aisle-1": rest, "aisle-2": rest}
    choice = {"type": "choice", "choice": "aisle-0", "confidence": 1, "probabilities": chances}
    reply = {"answers": {"skill": choice, "fits": {"type": "noul", "noul": fit}}}
    with serve_judge(lambda _: reply) as server:
        assert SkillPicker(Client(Endpoint(server.url)))(Task("go", filler(3))).skill == skill


def test_a_manual_skill_is_never_offered_but_can_be_named():
    assert "release" not in pick("Cut a release").asked[0].state["available_skills"]
    named = pick("/skill:release 2.0")
    assert (named.skill, named.judge, named.asked) == ("release", None, ())


@pytest.mark.parametrize(
    ("prompt", "skills", "words"),
    [
        (" \n", SKILLS, "blank"),
        (MODAL, [], "no skills"),
        ("/skill:nope keyboard", SKILLS, "no such skill"),
        (MODAL, filler(2001), "limit is 2,000"),
    ],
)
def test_the_judge_is_not_asked_in_vain(prompt, skills, words):
    decision = pick(prompt, skills)
    assert (decision.skill, decision.judge) == (None, None) and words in decision.reason


@pytest.mark.parametrize("fault", ["timeout", "error", "malformed", "partial"])
@pytest.mark.parametrize("extra", [0, 300])
def test_a_failing_judge_loads_nothing_and_says_so(fault, extra):
    decision = pick(MODAL, [*SKILLS, *filler(extra)], fault=fault)
    assert decision.skill is None and "No skill was loaded" in decision.notice


@pytest.mark.parametrize(
    ("prompt", "skill"), [("Make the report faster", "performance"), ("hi", None)]
)
def test_three_hundred_skills_are_shortlisted(prompt, skill):
    skills = [*SKILLS, *filler(289)]
    decision = pick(prompt, skills)
    *groups, final = decision.asked
    offered = [name for group in groups for q in group.questions.values() for name in q.options]
    assert sorted(offered) == list(Task(prompt, skills).options) and len(offered) == 300
    assert decision.skill == skill and len(final.skill.probabilities) == 10


def test_the_longest_descriptions_and_task_still_fit():
    decision = pick(MODAL + "啊" * 50_000, [*SKILLS, *filler(300, "{} " + "仓" * 2000)])
    assert decision.notice is None and "accessibility" in decision.asked[-1].skill.probabilities


def test_the_state_is_redacted_and_holds_no_path():
    sent = str(pick("Debug this: API_KEY=sk-abcdefghijklmnopqrstuvwx").asked[0].state)
    assert "abcdefghijkl" not in sent and "SKILL.md" not in sent


@pytest.mark.parametrize(
    "bad", [{"min_fit": 1.5}, {"min_probability": "0.5"}, {"shortlist": 2.0}, {"shortlist": True}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        SkillSettings(**bad)


def test_in_a_tie_no_skill_stands_out():
    twins = [Skill(name, "Write the README", Path("SKILL.md")) for name in ("one", "two")]
    decision = pick("Write the README", twins)
    assert decision.skill is None and "no skill stands out (2 are tied" in decision.reason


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
