import errno
import os

import pytest
from samples import TINY, snapshot, write_pairs

import toushi
from toushi.server.app import build_app
from toushi.server.corrections import file

CAT, KITTEN, DOG = "我有一只猫。", "I own a kitten.", "我有一只狗。"
PAIR = {"source": "zh", "target": "en"}
SITE = "https://editor.example"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "corrections.tmx"


def confirm(client, source=CAT, target=KITTEN, **more):
    return client.post("/corrections", json={"source": source, "target": target}, **more)


def translate(client, text=CAT, **options):
    return client.post("/predict", json={"inputs": [text], **options}).json()["outputs"][0]


def test_each_context_keeps_its_own_correction(translator, serve, path):
    expected = {"a <pet>": "A pet.", "": "Any cat.", "toy": "A toy."}
    client = serve(translator, corrections=path)
    for context, target in [("toy", "Replaced."), *expected.items(), ("", "Any cat.")]:
        client.post("/corrections", json={"source": CAT, "target": target, "context": context})
    segments = [{"text": CAT, "context": context} for context in expected]
    for _ in ("at once", "after a restart"):
        drafts = client.post("/document/drafts", json={"segments": segments}).json()["drafts"]
        assert [draft["output"] for draft in drafts] == [*expected.values()]
        client.service.close()
        client = serve(translator, corrections=path)


def test_a_correction_counts_at_once_and_after_a_restart(translator, serve, path, tmp_path):
    before = snapshot(translator.path)
    client = serve(translator, corrections=path)
    long = CAT * 700
    for source, target in ((CAT, "First."), (long, "Long."), (f" {CAT}\n", KITTEN)):
        assert confirm(client, source, target).status_code == 200
        assert translate(client, source, beam=2).strip() == target
    assert translate(client, raw=True) == translator.predict(CAT)[0] == "I have a cat."
    assert client.post("/complete", json={"input": CAT, "prefix": "I o"}).json() == {
        "completion": "wn a kitten."
    }
    with pytest.raises(toushi.InputError, match="Another server"):
        build_app(translator, corrections=tmp_path / "other" / ".." / path.name)

    client.service.close()
    path.write_bytes(path.read_bytes().removesuffix(file.LAST_LINE) + file.UNIT_START)
    client = serve(translator, corrections=path, memory=[path])
    assert (translate(client), translate(client, long)) == (KITTEN, "Long.")
    assert client.get("/corrections").json()["count"] == 2
    assert translator.predict(CAT, memory=path) == [KITTEN]
    assert snapshot(translator.path) == before


def test_a_correction_beats_a_memory_in_every_context_also_when_that_is_read_again(
    translator, serve, tmp_path
):
    memory = tmp_path / "memory"
    memory.mkdir()
    catalogue = 'msgid ""\nmsgstr "Language: en\\nX-Source-Language: zh\\n"\n\n'
    catalogue += f'msgctxt "pet"\nmsgid "{CAT}"\nmsgstr "Old."\n'
    (memory / "a.po").write_text(catalogue, "utf-8")
    client = serve(translator, corrections=memory / "c.tmx", memory=[memory])

    def draft(text):
        body = {"segments": [{"text": text, "context": "pet"}]}
        return client.post("/document/drafts", json=body).json()["drafts"][0]["output"]

    assert draft(CAT) == "Old."
    predictor = client.service.predictor({})
    confirm(client)
    assert (draft(CAT), client.service.predictor({})) == (KITTEN, predictor)
    (memory / "z.po").write_text(f'{catalogue}\nmsgid "{DOG}"\nmsgstr "Puppy."\n', "utf-8")
    assert (draft(DOG), draft(CAT)) == ("Puppy.", KITTEN)


def test_libretranslates_suggestions_are_corrections(translator, serve, path):
    client = serve(translator, languages="zh-CN,en-US", corrections=path)
    assert client.get("/frontend/settings").json()["suggestions"] is True
    for sent, text in (("data", CAT), ("json", f"{CAT}\n{DOG}")):
        answer = client.post("/suggest", **{sent: PAIR | {"q": text, "s": KITTEN, "api_key": ""}})
        assert answer.json() == {"success": True}
        assert client.post("/translate", json=PAIR | {"q": text}).json()["translatedText"] == KITTEN
    for wrong, cause in (({"s": ""}, "s parameter"), ({"target": "fr"}, "not supported")):
        answer = client.post("/suggest", json=PAIR | {"q": DOG, "s": "Chien."} | wrong)
        assert (answer.status_code, cause in answer.json()["error"]) == (400, True)
    assert translator.read_correction_file(path, ["zh-CN", "en-US"]) == (
        ["zh-cn", "en-us"],
        [(CAT, KITTEN), (f"{CAT}\n{DOG}", KITTEN)],
    )


def test_without_the_flag_nothing_can_be_changed(translator, serve):
    client = serve(translator, languages="zh,en")
    suggested = client.post("/suggest", json=PAIR | {"q": CAT, "s": KITTEN})
    assert "--corrections" in suggested.json()["error"]
    assert {x.status_code for x in (suggested, confirm(client), client.get("/corrections"))} == {
        403
    }
    assert client.get("/frontend/settings").json()["suggestions"] is False
    assert translate(client) == "I have a cat."


def test_only_the_servers_own_page_and_named_sites_may_correct(translator, serve, path):
    options = {"hosts": ["*"], "allow_origin": ["*", "null", SITE], "languages": "zh,en"}
    client = serve(translator, corrections=path, **options)

    def send(origin, host="127.0.0.1:8000"):
        headers = {"Origin": origin, "Host": host}
        suggested = client.post("/suggest", data=PAIR | {"q": CAT, "s": KITTEN}, headers=headers)
        return {suggested.status_code, confirm(client, headers=headers).status_code}

    assert send("https://other.example") == send("null") == {403}
    assert send("http://other.example:8000", "other.example:8000") == {403}
    assert client.get("/corrections").json()["count"] == 0
    assert send(SITE) == {200}
    for host in ("127.0.0.1:8000", "[::1]:8000", "laptop", "laptop.local:8000"):
        assert send(f"http://{host}", host) == {200}


def test_what_is_not_saved_does_not_count(translator, serve, path, monkeypatch, capfd):
    client = serve(translator, corrections=path)
    assert confirm(client, target=" ").status_code == 400
    assert "U+001B" in confirm(client, target="\x1b[1m").json()["detail"]

    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        answer = confirm(client)
    assert (answer.status_code, path.name in answer.text) == (503, False)
    assert f"{path} cannot be written: No space" in capfd.readouterr().err
    assert translate(client) == "I have a cat."
    assert translator.read_correction_file(path)[1] == []

    path.rename(path.with_name("moved.tmx"))
    confirm(client, DOG, "Puppy.")
    assert translator.read_correction_file(path)[1] == [(DOG, "Puppy.")]


def test_a_file_keeps_its_codes_and_one_in_other_languages_is_refused(translator, serve, path):
    file.append_unit(path, ["de", "fr"], ("Katze", "chat"))
    before = path.read_bytes()
    with pytest.raises(toushi.InputError, match="another language pair"):
        build_app(translator, corrections=path)
    assert path.read_bytes() == before
    file.append_unit(path, ["en-GB", "zh-CN"], ("Puppy.", DOG))
    client = serve(translator, corrections=path, languages="zh,en")
    confirm(client)
    assert translate(client, DOG) == "Puppy."
    assert translator.read_correction_file(path) == (
        ["zh-cn", "en-gb"],
        [(DOG, "Puppy."), (CAT, KITTEN)],
    )


@pytest.mark.slow
def test_a_file_of_unknown_languages_trains_a_run_that_names_none(translator, path, tmp_path):
    for number in range(30):
        file.append_unit(path, ["x-source", "x-target"], (f"{number}只猫", f"{number} kittens"))
    assert translator.predict("7只猫", memory=path) == ["7 kittens"]
    run = toushi.train("translate", path, out=tmp_path / "run", steps=1, **TINY)
    assert run.info.languages == ()


def test_the_flag_is_refused_where_it_cannot_work(translator, run_of, cli, path, tmp_path):
    for run, name, cause in (
        (translator, write_pairs(tmp_path / "c.tsv", [(CAT, KITTEN)]), "ends with .tmx"),
        (translator, translator.path / "c.tmx", "in the run folder"),
        (run_of("tag")[0], path, "takes no corrections"),
    ):
        result = cli("serve", run.path, "--port=0", "--corrections", name)
        assert (result.code, cause in result.err) == (2, True)
    assert not path.exists()
