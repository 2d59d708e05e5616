"""With --encoding, each command gives what it gives for the same text in UTF-8."""

import json
import shutil
from pathlib import Path

import pytest
from samples import TINY
from starlette.testclient import TestClient

import toushi
from toushi import InputError
from toushi.config.options import Option
from toushi.server.app import build_app
from toushi.tasks import find_task

RELEASED = Path(__file__).parents[1] / "released/format-3"
DATA = {
    "translate": "pairs.tsv",
    "lm": "pairs.tsv",
    "chat": "pairs.tsv",
    "tag": "tagged.txt",
    "classify": "reviews.tsv",
    "forecast": "readings.csv",
    "image": "classes.tsv",
    "image-text": "questions.tsv",
}


@pytest.fixture
def data(tmp_path):
    folder = shutil.copytree(RELEASED / "data", tmp_path / "data")
    pictures = sorted(path.relative_to(folder) for path in (folder / "bars").glob("*/*"))
    rows = "".join(f"{path}\t{path.parent.name}\n" for path in pictures)
    (folder / "classes.tsv").write_text(rows, "utf-8")
    return folder


def save_as(path, encoding):
    copy = path.with_stem(f"{path.stem}-{encoding}")
    copy.write_bytes(path.read_bytes().decode().encode(encoding))
    return copy


def output_of(result):
    assert result.code == 0, result.err
    return result.out


@pytest.mark.parametrize("task", DATA)
def test_evaluate(cli, data, task):
    lines = (data / DATA[task]).read_bytes().splitlines(keepends=True)
    (clean := data / f"test-{DATA[task]}").write_bytes(
        b"".join(lines if task == "forecast" else lines[:12])
    )
    command = "evaluate", RELEASED / task, "--json"
    found = cli(*command, save_as(clean, "utf-16"), "--encoding", "utf-16")
    assert output_of(found) == output_of(cli(*command, clean))


def test_a_run_resumes_in_its_encoding_and_evaluates_in_utf8(cli, pairs_file, tmp_path):
    gbk = save_as(pairs_file, "gbk")
    settings = TINY | {"steps": 1, "max_length": 16}
    run = toushi.train("lm", gbk, valid=gbk, out=tmp_path / "run", encoding="gbk", **settings)
    output_of(cli("resume", run.path, "--steps", 2))
    run = toushi.load(run.path)
    assert run.evaluate(pairs_file) == run.evaluate(gbk, encoding="gbk")
    assert toushi.compare(run, run, gbk, encoding="gbk")["difference"] == 0
    with pytest.raises(InputError, match="not UTF-8"):
        run.evaluate(gbk)


def test_aligned_files_and_translators_files(tmp_path):
    unit = '<tu><tuv xml:lang="zh"><seg>猫</seg></tuv><tuv xml:lang="en"><seg>cat</seg></tuv></tu>'
    files = {"a.zh": "猫\n", "a.en": "cat\n", "a.tmx": f"<tmx><body>{unit}</body></tmx>"}
    for name, text in files.items():
        (tmp_path / name).write_text(text, "gbk")
    run = toushi.load(RELEASED / "translate")
    aligned = run.evaluate(tmp_path / "a.zh", tmp_path / "a.en", encoding="gbk")
    assert aligned["count"] == 1
    assert run.evaluate(tmp_path / "a.tmx", encoding="gbk") == aligned


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_predict_and_translate(cli, tmp_path, encoding):
    run, text, flag = RELEASED / "translate", "我有一只猫。\n猫\n", ("--encoding", encoding)
    (clean := tmp_path / "a.txt").write_text(text, "utf-8")
    saved = save_as(clean, encoding)
    expected = output_of(cli("predict", run, "--json", "--input", clean))
    assert output_of(cli("predict", run, "--json", "--input", saved, *flag)) == expected
    assert output_of(cli("predict", run, "--json", *flag, stdin=saved.read_bytes())) == expected
    output_of(cli("translate", run, clean, "--output", tmp_path / "b.txt"))
    output_of(cli("translate", run, saved, "--output", tmp_path / "c.txt", *flag))
    assert (tmp_path / "c.txt").read_bytes() == (tmp_path / "b.txt").read_bytes()


def test_predict_from_a_table(cli, tmp_path):
    (clean := tmp_path / "a.csv").write_text('序号,文本\n1,"很好，\n喜欢"\n2,不好\n', "utf-8")
    command = "predict", RELEASED / "classify", "--columns", "文本", "--input"
    output_of(cli(*command, clean, "--output", tmp_path / "b.csv"))
    gbk = save_as(clean, "gbk")
    output_of(cli(*command, gbk, "--encoding", "gbk", "--output", tmp_path / "c.csv"))
    assert (tmp_path / "c.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert "不好" in (tmp_path / "c.csv").read_text("utf-8")


def test_a_forecasters_uploads(data):
    run, clean = toushi.load(RELEASED / "forecast"), data / "readings.csv"

    def answer(path, **options):
        with TestClient(build_app(run, **options), base_url="http://127.0.0.1") as client:
            response = client.post("/predict", files={"files": path.read_bytes()})
        assert response.status_code == 200, response.text
        return response.json()

    assert answer(save_as(clean, "utf-16"), encoding="utf-16") == answer(clean)


def test_chat_through_a_pipe(cli):
    command = "chat", RELEASED / "chat", "--max-new-tokens", 4, "--temperature", 0
    found = cli(*command, "--encoding", "gbk", stdin="猫\n".encode("gbk"))
    assert output_of(found) == output_of(cli(*command, stdin="猫\n".encode()))


def test_a_forecasters_inputs(cli, data, tmp_path):
    run, clean, flag = RELEASED / "forecast", data / "readings.csv", ("--encoding", "utf-16")
    saved = save_as(clean, "utf-16")
    for command in ("predict", "trace"):
        assert output_of(cli(command, run, saved, *flag)) == output_of(cli(command, run, clean))
    output_of(cli("predict", run, clean, "--output", tmp_path / "a.svg"))
    output_of(cli("predict", run, saved, "--output", tmp_path / "b.svg", *flag))
    assert (tmp_path / "b.svg").read_bytes() == (tmp_path / "a.svg").read_bytes()
    output_of(cli("inspect", run, saved, "--output", tmp_path / "a.html", *flag))


@pytest.mark.parametrize("aid", ["--glossary", "--memory"])
def test_a_glossary_and_a_memory_stay_utf8(cli, tmp_path, aid):
    (clean := tmp_path / "terms.csv").write_text("猫,Kitty\n你好,Hello\n", "utf-8")
    command = "predict", RELEASED / "translate", "--encoding", "gbk", "--json", aid
    found = cli(*command, clean, stdin="猫\n".encode("gbk"))
    assert "Kitty" in json.loads(output_of(found))["output"]
    refusal = cli(*command, save_as(clean, "gbk"), stdin="猫\n".encode("gbk"))
    assert refusal.code == 2
    assert "CSV UTF-8" in refusal.err
    assert "--encoding" not in refusal.err


@pytest.mark.parametrize("name", ["ansi2", "base64", "rot13", "unicode_escape", "idna", ""])
def test_a_name_that_is_no_text_encoding_is_refused(cli, pairs_file, tmp_path, name):
    result = cli("train", "lm", pairs_file, "--out", tmp_path / "run", "--encoding", name)
    assert result.code == 2
    assert "not the name of a text encoding" in result.err


@pytest.mark.parametrize(
    ("own_flags", "message"),
    [((), "its `read` has no keyword `encoding`"), ([Option("encoding", str, "")], "read as gbk")],
)
def test_a_task_whose_read_takes_no_encoding(pairs_file, tmp_path, own_flags, message):
    class Mine(find_task("lm")):
        name = "lm"
        flags = own_flags

        def read(self, paths, columns):
            raise InputError(f"read as {self.settings.encoding}")

    with pytest.raises(InputError, match=message):
        toushi.train(Mine, pairs_file, out=tmp_path / "run", encoding="gbk")
    with pytest.raises(InputError, match="read as None"):
        toushi.train(Mine, pairs_file, out=tmp_path / "run")
