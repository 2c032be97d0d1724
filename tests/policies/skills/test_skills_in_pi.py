"""What reaches the model."""

import re

import pytest

from pi_jev_demo import CompactionSettings, Compactor, Jev, Pi, SkillPicker, read, say
from pi_jev_demo.policies.skills import BUNDLED, load_skills

SKILLS = load_skills(BUNDLED)[0]
MODAL = "给设置页面增加键盘可操作的 Modal"


@pytest.fixture(scope="module")
def pi_with_skills(pi_mode):
    with Pi(pi_mode, skills=BUNDLED) as pi:
        yield pi


@pytest.fixture
def pi(pi_with_skills):
    pi_with_skills.new_session()
    pi_with_skills.use(pick_skill=SkillPicker(Jev()))
    return pi_with_skills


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
        "tab/SKILL.md": "---\ndescription:\tAbout tabs\t\n---",
        "README.md": "# Not a skill",
        ".hidden/SKILL.md": header,
        "node_modules/c/SKILL.md": header,
        "broken/SKILL.md": "---\ndescription: a: b\n---",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.format(name).encode())
    seen = []
    with pytest.warns(UserWarning, match="broken|hidden"):
        pi = Pi("real", skills=tmp_path, pick_skill=lambda task: seen.append(task.options))
    with pi:
        sent(pi, "Hello")
    ours = {skill.name: skill.description for skill in load_skills(tmp_path)[0]}
    assert seen == [ours] and list(ours) == ["a", "b", "tab", "top"]


def compactor(strategy="budget"):
    policy = Compactor(Jev("simulated"), CompactionSettings(strategy=strategy))
    return policy.draft  # however little it saves


@pytest.mark.parametrize("strategy", ["budget", "threshold"])
@pytest.mark.parametrize("first", [MODAL, f"/skill:accessibility {MODAL}"])
def test_there_is_one_copy_of_a_skill_across_compactions(pi, strategy, first):
    pi.use(compact=compactor(strategy))
    for prompt in (first, MODAL, MODAL, MODAL):
        assert bodies(sent(pi, prompt)) == ["accessibility"]
        assert pi.compact().by == "hook"


def test_a_skill_that_a_summary_cut_short_is_loaded_again(pi):
    pi.use(compact=lambda span: "\n".join(item.text[:200] for item in span.items))
    sent(pi, MODAL)
    sent(pi, "rename a variable")
    assert '<skill name="accessibility"' in pi.compact().summary
    assert bodies(sent(pi, MODAL)) == ["accessibility"]


@pytest.fixture(scope="module")
def bakery(pi_mode, tmp_path_factory):
    """A Pi that was given `Skill`s, a folder of skills, one skill's folder and an empty one."""
    root = tmp_path_factory.mktemp("skills")
    for name, body in {
        "cake": "Bake the cake, then use the Icing skill.",
        "mine/icing": "最后使用sprinkles技能。",
        "mine/sprinkles": "Scatter them over the icing.",
        "mine/bak": "Named only inside other words.",
    }.items():
        (root / name).mkdir(parents=True)
        (root / name / "SKILL.md").write_bytes(f"---\ndescription: x\n---\n{body}".encode())
    (root / "empty").mkdir()
    with pytest.warns(UserWarning, match="empty: no skills here"):
        pi = Pi(pi_mode, skills=[SKILLS[:2], str(root / "mine"), root / "cake", root / "empty"])
    with pi:
        yield pi


def test_folders_and_single_skills_can_be_mixed(bakery):
    seen = []
    bakery.reset(pick_skill=lambda task: seen.extend(task.options) or "sprinkles")
    assert "Scatter them" in sent(bakery, "Finish the cake")
    assert seen == ["accessibility", "api-design", "bak", "cake", "icing", "sprinkles"]


@pytest.mark.parametrize("prompt", ["Bake", "/skill:cake Bake"])
def test_the_model_can_read_a_skill_that_the_chosen_one_names(bakery, prompt):
    def follow(name):
        return lambda request: read(re.search(rf"- {name}: (.+)", request.text)[1])

    bakery.reset(pick_skill=lambda task: "cake")
    run = bakery.prompt(prompt, script=[follow("icing"), follow("sprinkles"), say("Done")])
    assert "Scatter them" in run.calls[1].output
    assert re.findall(r"- (\w+): .*SKILL.md", run.requests[0].text) == ["icing", "sprinkles"]
