"""Which judge the settings name, and which key goes where."""

import json

import pytest

from pi_jev_demo import Jev
from pi_jev_demo.config import Places, connect, load, save
from pi_jev_demo.config.connection import store_key
from pi_jev_demo.jev.errors import NotConnected

LOCAL = "http://127.0.0.1:11434/v1/systemone"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")


def test_the_judge_model_beats_a_key_and_is_never_an_untrusted_projects(tmp_path, monkeypatch):
    places = Places(tmp_path)
    monkeypatch.setenv("TYPESAFE_API_KEY", "key")
    write(tmp_path / ".pi/jev.json", {"judgeModel": "theirs/model"})
    assert connect(load(places)).model is None
    save({"judgeModel": "mine/model"})
    assert connect(load(places)).model == "mine/model"
    monkeypatch.setenv("JEVC_JUDGE_MODEL", "no-provider")
    with pytest.raises(NotConnected, match="provider/id"):
        connect(load(places))


@pytest.mark.parametrize("provider", ["typesafe", "openrouter"])
def test_a_relays_key_goes_to_the_relay_alone(provider):
    relay = {"baseUrl": "https://relay.invalid/v1/", "apiKey": "$RELAY_KEY"}
    write(Places().agent / "models.json", {"providers": {provider: relay}})
    login = {provider: "relay-key"}.get
    save({"provider": provider})
    found = connect(load(), login)
    assert (found.endpoint.url, found.key) == ("https://relay.invalid/v1/systemone", "relay-key")
    save({"baseUrl": "https://other.invalid/v1/systemone", "provider": provider})
    assert connect(load(), login).key is None


def test_models_json_is_parsed_only_if_it_names_the_provider_and_has_changed(monkeypatch):
    parsed, path = [], Places().agent / "models.json"
    monkeypatch.setattr("json5.loads", lambda text: parsed.append(text) or json.loads(text))
    for name, host, parses in [("other", "a", 0), ("typesafe", "a", 1), ("typesafe", "b", 2)]:
        write(path, {"providers": {name: {"baseUrl": f"https://{host}.invalid"}}})
        hosts = {connect(load(), lambda _: "key").endpoint.host for _ in range(3)}
        assert len(parsed) == parses and (hosts == {f"{host}.invalid"}) == (name == "typesafe")


def test_a_local_server_gets_neither_openrouters_key_nor_its_model(monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "for-chat")
    monkeypatch.setenv("JEVC_BASE_URL", LOCAL)
    found = connect(load())
    assert (found.key, found.endpoint.model) == (None, "jev-latest")
    assert Jev().endpoint == found.endpoint


def test_a_judge_chosen_for_pi_jev_auto_mode_is_not_replaced_by_a_remote_one(monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "key")
    monkeypatch.setenv("JEV_AUTO_MODE_MODEL", "jev-1.13.0")
    assert connect(load()).endpoint.model == "jev-1.13.0"
    monkeypatch.setenv("JEV_AUTO_MODE_PROVIDER", "strands")
    with pytest.raises(NotConnected, match="JEV_AUTO_MODE_PROVIDER"):
        connect(load())
    save({"baseUrl": LOCAL})
    assert connect(load()).endpoint.url == LOCAL


def test_nothing_is_sent_while_the_judges_address_is_in_doubt(put):
    put("jev.json", "{", project=True)
    assert not connect(load()).usable
    put("jev.json", {"baseUrl": "localhost:8080"})
    with pytest.raises(NotConnected, match="baseUrl"):
        connect(load())


def test_keys_are_tried_in_order(places):
    environ = {"JEVC_API_KEY": "any", "TYPESAFE_API_KEY": "own", "OPENROUTER_API_KEY": "other"}
    logins = {"typesafe": "login"}
    store_key(places, "stored")
    removals = [
        lambda: environ.pop("JEVC_API_KEY"),
        lambda: environ.pop("TYPESAFE_API_KEY"),
        places.stored_key.unlink,
        logins.clear,
        environ.clear,
    ]
    found = []
    for remove in removals:
        connection = connect(load(), logins.get, environ)
        found.append((connection.key, connection.endpoint.provider))
        remove()
    typesafe = [(key, "typesafe") for key in ("any", "own", "stored", "login")]
    assert found == [*typesafe, (None, "typesafe")]


def test_jevc_api_key_goes_to_the_provider_that_the_other_keys_choose(places):
    found = connect(load(), environ={"JEVC_API_KEY": "any", "OPENROUTER_API_KEY": "other"})
    assert (found.key, found.endpoint.provider) == ("any", "openrouter")
    alone = connect(load(), {"openrouter": "for chat"}.get, {"JEVC_API_KEY": "any"})
    assert (alone.key, alone.endpoint.provider) == ("any", "typesafe")


@pytest.mark.parametrize(
    "choice", [{"provider": "openrouter"}, {"baseUrl": "https://openrouter.ai/api/v1/decisions"}]
)
def test_a_chat_key_connects_no_judge_until_its_provider_is_picked(places, choice):
    def connections():
        yield connect(load(), {"openrouter": "made-up-key"}.get, {})
        yield connect(load(), environ={"OPENROUTER_API_KEY": "made-up-key"})

    for url in (None, LOCAL, "https://other.invalid/v1/systemone"):
        save({"baseUrl": url})
        assert [found.key for found in connections()] == [None, None]
    save({"baseUrl": None} | choice)
    for found in connections():
        assert (found.key, found.endpoint.host) == ("made-up-key", "openrouter.ai")
        assert "made-up" not in f"{found} {found!r}"
