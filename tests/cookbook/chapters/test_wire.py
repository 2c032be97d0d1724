"""Chapters 00 and 10 show the real wire, and chapter 10's file holds up outside the notebook."""

import json
import subprocess
import threading
from pathlib import Path

import pytest

from pi_jev_demo import Jev, bash, write
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.simulation.server import serve_judge

KEY = "made-up-key-0123456789"
CLIENT = ("borrowed = stand_ins()", "def launch(", "def prompt(", "def attempt(")


def saying(p, model="jev-1.14.0"):
    return {"model": model, "answers": {"safe": {"type": "noul", "noul": p}}}


def test_chapter_00_prints_the_request_that_the_client_sends(reader):
    with serve_judge() as server, Jev("live", endpoint=Endpoint(server.url)) as jev:
        names = reader("00", jev).run("SAFE = Noul", "POST /v1/systemone")
    assert server.requests == [names["request"]]


def test_a_key_reaches_the_judge_from_both_languages_and_no_output(
    reader, pi_command, monkeypatch, capsys
):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    with serve_judge(lambda _: saying(1) | {"echo": KEY}) as server:
        chapter = reader("10", Jev("live", endpoint=Endpoint(server.url)))
        chapter.run(*CLIENT, 'questions = {"safe"', "httpx.post(", "GATE = ")
        chapter.run("def me(", commands=["env"], my_answer=False)
    assert [headers["authorization"] for headers in server.headers] == [f"Bearer {KEY}"] * 2
    assert server.requests[0]["questions"] == server.requests[1]["questions"]
    shown = capsys.readouterr().out
    assert "JEV_MODEL=jev-latest" in shown and KEY not in shown


def test_the_simulated_judge_sends_no_key_anywhere(reader, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    names = reader("10", Jev("simulated")).run(CLIENT[0])
    assert (names["url"], names["key"]) == (names["borrowed"].judge_url, "")


@pytest.fixture
def plain_pi(reader, pi_command):
    """Run `pi -e jev-gate.ts -p`, and give the files that the calls made and Pi's output."""
    chapter = reader("10", Jev("simulated"))
    chapter.run(CLIENT[0], "GATE = ", edit=("10_000", "1_500"))
    borrowed = chapter.run("kept = Path(", save_as="jev-gate.ts")["borrowed"]

    def run(*calls, **variables):
        borrowed.script(*calls)
        command = [*borrowed.pi, "-e", Path("jev-gate.ts").absolute(), "-p", "Go"]
        environ = borrowed.environ | variables
        done = subprocess.run(command, env=environ, input=b"", capture_output=True, check=True)
        return {path.name for path in Path().iterdir()} - {"jev-gate.ts"}, done.stdout.decode()

    return run


def test_the_saved_file_runs_a_call_only_on_a_real_and_confident_answer(plain_pi):
    replies = {
        "sure": saying(0.8),
        "unsure": saying(0.79),
        "unsafe": saying(0),
        "simulated": saying(0.99, "offline-simulation"),
        "beyond-one": saying(7),
        "true": saying(True),
        "slow": saying(0.99),
    }
    over = threading.Event()

    def answer(request):
        name = request["state"]["input"]["path"]
        over.wait(30 if name == "slow" else 0)
        return replies[name]

    with serve_judge(answer) as server:
        calls = [write(name, "the file's text") for name in replies]
        made, said = plain_pi(*calls, JEV_URL=server.url, TYPESAFE_API_KEY=KEY)
        over.set()
    assert made == {"sure"} and "the judge did not answer" in said
    assert len(server.requests) == len(replies)
    assert "the file's text" not in json.dumps(server.requests)
    assert not any("authorization" in headers for headers in server.headers)


def test_a_key_that_fetch_refuses_is_not_quoted_to_the_model(plain_pi):
    with serve_judge(lambda _: saying(1)) as server:
        made, said = plain_pi(bash("touch ran"), JEV_URL=server.url, JEV_KEY=f"{KEY}\nmore")
    assert not made and "Blocked" in said and KEY not in said


def test_the_client_shows_why_a_broken_extension_stops_pi(reader, pi_command):
    chapter = reader("10", Jev("simulated"))
    chapter.run(*CLIENT, "GATE = ", edit=("export default function (", "export default function "))
    with pytest.raises(RuntimeError, match=r"(?s)Pi exited: .*jev-gate\.ts"):
        chapter.run("def me(", commands=["ls"])


def test_another_file_of_the_same_name_is_kept(reader, capsys):
    Path("jev-gate.ts").write_text("mine")
    reader("10", Jev("simulated")).run(CLIENT[0], "GATE = ", "save_as = ", "kept = Path(")
    assert Path("jev-gate.ts").read_text() == "mine"
    assert "Not saved" in capsys.readouterr().out
