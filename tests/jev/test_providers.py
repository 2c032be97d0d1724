import pytest

from pi_jev_demo.errors import InputError
from pi_jev_demo.jev.providers import Endpoint, choose_endpoint, find_key

BOTH = {"TYPESAFE_API_KEY": "t", "OPENROUTER_API_KEY": "o"}


@pytest.mark.parametrize(
    ("environ", "host", "key"),
    [
        ({}, "api.typesafe.ai", None),
        (BOTH, "api.typesafe.ai", "t"),
        (BOTH | {"TYPESAFE_API_KEY": " "}, "openrouter.ai", "o"),
        (BOTH | {"JEVC_PROVIDER": "OpenRouter"}, "openrouter.ai", "o"),
        (BOTH | {"JEVC_API_KEY": "j"}, "api.typesafe.ai", "j"),
        ({"JEVC_PROVIDER": "typesafe", "OPENROUTER_API_KEY": "o"}, "api.typesafe.ai", None),
        (BOTH | {"JEVC_BASE_URL": "http://lan.invalid/v1/systemone"}, "lan.invalid", None),
        ({"JEVC_BASE_URL": "http://lan.invalid/x", "JEVC_API_KEY": "j"}, "lan.invalid", "j"),
    ],
)
def test_the_environment_chooses_a_host_and_its_key(environ, host, key):
    endpoint = choose_endpoint(environ)
    assert (endpoint.host, find_key(endpoint, environ)) == (host, key)


def test_our_variables_beat_settings_which_beat_the_sdks_variables():
    sdk = {"TYPESAFE_BASE_URL": "https://sdk.invalid/", "TYPESAFE_DEFAULT_MODEL": "sdk"}
    assert choose_endpoint(sdk) == Endpoint("https://sdk.invalid/v1/systemone", "sdk")
    assert choose_endpoint(sdk, model="file").model == "file"
    assert choose_endpoint(sdk | {"JEVC_MODEL": "ours"}, model="file").model == "ours"


@pytest.mark.parametrize(
    ("host", "loopback"),
    [("localhost", True), ("[::1]:80", True), ("127.0.0.2", True), ("127.0.0.1.invalid", False)],
)
def test_loopback_is_told_by_the_address(host, loopback):
    assert Endpoint(f"http://{host}/v1/systemone").is_loopback is loopback


@pytest.mark.parametrize(
    "url",
    [
        "localhost:80",
        "ftp://a/",
        "http://",
        "http://a:port/",
        "http://me:hunter2@a/",
        "http://a b",
        "http://a..b",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="JEVC_BASE_URL") as caught:
        Endpoint(url)
    assert "hunter2" not in str(caught.value)


def test_an_unknown_provider_names_the_known_ones():
    with pytest.raises(InputError, match="typesafe or openrouter"):
        choose_endpoint({"JEVC_PROVIDER": "typesave"})
