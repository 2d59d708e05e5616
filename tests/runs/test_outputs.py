"""No command writes over an input or a run's own files, and a failed one changes nothing."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from samples import snapshot

import toushi

SOURCE, TARGET = "我有一只猫。", "I have a cat.\n"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


@pytest.fixture
def here(translator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(translator.path, "run")
    Path("in.txt").write_text(SOURCE + "\n", "utf-8")
    return tmp_path


@posix
@pytest.mark.parametrize("output", ["in.txt", "run/../in.txt", "soft", "hard"])
def test_an_output_is_never_the_input(cli, here, output):
    Path("soft").symlink_to("in.txt")
    Path("hard").hardlink_to("in.txt")
    before = snapshot(here)
    result = cli("predict", "run", "--input", "in.txt", "--output", output)
    assert (result.code, "also an input" in result.err, snapshot(here)) == (2, True, before)


@pytest.mark.parametrize("command", ["predict", "inspect"])
@pytest.mark.parametrize("spelling", ["{}/history", "~/history"])
def test_an_output_is_never_a_file_that_an_input_names(
    cli, run_of, tmp_path, monkeypatch, command, spelling
):
    run, case = run_of("forecast")
    history = shutil.copy(case.test, tmp_path / "history")
    monkeypatch.setenv("USERPROFILE" if sys.platform == "win32" else "HOME", str(tmp_path))
    result = cli(command, run.path, spelling.format(tmp_path), "--output", history)
    assert (result.code, history.read_bytes()) == (2, case.test.read_bytes())


@pytest.mark.parametrize("command", ["predict", "inspect"])
@pytest.mark.parametrize(
    "name", ["model.safetensors", "tokenizer.model", "report.html", "checkpoint/lock"]
)
def test_an_output_is_never_a_file_of_any_run(cli, translator, here, command, name):
    before = snapshot(here)
    result = cli(command, translator.path, SOURCE, "--output", f"run/{name}")
    assert (result.code, "run's own files" in result.err, snapshot(here)) == (2, True, before)


def test_other_files_may_go_into_a_run(cli, here):
    assert cli("predict", "run", SOURCE, "--output", "run/test.en").code == 0
    assert Path("run/test.en").read_text() == TARGET


@posix
def test_a_link_stays_a_link_and_a_private_file_private(cli, here):
    Path("private").write_text("before")
    Path("private").chmod(0o600)
    Path("link").symlink_to("private")
    assert cli("predict", "run", "--output", "link", stdin=b"ok\n\xff\n").code == 2
    assert Path("private").read_text() == "before"
    assert cli("predict", "run", SOURCE, "--output", "link").code == 0
    assert (Path("link").is_symlink(), Path("private").read_text()) == (True, TARGET)
    assert Path("private").stat().st_mode & 0o777 == 0o600


def test_a_draft_takes_no_name_of_the_users_and_fits_any_name(cli, here):
    Path("in.txt").rename("out.partial")
    for name in ("out", "x" * 255):
        assert cli("predict", "run", "--input", "out.partial", "--output", name).code == 0
    assert {path.name for path in here.iterdir()} == {"run", "out.partial", "out", "x" * 255}


@pytest.mark.slow
@posix
def test_standard_output_is_added_to_and_standard_input_is_spared(here):
    predict = [sys.executable, "-m", "toushi", "predict", "run", "--output"]
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([*predict, "/dev/stdout", SOURCE], stdout=log, check=True)
    with Path("log").open() as log:
        assert subprocess.run([*predict, "log"], stdin=log).returncode == 2
    assert Path("log").read_text() == "earlier\n" + TARGET


def test_a_page_that_cannot_be_written_leaves_the_old_one(cli, here, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("page.html").write_text("before")
    before = snapshot(here)
    monkeypatch.setattr(os, "fsync", full)
    result = cli("inspect", "run", SOURCE, "--output", "page.html")
    assert result.err == "toushi: page.html cannot be written: No space left on device.\n"
    assert snapshot(here) == before


def test_a_file_that_a_windows_reader_holds_is_replaced_once_it_lets_go(cli, here, monkeypatch):
    refusals, replace = [PermissionError(errno.EACCES, "Access is denied")] * 3, Path.replace

    def reluctant(self, target):
        if refusals:
            raise refusals.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", reluctant)
    assert cli("predict", "run", SOURCE, "--output", "out").code == 0
    assert (Path("out").read_text(), refusals) == (TARGET, [])


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows keeps others out of an open file")
def test_an_output_that_is_open_in_excel_is_refused_before_the_work(cli, here):
    import _winapi

    Path("out.csv").write_text("before")
    share_for_reading = 1
    access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    excel = _winapi.CreateFile("out.csv", access, share_for_reading, 0, _winapi.OPEN_EXISTING, 0, 0)
    result = cli("predict", "run", SOURCE, "--output", "out.csv")
    _winapi.CloseHandle(excel)
    assert (result.code, "close it" in result.err) == (2, True)
    assert Path("out.csv").read_text() == "before"


@pytest.mark.slow
def test_the_null_device_takes_an_output(here):
    command = [sys.executable, "-m", "toushi", "predict", "run", SOURCE, "--output", os.devnull]
    assert subprocess.check_output(command) == b""


@pytest.mark.parametrize(
    ("task", "command", "name", "advice"),
    [
        ("forecast", "predict", "forecast.png", "with .csv"),
        ("forecast", "predict", "forecast.tsv", "with .csv"),
        ("forecast", "predict", "forecast.XLSX", "with .csv"),
        ("tag", "predict", "tags.json", "only with --json"),
        ("tag", "predict --json", "tags.csv", "with .jsonl"),
        ("tag", "inspect", "page.pdf", "with .html"),
    ],
)
def test_an_ending_that_promises_another_format_is_refused(
    cli, run_of, tmp_path, task, command, name, advice
):
    run, case = run_of(task)
    result = cli(*command.split(), run.path, case.inputs[0], "--output", tmp_path / name)
    assert (result.code, advice in result.err, [*tmp_path.iterdir()]) == (2, True, [])


def test_overwrite_replaces_only_what_toushi_wrote(here, pairs_file):
    mine = ["notes.md", "export/model.bin", "checkpoint/step-best.safetensors", "tokenizer.json"]
    for name in mine:
        Path("run", name).parent.mkdir(exist_ok=True)
        Path("run", name).write_text("mine")
    data = pairs_file.rename("run/pairs.tsv")
    toushi.train("lm", data, out="run", overwrite=True, steps=1)
    assert [Path("run", name).read_text() for name in mine] == ["mine"] * 4
    assert [path.name for path in Path("run").glob("checkpoint/step-0*")] == [
        "step-000000001.safetensors"
    ]
    assert (data.exists(), toushi.load("run").task) == (True, "lm")


def test_overwriting_a_damaged_run_removes_nothing_on_a_guess(here, pairs_file):
    Path("run/task.json").write_text("{")
    Path("run/tokenizer.json").write_text("mine")
    toushi.train("translate", pairs_file, out="run", overwrite=True, steps=1)
    assert Path("run/tokenizer.json").read_text() == "mine"


def test_overwrite_spares_data_and_another_programs_folder(cli, here):
    Path("other").mkdir()
    Path("other/config.json").write_text('{"format_version": 1, "task": "lm"}')
    Path("other/metrics.jsonl").write_text("{}\n")
    before, train = snapshot(here), ["train", "lm", "run/report.html", "--overwrite", "--out"]
    assert "not an empty folder" in cli(*train, "other").err
    assert "would replace run" in cli(*train, "run").err
    assert snapshot(here) == before


@pytest.mark.parametrize("out", ["run", "new/run"])
def test_a_run_that_cannot_be_written_leaves_all_as_it_was(here, pairs_file, monkeypatch, out):
    def full(self, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = snapshot(here)
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(toushi.InputError, match="run cannot be written: No space left"):
        toushi.train("translate", pairs_file, out=out, overwrite=True, steps=1)
    assert (snapshot(here), Path("new").exists()) == (before, False)


def test_of_two_trainings_on_one_new_folder_one_is_refused(cli, pairs_file, tmp_path, monkeypatch):
    train = ["train", "translate", pairs_file, "--steps", 1, "--out", tmp_path / "run"]
    write, rivals = Path.write_bytes, []

    def with_a_rival(self, content):  # it starts when the first has made its last check
        monkeypatch.setattr(Path, "write_bytes", write)
        rivals.append(cli(*train))
        return write(self, content)

    monkeypatch.setattr(Path, "write_bytes", with_a_rival)
    assert cli(*train).code == 0
    assert (rivals[0].code, "Another process" in rivals[0].err) == (2, True)
