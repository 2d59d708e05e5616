"""Paths as people type them, in any system's shell."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from toushi import InputError
from toushi.paths import user_paths


@pytest.fixture(autouse=True)
def in_a_folder_of_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("语料 [2024]").mkdir()
    for name in ("b.tsv", "a.tsv", "ab.tsv", ".hidden.tsv", "notes.txt"):
        Path("语料 [2024]", name).touch()


@pytest.mark.parametrize(
    ("pattern", "names"), [("*.tsv", ["a.tsv", "ab.tsv", "b.tsv"]), ("?.tsv", ["a.tsv", "b.tsv"])]
)
def test_wildcards_match_as_in_a_unix_shell(pattern, names):
    assert user_paths(f"语料 [2024]/{pattern}") == [Path("语料 [2024]", name) for name in names]


def test_a_pattern_that_matches_nothing_is_refused():
    with pytest.raises(InputError, match=r"\*\.csv: no file matches"):
        user_paths("*.csv")


def test_predict_takes_a_pattern_of_pictures_but_leaves_a_question_alone(cli, run_of):
    run, case = run_of("image")
    pictures = [shutil.copy(path, f"{n}.png") for n, path in enumerate(case.inputs[:2])]
    assert cli("predict", run.path, "*.png").out.splitlines() == run.predict(pictures)
    run, case = run_of("image-text")
    assert cli("predict", run.path, "0.png\twhich way?").code == 0


def test_advice_quotes_a_folder_with_a_space_in_its_name(cli, translator):
    shutil.copytree(translator.path, "我的 模型")
    advice = cli("train", "translate", "语料 [2024]/a.tsv", "--out", "我的 模型").err
    assert shlex.split(advice.rpartition(": ")[2]) == ["toushi", "resume", "我的 模型"]
    assert ('"' in advice) == (sys.platform == "win32")  # cmd knows no other quotation marks


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows forbids these characters")
@pytest.mark.parametrize(
    ("name", "advice"), [("at 12:30", "allows no :"), ('my run" --steps 1', "just before")]
)
def test_a_name_that_windows_forbids_is_explained(cli, name, advice):
    result = cli("train", "translate", "语料 [2024]/a.tsv", "--out", name)
    assert (result.code, advice in result.err) == (2, True)
