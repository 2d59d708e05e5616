"""A system that says no, and input out of all proportion, get one line and no traceback."""

import errno
import gzip
import io
import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import filelock
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import TINY, grammar_pairs, readings, write_pairs

import toushi
from toushi import progress
from toushi.data.readers.text import arriving_lines, read_lines
from toushi.data.tokenizers.bpe import Tokenizer
from toushi.tasks.lm.corpus import Corpus

TOUSHI = [sys.executable, "-m", "toushi"]
HUGE = "9" * 400


@pytest.fixture
def here(translator, pairs_file, monkeypatch):
    monkeypatch.chdir(pairs_file.parent)
    readings(100).to_csv("series.csv", index=False)
    return lambda command: command.replace("RUN", str(translator.path)).split()


@pytest.mark.parametrize("path", ["x" * 300, str(Path("~no-such-user/x"))])
@pytest.mark.parametrize(
    "command",
    [
        "train translate {} --out new",
        "train translate pairs.tsv --out {}",
        "train translate pairs.tsv --out new --init {}",
        "train translate pairs.tsv --out new --config {}",
        "predict {} 猫",
        "predict RUN --input {}",
        "predict RUN 猫 --output {}",
        "inspect RUN 猫 --output {}",
        "evaluate RUN {}",
        "export RUN --format ctranslate2 --out {}",
        "import {} --out new",
        "resume {}",
    ],
)
def test_an_impossible_path_is_one_line(cli, here, command, path):
    result = cli(*here(command.format(path)))
    *progress_lines, error = result.err.splitlines()
    assert (result.code, path in error) == (2, True)
    assert not progress_lines or sys.platform == "win32"  # which refuses a long name only in use


@pytest.mark.parametrize(
    "flag",
    [
        "--lr 1e300",
        "--weight-decay 1e300",
        "--minutes 1e308",
        "--lr nan",
        "--clip inf",
        *(f"--{name} {HUGE}" for name in ("steps", "batch-size", "seed", "warmup-steps")),
        f"--accumulate {10**12}",
        f"--columns {HUGE * 20}",
        "--time-format %Y%Y",
    ],
    ids=lambda flag: flag[:20],
)
def test_an_absurd_setting_is_refused(cli, here, flag):
    result = cli(*here(f"train forecast series.csv --out new {flag}"))
    assert (result.code, Path("new").exists()) == (2, False)


def test_an_absurd_reading_counts_as_empty(tmp_path, capsys):
    table = readings(100).astype(str)
    table.loc[[5, 6], "load"] = HUGE, "1e300"
    table.to_csv(tmp_path / "a.csv", index=False)
    run = toushi.train("forecast", tmp_path / "a.csv", out=tmp_path / "run", steps=1)
    assert "2 empty cells" in capsys.readouterr().err
    assert 4000 < run.predict([tmp_path / "a.csv"])[0][0]["load"] < 6000


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("command", ["datasets", "train --help"])
def test_a_full_standard_output_is_one_line(here, command):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*TOUSHI, *here(command)], stdout=full, stderr=subprocess.PIPE)
    assert done.stderr == b"toushi: standard output: No space left on device.\n"
    assert done.returncode == 2


def test_a_full_temporary_folder_is_named(cli, here, monkeypatch):
    class Full(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Full())
    result = cli(*here("train translate pairs.tsv --out new"))
    assert f"{tempfile.gettempdir()} (TMPDIR) cannot be written: No space" in result.err
    assert (result.code, Path("new").exists()) == (2, False)


def test_a_read_only_run_is_named(cli, here, translator, monkeypatch):
    def read_only(*arguments, **keywords):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(filelock.FileLock, "acquire", read_only)
    result = cli(*here("resume RUN --steps 999"))
    assert result.err == f"toushi: {translator.path} cannot be written: Read-only file system.\n"


@pytest.mark.slow
def test_a_huge_row_is_never_tokenised(translator, tmp_path, monkeypatch, capsys):
    encode, lengths = Tokenizer.encode, []
    monkeypatch.setattr(
        Tokenizer, "encode", lambda t, texts: lengths.extend(map(len, texts)) or encode(t, texts)
    )
    data = write_pairs(tmp_path / "a.tsv", [*grammar_pairs()[:40], ("a " * 100_000, "b")])
    toushi.train("translate", data, out=tmp_path / "run", steps=1, **TINY)
    translator.predict(["猫" * 100_000], beam=1)
    assert "longer than 10,000 characters (line 41)" in capsys.readouterr().err
    assert max(lengths) <= 10_000

    (tmp_path / "b.tsv.gz").write_bytes(gzip.compress(b"a" * 2**21 + b"\tb\n"))
    with pytest.raises(toushi.InputError, match="line 1: longer than the limit of 1 MiB"):
        toushi.train("translate", tmp_path / "b.tsv.gz", out=tmp_path / "other")


def test_running_text_on_one_line_comes_in_pieces(tmp_path):
    (tmp_path / "a.txt").write_text(text := "word " * 30_000 + "字" * 50_000, "utf-8")
    pieces = list(Corpus.open([tmp_path / "a.txt"]))
    assert ("".join(pieces), pieces[1][:5]) == (text, " word")
    assert max(map(len, pieces)) <= 30_000


@pytest.mark.parametrize("on_terminal", [False, True])
def test_slow_reading_shows_its_progress(pairs_file, monkeypatch, capsys, on_terminal):
    monkeypatch.chdir(pairs_file.parent)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    progress._shared_display.cache_clear()
    list(read_lines(Path("pairs.tsv")))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "SECONDS_OF_SILENCE", 0)
    list(read_lines(Path("pairs.tsv")))
    assert "Reading pairs.tsv" in capsys.readouterr().err
    progress._shared_display.cache_clear()


@pytest.mark.slow
def test_a_program_that_waits_for_each_answer_gets_it(translator):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*TOUSHI, "predict", translator.path], **pipes) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        for _ in range(2):
            process.stdin.write("我有一只猫。\n".encode())
            assert process.stdout.readline().strip() == b"I have a cat."
        watchdog.cancel()


@given(st.lists(st.text("a猫 ", min_size=1, max_size=4)), st.integers(1, 9), st.booleans())
def test_lines_are_the_same_however_their_bytes_arrive(lines, size, last_end):
    class Trickle(io.BytesIO):
        def read1(self, _):
            return super().read1(size)

    text = "\r\n".join(lines) + ("\n" if last_end and lines else "")
    assert [x for some in arriving_lines(Trickle(text.encode()), "") for x in some] == lines


@pytest.mark.parametrize("task", ["image", "image-text", "forecast"])
@pytest.mark.slow
def test_an_unreadable_file_costs_only_its_own_result(cli, run_of, tmp_path, task):
    (run, case), output = run_of(task), tmp_path / "out.jsonl"
    (tmp_path / "bad").write_text("<html>")
    bad = "\t".join([str(tmp_path / "bad"), *case.inputs[0].split("\t")[1:]])
    (tmp_path / "list").write_text("\n".join([case.inputs[0], bad, case.inputs[1]]), "utf-8")
    result = cli("predict", run.path, "--input", tmp_path / "list", "--json", "--output", output)
    first, second, third = map(json.loads, (written := output.read_bytes()).splitlines())
    assert [first["output"], third["output"]] == run.predict(case.inputs[:2])
    assert (result.code, "Input 2: " in result.err, "bad" in second["error"]) == (2, True, True)
    assert cli("predict", run.path, bad, "--json", "--output", output).code == 2
    assert output.read_bytes() == written
