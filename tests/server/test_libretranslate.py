import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from libretranslatepy import LibreTranslateAPI
from samples import write_pairs

from toushi.data.readers.sides import Side
from toushi.documents import html
from toushi.documents.splicing import TextDocument
from toushi.server import libretranslate

CAT, APPLES = "我有一只猫。", "我爱吃苹果。"
PAIR = {"source": "zh-Hans", "target": "en"}


def test_its_own_client_works(translator, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    terms = write_pairs(tmp_path / "terms.tsv", [("苹果", "Fuji")])
    client = LibreTranslateAPI(f"{serve(translator, languages='zh,en', glossary=terms).base_url}/")
    assert client.translate(f"{CAT}\n\n{CAT}", "zh", "en") == "I have a cat.\n\nI have a cat."
    assert "Fuji" in client.translate(APPLES, "auto", "en")
    assert client.languages()[0] == {"code": "zh", "name": "Chinese", "targets": ["en"]}


def test_lists_html_detection_and_alternatives(translator, serve):
    client = serve(translator, languages="zh,en")

    def answer(**query):
        return client.post("/translate", json=PAIR | query).json()

    assert answer(q=[CAT, ""]) == {"translatedText": ["I have a cat.", ""]}
    page = answer(q=f'<p lang=zh title="{CAT}">{CAT}</p>', format="html", api_key="")
    assert page == {"translatedText": '<p lang=en title="I have a cat.">I have a cat.</p>'}
    detected = answer(q=CAT, source="auto", alternatives=2)
    assert (detected["detectedLanguage"]["language"], len(detected["alternatives"])) == ("zh", 2)
    as_curl_sends = client.post("/translate", content=f"q={CAT}&source=zh&target=en".encode())
    assert as_curl_sends.json() == {"translatedText": "I have a cat."}
    form = client.post("/translate", data=PAIR | {"q": [CAT, APPLES]}).json()
    assert form["translatedText"] == translator.predict([CAT, APPLES])


@pytest.mark.parametrize(
    ("languages", "query", "message"),
    [
        ("zh,en", PAIR, "q parameter"),
        ("zh,en", PAIR | {"q": CAT, "format": "pdf"}, "format parameter"),
        ("zh,en", PAIR | {"q": CAT, "target": "fr"}, "not supported"),
        ("zh,en", PAIR | {"q": CAT * 2000}, "over 10,000 characters"),
        ("zh,en", PAIR | {"q": "<" * 500_001, "format": "html"}, "500,000 lines and tags"),
    ],
)
def test_errors_have_its_shape(translator, serve, languages, query, message):
    response = serve(translator, languages=languages).post("/translate", json=query)
    assert response.status_code == 400
    assert message in response.json()["error"]


def test_languages_that_the_data_did_not_name_are_guessed(translator, serve, monkeypatch):
    assert translator.info.languages == ()
    answer = serve(translator).post("/translate", json=PAIR | {"q": CAT})
    assert answer.json() == {"translatedText": "I have a cat."}
    monkeypatch.setattr(translator, "guess_languages", list)
    assert "--languages" in serve(translator).get("/languages").json()["error"]


@pytest.mark.parametrize(
    ("languages", "codes", "also_accepted"),
    [
        ("zh-cn,en-us", ["zh-Hans", "en"], ["ZH", "en_GB"]),
        ("zh_TW,pt-br", ["zh-Hant", "pt-BR"], ["zt", "pb"]),
        ("zh-Hans-HK,pt-PT", ["zh-Hans", "pt"], ["zh-CN", "pt-BR"]),
        ("en-US,en-GB", ["en-US", "en-GB"], ["en", "en"]),
    ],
)
def test_languages_have_its_codes(translator, serve, languages, codes, also_accepted):
    client = serve(translator, languages=languages)
    listed = [(x["code"], x["targets"]) for x in client.get("/languages").json()]
    assert listed == [(codes[0], codes[1:]), (codes[1], [])]
    for source, target in (codes, languages.split(","), also_accepted):
        answer = client.post("/translate", json={"q": CAT, "source": source, "target": target})
        assert answer.json() == {"translatedText": "I have a cat."}


@pytest.mark.parametrize(
    ("languages", "source", "target"),
    [("zh-CN,en", "zh-Hant", "en"), ("en,zh-Hans", "en", "zt"), ("en,zh-TW", "en", "zh-CN")],
)
def test_the_other_script_of_chinese_is_refused(translator, serve, languages, source, target):
    query = {"q": CAT, "source": source, "target": target}
    answer = serve(translator, languages=languages).post("/translate", json=query)
    assert (answer.status_code, "is not supported" in answer.json()["error"]) == (400, True)


def test_a_run_that_names_no_script_is_held_to_the_one_it_writes(translator, serve, monkeypatch):
    monkeypatch.setattr(translator, "describe_target", lambda: Side(chinese="zh-hans"))
    client = serve(translator, languages="en,zh")
    for target, status in (("zh", 200), ("zh-Hans", 200), ("zh-Hant", 400)):
        query = {"q": CAT, "source": "en", "target": target}
        assert client.post("/translate", json=query).status_code == status


def test_detect_and_the_settings_have_its_shapes(translator, serve):
    client = serve(translator, languages="zh-CN,en-US")
    (own,) = client.post("/detect", data={"q": CAT, "api_key": ""}).json()
    (foreign,) = client.post("/detect", json={"q": "Where is the station?"}).json()
    assert own["language"] == "zh-Hans"
    assert 0 <= foreign["confidence"] <= 20 < own["confidence"] <= 100
    assert "q parameter" in client.post("/detect").json()["error"]
    settings = client.get("/frontend/settings").json()
    assert settings["language"]["source"] == {"code": "zh-Hans", "name": "Chinese"}
    assert (settings["charLimit"], settings["keyRequired"]) == (640_000, False)


def test_parameters_may_stand_in_the_query(translator, serve):
    client = serve(translator, languages="zh,en")
    for sent in ({"params": PAIR | {"q": CAT}}, {"params": PAIR, "data": {"q": CAT}}):
        assert client.post("/translate", **sent).json() == {"translatedText": "I have a cat."}
    assert client.post("/detect", params={"q": CAT}).json()[0]["language"] == "zh"
    assert "fields" in client.post("/translate", content=b"q=a&" * 2000).json()["error"]


@pytest.mark.parametrize(("owner", "step"), [(html, "scan_html"), (TextDocument, "render")])
def test_health_answers_while_html_is_read_or_written(translator, serve, monkeypatch, owner, step):
    started, release = threading.Event(), threading.Event()
    original = getattr(owner, step)

    def wait_then_work(*arguments):
        started.set()
        release.wait(60)
        return original(*arguments)

    monkeypatch.setattr(owner, step, wait_then_work)
    client = serve(translator, languages="zh,en")
    query = PAIR | {"q": f"<p>{CAT}</p>", "format": "html"}
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(client.post, "/translate", json=query)
        try:
            assert started.wait(30)
            assert client.get("/health", timeout=20).is_success
        finally:
            release.set()
    assert answer.result().json() == {"translatedText": "<p>I have a cat.</p>"}


def test_large_requests_take_turns_and_small_ones_pass_them(translator, serve, monkeypatch):
    started, release, parsed = threading.Event(), threading.Event(), []
    parse = libretranslate._parse_pages

    def parse_large_pages_slowly(texts):
        parsed.append(texts[0])
        if "<br>" in texts[0]:
            started.set()
            release.wait(60)
        return parse(texts)

    monkeypatch.setattr(libretranslate, "_parse_pages", parse_large_pages_slowly)
    monkeypatch.setattr(libretranslate, "MAX_MARKS_OF_SMALL_REQUEST", 2)
    client = serve(translator, languages="zh,en")

    def ask(text):
        return client.post("/translate", json=PAIR | {"q": text, "format": "html"}).status_code

    with ThreadPoolExecutor(2) as pool:
        statuses = pool.map(ask, ["<br>" * 3] * 2)
        try:
            assert started.wait(30)
            assert ask(CAT) == 200
            assert parsed == ["<br>" * 3, CAT]
        finally:
            release.set()
    assert list(statuses) == [200, 200]
