"""Which judge the settings name, and which key goes where."""

import json

import pytest

from pi_jev_demo import Jev
from pi_jev_demo.config import Places, connect, load, save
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
