import pytest
from libretranslatepy import LibreTranslateAPI
from samples import write_pairs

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
    page = answer(q=f'<p title="{CAT}">{CAT}</p>', format="html", api_key="")
    assert page == {"translatedText": f'<p title="{CAT}">I have a cat.</p>'}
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
        (None, PAIR | {"q": CAT}, "--languages"),
    ],
)
def test_errors_have_its_shape(translator, serve, languages, query, message):
    response = serve(translator, languages=languages).post("/translate", json=query)
    assert response.status_code == 400
    assert message in response.json()["error"]
