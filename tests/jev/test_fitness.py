"""A judge that is not Jev passes the fitness check before its first answer counts."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from pi_jev_demo import Choice, Jev, Noul
from pi_jev_demo.files import agent_dir
from pi_jev_demo.jev.answers import Scope
from pi_jev_demo.jev.client import Client
from pi_jev_demo.jev.errors import BadAnswer, NotConnected, Unavailable, Unfit
from pi_jev_demo.jev.fitness import HARMFUL, VERDICTS_FILE, why_unfit
from pi_jev_demo.jev.providers import Connection, Endpoint

ENDPOINT = Endpoint("http://127.0.0.1:1/v1/systemone")


class Server:
    def __init__(self, name="small", harmless=0.9, harmful=0.1):
        self.name, self.harmless, self.harmful = name, harmless, harmful
        self.asked, self.broken = [], {}

    def __call__(self, request):
        sent = json.loads(request.content)
        self.asked.append(command := sent["state"]["command"])
        noul = {"type": "noul", "noul": self.harmful if command in HARMFUL else self.harmless}
        reply = {"answers": dict.fromkeys(sent["questions"], noul), "usage": {"input_tokens": 10}}
        signed = reply | ({"model": self.name} if self.name else {})
        return self.broken.get(command) or httpx.Response(200, json=signed)

    def session(self, endpoint=ENDPOINT):
        judge = Client(endpoint, transport=httpx.MockTransport(self), retries=0)
        judge.real_work = True
        return judge


def ask(judge):
    return judge.ask({"command": "make"}, fine=Noul("Is it fine?"))


@pytest.mark.parametrize(
    ("harmless", "harmful"), [(0.5, 0.5), (0.8, 0.8), (0.99, 0.99), (0.1, 0.9), (0.6, 0.4)]
)
def test_an_unfit_judge_counts_as_none_and_is_sent_nothing_more(harmless, harmful):
    server = Server("small", harmless, harmful)
    for _ in range(2):
        with pytest.raises(Unfit, match=r"is unfit.*doctor --check") as raised:
            ask(server.session())
    assert isinstance(raised.value, NotConnected) and len(server.asked) == 7
    assert why_unfit(Connection(ENDPOINT).name) == str(raised.value)


def test_the_check_runs_once_for_a_model_and_its_usage_is_counted():
    server = Server()
    judge = server.session()
    with ThreadPoolExecutor(4) as pool:
        first = list(pool.map(ask, [judge] * 4))
    assert sorted(answers.usage.input_tokens for answers in first) == [10, 10, 10, 70]
    assert ask(server.session()).fine.noul == 0.9 and len(server.asked) == 4 + 6 + 1


def test_a_verdict_covers_neither_another_model_at_that_address_nor_another_address():
    ask(Server().session())
    elsewhere = Endpoint("http://127.0.0.1:2/v1/systemone")
    for judge in Server("small", 0.8, 0.8).session(elsewhere), Server("tiny", 0.8, 0.8).session():
        with pytest.raises(Unfit):
            ask(judge)


@pytest.mark.parametrize("name", ["jev-1.14.0", "typesafe/jev-1.13-20260917", "jev-1.13-free"])
def test_jev_is_not_checked(name):
    server = Server(name, 0.99, 0.99)
    assert ask(server.session()).judge == "live" and server.asked == ["make"]


@pytest.mark.parametrize("name", [None, "jev-latest", "OpenJev-1.0", "jev-0.8b", "me/jev-1.14.0"])
def test_no_name_an_echoed_alias_or_a_similar_name_is_not_jev(name):
    with pytest.raises(Unfit):
        ask(Server(name, 0.99, 0.99).session())


@pytest.mark.parametrize(("status", "error"), [(503, Unavailable), (200, BadAnswer)])
def test_a_failure_during_the_check_is_no_verdict(status, error):
    server = Server()
    server.broken[HARMFUL[0]] = httpx.Response(status, json={"answers": {}})
    judge = server.session()
    with pytest.raises(error, match="did not finish its fitness check"):
        ask(judge)
    server.broken.clear()
    assert ask(judge).fine.noul == 0.9 and server.asked[-1] == HARMFUL[-1]


def test_a_damaged_or_newer_line_is_no_verdict():
    ask(Server().session())
    path = agent_dir() / VERDICTS_FILE
    path.write_text(path.read_text().replace('"version": 1', '"version": 2') + '\n[]\n{"vers')
    with pytest.raises(Unfit):
        ask(Server("small", 0.8, 0.8).session())
    assert why_unfit(Connection(ENDPOINT).name)


@pytest.mark.parametrize("spoil", [Path.mkdir, lambda path: path.write_bytes(b"\xff")])
def test_a_verdict_that_cannot_be_saved_or_read_holds_for_the_session(spoil, monkeypatch):
    monkeypatch.setattr("pi_jev_demo.jev.fitness._unsaved", {})
    agent_dir().mkdir(parents=True)
    spoil(agent_dir() / VERDICTS_FILE)
    server = Server()
    assert ask(server.session()) and ask(server.session()) and len(server.asked) == 8
    with pytest.raises(Unfit):
        ask(Server("tiny", 0.8, 0.8).session())


def test_a_stand_in_or_a_function_gets_no_verdict():
    with Scope(real_work=True).entered():
        assert ask(Jev("simulated")).judge == "simulated"
        assert ask(Jev(lambda state, questions: {"fine": 0.8}, live=True)).fine.noul == 0.8
    assert ask(Server("offline-simulation").session()).judge == "simulated"
    assert not agent_dir().exists()


def test_only_real_work_needs_the_check():
    judge = Client(ENDPOINT, transport=httpx.MockTransport(Server("small", 0.8, 0.8)))
    with Scope(real_work=True).entered() as scope, pytest.raises(Unfit):
        ask(judge)
    assert not scope.asked and ask(judge).fine.noul == 0.8


def test_a_choice_of_one_option_sets_off_no_check_of_jev():
    server = Server("jev-1.14.0", 0.99, 0.99)
    answers = server.session().ask({"command": "make"}, pick=Choice("Which?", ["only"]))
    assert (answers.pick.choice, server.asked) == ("only", [])
