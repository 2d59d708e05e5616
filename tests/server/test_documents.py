"""Uploaded documents: the editor's routes, and LibreTranslate's /translate_file."""

import asyncio
import io
import json
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import docx
import pytest
from samples import write_pairs

import toushi
from toushi.server import gate
from toushi.server.documents import downloads, service
from toushi.server.documents.processes import run_in_process
from toushi.server.wording import PAGE_HEADER

CAT, APPLES = "我有一只猫。", "我爱吃苹果。"
PAIR = {"source": "zh", "target": "en"}
CATALOGUE = f'msgid "{CAT}"\nmsgstr ""\n\nmsgctxt "menu"\nmsgid "{APPLES}"\nmsgstr ""\n'
SAMPLES = {
    "a.txt": f"{CAT}\r\n\r\n{APPLES}",
    "a.md": f"# {CAT}\n\n```\n{CAT}\n```\n",
    "a.html": f"<p>{CAT}<script>alert(1)</script>",
    "a.srt": f"1\n00:00:01,000 --> 00:00:04,000\n{CAT}\n",
    "a.po": f'msgid ""\nmsgstr "Language: en\\n"\n\n{CATALOGUE}',
}


@pytest.fixture
def client(translator, serve):
    return serve(translator, languages="zh,en")


def upload(client, route, name, content, **fields):
    return client.post(route, files={"file": (name, content)}, data=PAIR | fields)


def fetch_translation(client, name, content, **fields):
    answer = upload(client, "/translate_file", name, content, **fields).json()
    return client.get(answer["translatedFileUrl"])


def render(client, name, content, translations, fingerprint=None):
    opened = upload(client, "/document/segments", name, content).json()
    files = {"file": (name, content), "translations": ("x.json", json.dumps(translations))}
    fields = {"fingerprint": fingerprint or opened["fingerprint"]}
    return client.post("/document/translation", files=files, data=fields)


def run_in_a_loop(coroutine):
    """After a test of a page, the browser has this thread's event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def make_archive(parts, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


def test_a_file_comes_back_as_the_command_writes_it(translator, client, tmp_path):
    settings = client.get("/frontend/settings").json()
    assert settings["filesTranslation"]
    for name, text in SAMPLES.items():
        (source := tmp_path / name).write_bytes(text.encode())
        assert source.suffix in settings["supportedFilesFormat"]
        translator.translate(source, output := tmp_path / f"out{name}")
        answer = fetch_translation(client, name, text)
        assert "I have a cat." in answer.text
        assert answer.content == output.read_bytes()
        assert answer.headers["content-type"] == "application/octet-stream"


def test_a_word_file_keeps_its_name_and_leaves_nothing_behind(client, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    document = docx.Document()
    document.add_paragraph(CAT)
    document.save(content := io.BytesIO())
    answer = fetch_translation(client, "../../手册 1.DOCX", content.getvalue())
    assert [x.text for x in docx.Document(io.BytesIO(answer.content)).paragraphs] == [
        "I have a cat."
    ]
    assert answer.headers["content-disposition"].endswith("''%E6%89%8B%E5%86%8C%201.en.DOCX")
    assert [*tmp_path.iterdir()] == []


def test_the_encoding_is_the_clients_or_else_the_servers(translator, serve):
    client = serve(translator, languages="zh,en", encoding="gbk")
    assert fetch_translation(client, "a.txt", CAT.encode("gbk")).text == "I have a cat."
    chosen = fetch_translation(client, "a.txt", CAT.encode("utf-16"), encoding="utf-16")
    assert chosen.text == "I have a cat."


@pytest.mark.parametrize(
    ("name", "content", "fields", "message"),
    [
        ("a.pdf", "%PDF", {}, "a.pdf: toushi does not know this format"),
        ("a.txt", CAT.encode("gbk"), {}, "a.txt, line 1: this is not UTF-8 text. Choose"),
        ("a.txt", "\ufeffa", {"encoding": "gbk"}, "a.txt is UTF-8 text, and not gbk. Choose"),
        ("a.txt", CAT, {"encoding": "rot13"}, "rot13 is not the name"),
        ("a.docx", "PK", {}, "a.docx is no Word document"),
        ("a.po", 'msgid ""\nmsgstr "Language: fr\\n"', {}, "a.po is for 'fr'"),
        ("a.txt", "\n" * 500_001, {}, "a.txt is over the limit of 500,000 lines"),
    ],
    ids=["format", "encoding", "mark", "codec", "archive", "language", "lines"],
)
def test_a_refusal_names_the_clients_file_and_no_flag(client, name, content, fields, message):
    client.headers[PAGE_HEADER] = "1"
    answer = upload(client, "/document/segments", name, content, **fields)
    assert answer.status_code == 400
    assert answer.json()["detail"]["en"].startswith(message)
    assert "--" not in answer.text


def test_translate_file_says_what_it_has_not_translated(client):
    page = f'<p>{CAT}</p><p translate="no">{CAT}</p>'
    answer = upload(client, "/translate_file", "a.html", page).json()
    assert [(x["count"], x["examples"][0]["text"]) for x in answer["left"]] == [(1, CAT)]
    assert CAT in client.get(answer["translatedFileUrl"]).text
    assert upload(client, "/translate_file", "a.txt", CAT).json()["left"] == []


def test_translate_file_refuses_in_its_apis_shape(client):
    answers = {
        "field `file`": client.post("/translate_file", json=PAIR),
        "one upload": client.post("/translate_file", files={"other": "a"}, data=PAIR),
        "target parameter": client.post("/translate_file?source=zh", files={"file": "a"}),
        "not supported": upload(client, "/translate_file", "a.txt", CAT, target="fr"),
        "a.txt, line 2: the paragraph": upload(
            client, "/translate_file", "a.txt", "\n" + "a" * 10_001
        ),
    }
    for message, answer in answers.items():
        assert answer.status_code == 400
        assert message in answer.json()["error"]


@pytest.mark.slow
def test_the_limits_are_the_commands_and_not_those_of_other_bodies(client):
    body = f'<w:document xmlns:w="w"><w:p><w:r><w:t>{CAT}</w:t></w:r></w:p></w:document>'
    with_picture = make_archive({"word/document.xml": body, "word/media/a.png": bytes(17 * 2**20)})
    assert len(fetch_translation(client, "a.docx", with_picture).content) > 17 * 2**20
    packed = make_archive({"word/document.xml": bytes(33 * 2**20)}, zipfile.ZIP_DEFLATED)
    assert "limit of 32 MiB" in upload(client, "/translate_file", "a.docx", packed).text
    assert "limit of 16 MiB" in upload(client, "/translate_file", "a.txt", "a" * 17 * 2**20).text


def test_bodies_and_whole_files_are_limited(client, monkeypatch):
    limits = gate.LIMITS._replace(body_bytes=1000, document_bytes=2000, files_to_translate=2)
    monkeypatch.setattr(gate, "LIMITS", limits._replace(large_bodies=1))
    assert upload(client, "/translate_file", "a.txt", "\n" * 2000).status_code == 413
    arrived, release, read = threading.Semaphore(0), threading.Event(), service.read_contents

    def read_slowly(path, *rest):
        if path.suffix == ".md":
            arrived.release()
            release.wait(60)
        return read(path, *rest)

    monkeypatch.setattr(service, "read_contents", read_slowly)
    large = CAT + "\n" * 1000
    with ThreadPoolExecutor() as pool:
        held = [pool.submit(upload, client, "/translate_file", "a.md", x) for x in (CAT, large)]
        assert all(arrived.acquire(timeout=60) for _ in held)
        statuses = [
            upload(client, "/translate_file", "a.txt", CAT).status_code,
            upload(client, "/document/segments", "a.txt", large).status_code,
            upload(client, "/document/segments", "a.txt", CAT).status_code,
            client.post("/predict", json={"inputs": [CAT]}).status_code,
        ]
        release.set()
    assert statuses + [one.result().status_code for one in held] == [429, 429, 200, 200, 200, 200]


def test_a_download_needs_its_secret_and_is_kept_for_a_while(client, monkeypatch):
    def translate():
        return upload(client, "/translate_file", "a.txt", CAT).json()["translatedFileUrl"]

    monkeypatch.setattr(downloads, "MAX_FILES", 2)
    addresses = [translate() for _ in range(3)]
    assert [client.get(x).status_code for x in [*addresses, addresses[2]]] == [404, 200, 200, 200]
    for guess in ("a.en.txt", ".a.en.txt", "0" * 32 + ".a.en.txt"):
        assert "no such file" in client.get(f"/download_file/{guess}").json()["error"]
    monkeypatch.setattr(downloads, "MAX_BYTES", len("I have a cat."))
    assert [client.get(x).status_code for x in (translate(), addresses[2])] == [200, 404]
    monkeypatch.setattr(downloads, "MAX_SECONDS", 0)
    assert client.get(translate()).status_code == 404


def test_a_short_request_overtakes_a_long_file(client, monkeypatch):
    batches, predict = [], toushi.Predictor.predict_batch
    started = threading.Event()

    def predict_slowly(self, texts):
        batches.append(texts)
        started.set()
        time.sleep(0 if [APPLES] in batches or APPLES in texts else 0.1)
        return predict(self, texts[:1]) * len(texts)

    monkeypatch.setattr(toushi.Predictor, "predict_batch", predict_slowly)
    with ThreadPoolExecutor() as pool:
        pool.submit(upload, client, "/translate_file", "a.txt", "猫。\n" * 1400)
        assert started.wait(60)
        client.post("/predict", json={"inputs": [APPLES]})
    assert any(APPLES in batch for batch in batches[:-1])


def test_a_process_is_stopped_when_its_client_leaves(tmp_path):
    stopped = run_in_process(partial(time.sleep, 600), tmp_path, lambda: True)
    assert run_in_a_loop(stopped) is None


def test_a_step_loads_no_torch(tmp_path):
    check = "__import__('toushi.server.documents.steps') and [*__import__('sys').modules]"
    step = run_in_process(partial(eval, check, {}), tmp_path, lambda: False)
    modules = run_in_a_loop(step)
    assert "toushi.documents.accounting" in modules
    assert not {"torch", "fastapi"} & {*modules}


def test_drafts_have_their_origin_and_nearest_match(translator, serve, tmp_path):
    memory = write_pairs(tmp_path / "memory.tsv", [(CAT, "Mine is a cat.")])
    client = serve(translator, memory=[memory])
    opened = upload(client, "/document/segments", "a.po", CATALOGUE).json()
    segment = {"text": APPLES, "place": "line 5", "place_name": "line 5", "context": "menu"}
    assert opened["segments"][1] == segment
    in_chinese = upload(client, "/document/segments?lang=zh", "a.po", CATALOGUE).json()
    assert in_chinese["segments"][1] == segment | {"place_name": "第 5 行"}
    known, new = client.post("/document/drafts", json=opened).json()["drafts"]
    assert (known["output"], known["origin"]) == ("Mine is a cat.", "memory")
    assert (new["output"], new["origin"]) == (translator.predict(APPLES)[0], "model")
    assert new["match"]["target"] == "Mine is a cat."


def test_only_a_confirmed_message_is_not_fuzzy_and_the_file_is_given_once(client):
    answer = render(client, "a.pot", CATALOGUE, [["Cat", "review"], ["Apples", "model"]]).json()
    assert answer["url"].endswith(".a.en.po")
    first, second = client.get(answer["url"]).text.split("\n\n")[1:]
    assert first == f'msgid "{CAT}"\nmsgstr "Cat"'
    assert second.startswith("#, fuzzy")
    assert client.get(answer["url"]).status_code == 404


def test_a_translation_that_breaks_the_markup_is_refused_and_all_text_is_accounted_for(client):
    page = f"<p>我<b>有</b>猫</p>\n<p>{CAT}</p>\n<pre>print</pre>"
    answer = render(client, "a.html", page, [["<g1>I", "review"], ["<i>", "review"]]).json()
    assert client.get(answer["url"]).text == page.replace(CAT, "&lt;i&gt;")
    assert answer["refused"] == ["line 1"]
    assert [(x["count"], x["examples"][0]["text"]) for x in answer["left"]] == [
        (1, "print"),
        (1, "我有猫"),
    ]


def test_translations_of_other_segments_are_refused(client):
    assert "do not fit" in render(client, "a.txt", CAT, [["a", "model"]], "0123").text
    assert "do not fit" in render(client, "a.txt", CAT, []).text
    assert "[output, origin]" in render(client, "a.txt", CAT, ["a"]).text
