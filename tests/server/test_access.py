"""Each request goes to the app in this process. Only its headers say where it is from."""

import pytest
import uvicorn
from starlette.testclient import TestClient

from toushi.server.requests import LIMITS

ASKED = {"inputs": ["我有一只猫。"]}
FORM = {"q": "我有一只猫。", "source": "zh", "target": "en"}
SITE = "https://editor.example"
PREFLIGHT = {
    "Access-Control-Request-Method": "POST",
    "Access-Control-Request-Headers": "authorization,content-type",
    "Access-Control-Request-Private-Network": "true",
}


@pytest.fixture
def start(translator, cli, monkeypatch):
    """Gives a client of the app that `toushi serve` would run with these flags."""
    apps = []
    monkeypatch.setattr(uvicorn.Server, "run", lambda server, _: apps.append(server.config.app))

    def client_of(*flags):
        result = cli("serve", translator.path, "--port=0", "--languages=zh,en", *flags)
        assert result.code == 0, result.err
        return TestClient(apps[-1], base_url="http://127.0.0.1:8000")

    return client_of


@pytest.mark.parametrize("flags", [[], ["--host", "localhost"], ["--allow-origin", SITE]])
def test_on_loopback_only_its_own_names_are_answered(start, flags):
    client = start(*flags)
    for host in ("127.0.0.1:8000", "localhost:9000", "localhost", "[::1]:8000"):
        assert client.get("/", headers={"Host": host}).status_code == 200
    for host in ("editor.example", "localhost.example:8000", "127.0.0.1.example", ""):
        answer = client.get("/", headers={"Host": host, "Origin": f"http://{host}"})
        assert (answer.status_code, answer.text) == (400, "Invalid host header")


@pytest.mark.parametrize("flags", [[], ["--allow-origin", "https://another.example"]])
def test_another_origin_is_refused_with_any_method(start, flags):
    client = start(*flags)
    for origin in (SITE, "null", "", "http://127.0.0.1:8001", "https://127.0.0.1:8000"):
        headers = {"Origin": origin}
        answers = [
            client.post("/translate", data=FORM, headers=headers),
            client.post("/predict", json=ASKED, headers=headers),
            client.get("/", headers=headers),
            client.options("/predict", headers=headers | PREFLIGHT),
        ]
        for answer in answers:
            assert answer.status_code == 403
            assert "access-control-allow-origin" not in answer.headers
        assert "--allow-origin" in answers[0].json()["error"]


@pytest.mark.parametrize(
    ("flags", "host"),
    [
        ([], "127.0.0.1:8000"),
        ([], "localhost:8000"),
        (["--host", "0.0.0.0"], "teacher.example:8000"),
    ],
)
def test_its_own_page_and_programs_without_an_origin_are_answered(start, flags, host):
    client = start(*flags)
    for origin in ({}, {"Origin": f"http://{host}"}):
        assert client.get("/health", headers={"Host": host} | origin).status_code == 200
    assert client.get("/health", headers={"Host": host, "Origin": SITE}).status_code == 403


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        (SITE, SITE),
        ("HTTPS://Editor.example:443/", SITE),
        ("http://localhost:8080", "http://localhost:8080"),
        ("moz-extension://0a-1b", "moz-extension://0a-1b"),
        ("null", "null"),
        ("*", SITE),
    ],
)
def test_an_allowed_origin_gets_cors_headers(start, typed, sent):
    client = start("--allow-origin", typed, "--allow-origin", "https://another.example")
    headers = {"Origin": sent}
    preflight = client.options("/predict", headers=headers | PREFLIGHT)
    assert "POST" in preflight.headers["access-control-allow-methods"]
    assert "authorization" in preflight.headers["access-control-allow-headers"]
    answers = [
        preflight,
        client.get("/languages", headers=headers),
        client.post("/translate", json={}, headers=headers),
        client.post("/predict", content=b" " * (LIMITS.body_bytes + 1), headers=headers),
    ]
    assert [answer.status_code for answer in answers] == [200, 200, 400, 413]
    for answer in answers:
        assert answer.headers["access-control-allow-origin"] == ("*" if typed == "*" else sent)


@pytest.mark.parametrize("typed", ["editor.example", f"{SITE}/page", "https://*.example", ""])
def test_a_value_that_no_browser_sends_stops_the_start(translator, cli, typed):
    result = cli("serve", translator.path, "--port=0", "--allow-origin", typed)
    assert result.code == 2
    assert "is not an origin" in result.err
