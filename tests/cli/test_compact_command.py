import json
import re
import shutil

import pytest
from typer.testing import CliRunner

from cookbook import SAMPLES
from pi_jev_demo.cli import build
from pi_jev_demo.errors import InputError
from pi_jev_demo.simulation.server import serve_judge, under_name


def run(*arguments):
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def session(tmp_path):
    return shutil.copyfile(SAMPLES / "session.jsonl", tmp_path / "我的 session.jsonl")


def write(path, *prompts):
    entries = [{"type": "message", "message": {"role": "user", "content": p}} for p in prompts]
    path.write_text("\n".join(map(json.dumps, [{"type": "session"}, *entries])), encoding="utf-8")
    return path


@pytest.mark.parametrize("strategy", ["budget", "threshold"])
def test_the_preview_covers_the_whole_branch_and_leaves_the_file_alone(session, strategy):
    session.write_bytes(before := session.read_bytes() + b'{"type":"mess')
    result = run("compact", session, "--strategy", strategy, "--json")
    preview = json.loads(result.stdout)
    assert (preview["judge"], preview["details"]["strategy"]) == ("simulated", strategy)
    assert "I have just inherited this project" in preview["summary"]
    assert preview["summary"].endswith("You're welcome.")
    assert "line 119" in result.stderr
    assert session.read_bytes() == before


def test_an_id_from_the_preview_can_be_recalled(session):
    shown = run("compact", session, "--window", 8000).stdout
    assert "no judge asked" in shown
    span = re.search(r"with id (\S+)\]", shown)[1]
    assert "stock_written_off" not in shown
    assert "stock_written_off" in run("recall", session, span).stdout
    assert "1 found" in run("recall", session, "--query", "stock_written_off").stdout


def test_a_summary_that_pi_would_not_get_is_still_shown_and_stays_text(tmp_path):
    shown = run("compact", write(tmp_path / "s.jsonl", "\x1b[2J[red]hi \ud83d")).stdout
    assert "[red]hi" in shown
    assert "\x1b" not in shown
    assert "Pi would write its own summary" in shown


def test_a_session_without_messages_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no messages"):
        run("compact", write(tmp_path / "s.jsonl"))


def test_the_file_is_sent_only_when_live_is_asked_for(session, monkeypatch):
    with serve_judge(under_name("jev-test")) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        run("compact", session)
        assert server.requests == []
        preview = json.loads(run("compact", session, "--judge", "live", "--json").stdout)
        assert (len(server.requests), preview["judge"]) == (1, "live")


def test_the_comparison_has_counts_and_disowns_a_simulated_judge(session, tmp_path):
    shown = run("compact", session, "--compare", "--plot", tmp_path / "c.svg").stdout
    for text in (shown, (tmp_path / "c.svg").read_text(encoding="utf-8")):
        assert "says nothing about Jev" in text
        names = ("budget", "threshold", "drop all", "recency", "random", "heads only")
        assert all(name in text for name in names)
    assert "of 48 in 5 windows" in shown
    assert "0 (0-4)" in shown  # Wilson's upper end for 0 of 48 is 7.4%, and the table counts facts


def test_the_plot_cannot_overwrite_the_session(tmp_path):
    session = write(tmp_path / "s.svg", "hi")
    assert run("compact", session, "--compare", "--plot", session).exit_code == 2
