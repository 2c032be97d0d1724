import json

import httpx
import pytest
from typer.testing import CliRunner

from pi_jev_demo import config
from pi_jev_demo.cli import build
from pi_jev_demo.simulation.server import serve_judge


def run(*arguments):
    return CliRunner().invoke(build(), ["skill", *map(str, arguments)])


@pytest.mark.parametrize(
    ("task", "skill"),
    [("给设置页面增加键盘可操作的 Modal", "accessibility"), ("rename a variable", None)],
)
def test_json_has_the_skill_the_reason_and_the_label(task, skill):
    result = json.loads(run(task, "--json").stdout)
    assert (result["skill"], result["judge"]) == (skill, "simulated") and result["reason"]


def test_text_is_labelled_and_safe_for_a_terminal():
    shown = run("Write the README \x1b]0;title\x07").stdout
    assert "documentation" in shown and "simulated" in shown and "\x1b" not in shown


def test_the_settings_name_the_judge_and_the_bars():
    with serve_judge() as server:
        config.save({"baseUrl": server.url, "skills.minFit": 1})
        result = json.loads(run("Write the README", "--json").stdout)
    assert (result["skill"], result["judge"], len(server.requests)) == (None, "simulated", 1)


def test_a_users_own_skills_are_sent_only_on_request(tmp_path, monkeypatch):
    for name, text in {"pdf": "---\ndescription: Merge PDF files\n---", "bad": "Oops"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "SKILL.md").write_text(text, encoding="utf-8")
    with serve_judge() as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        monkeypatch.setenv("PI_JEV_JUDGE", "live")
        result = run("merge two PDFs", "--skills", tmp_path, "--json")
        assert json.loads(result.stdout)["skill"] == "pdf" and not server.requests
        assert "no description" in result.stderr and "--judge live" in result.stderr
        run("merge two PDFs", "--skills", tmp_path, "--judge", "live")
        assert len(server.requests) == 1


def test_a_failed_judge_exits_with_1(monkeypatch):
    with serve_judge(lambda _: httpx.Response(401)) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        result = run("Write the README", "--json")
    assert result.exit_code == 1 and "401" in json.loads(result.stdout)["reason"]
