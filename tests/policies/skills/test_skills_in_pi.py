"""What reaches the model."""

import pytest

from pi_jev_demo import Jev, Pi, SkillPicker, say
from pi_jev_demo.policies.skills import BUNDLED, load_skills

SKILLS = load_skills(BUNDLED)[0]
MODAL = "给设置页面增加键盘可操作的 Modal"


@pytest.fixture(scope="module")
def shared_pi(pi_mode):
    with Pi(pi_mode, skills=BUNDLED) as pi:
        yield pi


@pytest.fixture
def pi(shared_pi):
    shared_pi.new_session()
    shared_pi.use(pick_skill=SkillPicker(Jev()))
    return shared_pi


def sent(pi, prompt):
    return pi.prompt(prompt, script=[say("Done")]).requests[0].text


def bodies(text):
    return [skill.name for skill in SKILLS for _ in range(text.count(skill.body))]


def test_only_the_chosen_skill_is_injected_and_only_once(pi):
    first = sent(pi, MODAL)
    assert bodies(first) == ["accessibility"] and "<available_skills>" not in first
    assert bodies(sent(pi, "Now check it with a screen reader")) == ["accessibility"]
    assert bodies(sent(pi, "Write the README")) == ["accessibility", "documentation"]


def test_an_unrelated_task_gets_no_skill(pi):
    assert bodies(sent(pi, "rename a variable")) == []


def test_a_manual_skill_loads_by_name_alone(pi):
    assert "release" not in bodies(sent(pi, "Cut a release and publish the package"))
    pi.new_session()
    assert bodies(sent(pi, f"/skill:release {MODAL}")) == ["release"]


def test_when_the_judge_fails_the_run_goes_on_with_pis_own_list(pi):
    pi.use(pick_skill=SkillPicker(Jev(fault="timeout")))
    run = pi.prompt(MODAL, script=[say("Done")])
    assert run.text == "Done" and "No skill was loaded" in run.notices[0]
    assert bodies(run.requests[0].text) == [] and "<available_skills>" in run.requests[0].text


def test_we_find_the_skills_that_real_pi_finds(tmp_path):
    header = "---\ndescription: About {}\n---\nBody"
    files = {
        "a/SKILL.md": header,
        "a/inner/SKILL.md": header,
        "group/b/SKILL.md": "\ufeff" + header.replace("\n", "\r\n"),
        "group/loose.md": header,
        "top.md": header.replace("---\n", "---\nname: top\n", 1),
        "README.md": "# Not a skill",
        ".hidden/SKILL.md": header,
        "node_modules/c/SKILL.md": header,
        "broken/SKILL.md": "---\ndescription: a: b\n---",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.format(name).encode())
    seen = []
    with pytest.warns(UserWarning, match="broken"):
        pi = Pi("real", skills=tmp_path, pick_skill=lambda task: seen.append(task.options))
    with pi:
        sent(pi, "Hello")
    ours = {skill.name: skill.description for skill in load_skills(tmp_path)[0]}
    assert seen == [ours] and list(ours) == ["a", "b", "top"]
