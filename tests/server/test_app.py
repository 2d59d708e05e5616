import gzip
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from samples import grammar_pairs, readings, write_pairs

from toushi import Predictor
from toushi.inspection import heads
from toushi.server.requests import LIMITS


def test_every_task_answers_as_predict_does(trained, serve):
    run, case = trained
    sent = {"json": {"inputs": case.inputs}}
    if run.info.upload:
        paths, _, questions = zip(*(text.partition("\t") for text in case.inputs), strict=True)
        sent = {"files": [("files", ("../x", Path(path).read_bytes())) for path in paths]}
        sent["data"] = {"questions": [question for question in questions if question]}
    client = serve(run)
    assert client.post("/predict", **sent).json()["outputs"] == run.predict(case.inputs)
    assert "/predict" in client.get("/openapi.json").json()["paths"]


def test_sixteen_clients_get_their_own_answers(translator, serve):
    client, sources = serve(translator), [source for source, _ in grammar_pairs()[:48]]
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda text: client.post("/predict", json={"inputs": [text]}), sources)
    assert [answer.json()["outputs"][0] for answer in answers] == translator.predict(sources)


def test_health_answers_and_the_queue_fills_while_the_model_is_busy(translator, serve, monkeypatch):
    release, refused = threading.Event(), threading.Event()
    monkeypatch.setattr(Predictor, "predict_batch", lambda *_: release.wait(60) and [])
    client = serve(translator)

    def ask(_):
        if (status := client.post("/predict", json={"inputs": ["猫"]}).status_code) == 429:
            refused.set()
        return status

    with ThreadPoolExecutor(LIMITS.queue + 1) as pool:
        statuses = pool.map(ask, range(LIMITS.queue + 1))
        assert refused.wait(30)
        health = client.get("/health")
        release.set()
    assert health.json()["status"] == "ok"
    assert sorted(statuses) == [200] * LIMITS.queue + [429]


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        ({"json": {"inputs": ["a"] * 65}}, 422, "at most 64"),
        ({"json": {"inputs": ["a" * 10_001]}}, 422, "at most 10000"),
        ({"json": {"inputs": ["a"], "max_new_tokens": 1001}}, 422, "max_new_tokens"),
        ({"json": {"inputs": ["a"], "beam": 0}}, 400, "--beam"),
        ({"json": {"inputs": ["a"], "top_k": 3}}, 400, "does not apply"),
        ({"json": {"inputs": ["a"], "seed": 10**400}}, 400, "--seed"),
        ({"json": {"text": "a"}}, 422, "inputs"),
        (
            {
                "content": b'{"inputs": ["\\ud800"]}',
                "headers": {"content-type": "application/json"},
            },
            422,
            "inputs",
        ),
        ({"content": b"\xff{", "headers": {"content-type": "text/plain"}}, 422, "JSON"),
        ({"content": b" " * (LIMITS.body_bytes + 1)}, 413, "bytes"),
        ({"content": [b" " * 2**20] * 17}, 413, "bytes"),
    ],
)
def test_a_bad_request_is_told_its_cause(translator, serve, sent, status, cause):
    answer = serve(translator).post("/predict", **sent)
    assert answer.status_code == status
    assert cause in answer.json()["detail"]


def test_a_path_that_a_client_names_is_never_opened(run_of, serve):
    run, case = run_of("image")
    client, path = serve(run), case.inputs[0]
    assert client.post("/predict", json={"inputs": [path]}).status_code == 422
    assert client.post("/predict", data={"files": path}).status_code == 422
    answer = client.post("/predict", files={"files": (path, b"no picture")})
    assert answer.status_code == 400
    assert answer.json()["detail"].startswith("upload 1 cannot be read")


def test_a_port_in_use_is_exit_two(translator, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", translator.path, "--port", taken.getsockname()[1])
    assert (result.code, "another --port" in result.err) == (2, True)


LONG_REQUEST = {"inputs": ["我"] * 64, "max_new_tokens": 1000}


def test_work_stops_when_its_client_leaves(run_of, serve):
    run, passes = run_of("lm")[0], []
    client = serve(run)
    with run.model.decoder.register_forward_hook(lambda *_: passes.append(1)):
        with pytest.raises(httpx.ReadTimeout):
            client.post("/predict", json=LONG_REQUEST, timeout=0.5)
        assert client.post("/predict", json={"inputs": ["我"], "max_new_tokens": 1}).is_success
    assert 0 < len(passes) < 32_000


def test_an_inspection_holds_nobody_up_and_edits_only_its_own_model(translator, serve, monkeypatch):
    has_begun, release, zeroed = threading.Event(), threading.Event(), []

    def wait_in_the_model(numbers, values):
        zeroed.append(numbers)
        has_begun.set()
        assert release.wait(30)
        return values

    monkeypatch.setattr(heads, "_zero_heads", wait_in_the_model)
    client, body = serve(translator), {"inputs": ["我有一只猫。"]}
    with ThreadPoolExecutor(1) as pool:
        inspection = pool.submit(client.post, "/inspect?lang=zh", json=body)
        assert has_begun.wait(30)
        assert client.post("/predict", json=body, timeout=20).json()["outputs"] == ["I have a cat."]
        assert len(zeroed) == 1
        release.set()
        assert '<html lang="zh">' in inspection.result().text


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_the_server_cleanly_in_the_middle_of_a_request(run_of):
    command = [sys.executable, "-m", "toushi", "serve", run_of("lm")[0].path, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as server:
        address = re.search(r"http://\S+", server.stderr.readline())[0]
        client = httpx.Client(base_url=address, timeout=60, trust_env=False)
        client.get("/health")
        threading.Timer(0.5, server.send_signal, [signal.SIGINT]).start()
        assert client.post("/predict", json=LONG_REQUEST).status_code == 503
        assert (server.stderr.read(), server.wait(60)) == ("", 130)


def test_a_series_gets_the_notices_of_predict_and_a_huge_value_is_named(run_of, serve):
    client, table = serve(run_of("forecast")[0]), readings(60, 2)

    def ask(route, table):
        return client.post(route, files={"files": ("a.csv", table.to_csv(index=False))})

    gaps = table.drop(index=[40, 41])
    assert ask("/predict", gaps).json()["details"][0]["notices"] == [
        "upload 1.csv: 2 rows missing in gaps; these are masked, and not scored"
    ]
    assert "upload 1.csv: 2 rows missing" in ask("/inspect", gaps).text
    table.iloc[50, 1] = 1e30
    assert "1e+30" in ask("/predict", table).json()["details"][0]["notices"][0]


def test_a_forecaster_takes_the_tables_that_predict_takes(run_of, serve, tmp_path):
    run, table = run_of("forecast")[0], readings(60, 2).assign(备注="晴")
    client = serve(run)
    table.to_excel(tmp_path / "Sales 1.2.XLSX", index=False, engine="xlsxwriter")
    table.to_csv(tmp_path / "sales.csv.gz", index=False)
    table.to_csv(tmp_path / "sales.csv", index=False, encoding="gbk")
    for path in tmp_path.iterdir():
        options = {"encoding": "gbk"} if path.suffix == ".csv" else {}
        files = {"files": (path.name, path.read_bytes())}
        answer = client.post("/predict", files=files, data=options)
        assert answer.json()["outputs"] == run.predict([path], **options)


@pytest.mark.parametrize(
    ("size", "cut", "cause"),
    [(LIMITS.unzipped_bytes + 1, None, "limit of 64 MiB"), (1000, -9, "cannot be read")],
)
def test_a_huge_or_damaged_gz_is_refused(run_of, serve, size, cut, cause):
    files = {"files": ("a.csv.gz", gzip.compress(b"1" * size, 1)[:cut])}
    detail = serve(run_of("forecast")[0]).post("/predict", files=files).json()["detail"]
    assert detail.startswith("upload 1.csv.gz")
    assert cause in detail


def test_the_cache_can_be_turned_off(run_of, serve):
    run, options = run_of("lm")[0], {"cache": False, "max_new_tokens": 9}
    answer = serve(run).post("/predict", json={"inputs": ["我"], **options})
    assert answer.json()["outputs"] == run.predict(["我"], **options)


@pytest.mark.parametrize("kind", ["glossary", "memory"])
def test_the_servers_own_files_are_not_the_clients_concern(
    translator, serve, tmp_path, capsys, kind
):
    file = write_pairs(tmp_path / "private.tsv", [("苹果", "Fuji")])
    client = serve(translator, **{kind: str(file) if kind == "glossary" else [str(file)]})

    def ask(route="/predict", **options):
        text = "我爱吃苹果。" if route == "/inspect" else "苹果"  # the model must see the first
        return client.post(route, json={"inputs": [text], **options})

    file.rename(tmp_path / "moved.tsv")
    assert "Fuji" in ask().json()["outputs"][0]
    assert "Fuji" in ask(beam=2).json()["outputs"][0]
    assert ask(raw=True).is_success
    assert "--beam" in ask(beam=0).json()["detail"]
    assert file.name not in ask("/inspect").raise_for_status().text

    file.write_bytes(b"\xff\xff not text")
    for answer in (ask(), ask("/inspect")):
        assert answer.status_code == 503
        assert file.name not in answer.text
    assert str(file) in capsys.readouterr().err

    write_pairs(file, [("苹果", "Gala")])
    assert "Gala" in ask().json()["outputs"][0]
