import ctypes
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from rich.cells import cell_len

import toushi
from toushi.cli.process import process_language
from toushi.messages import current_language, language


@pytest.mark.parametrize(
    ("variables", "lang"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "en_US.UTF-8"}, "en"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "zh_CN:en"}, "zh"),
        ({"LANG": "C", "LANGUAGE": "zh_CN"}, "en"),
        ({"LANG": "zh_CN.GBK", "LC_ALL": "de_DE"}, "en"),
        ({"LANG": "C", "TOUSHI_LANG": "zh"}, "zh"),
    ],
)
def test_the_locale_chooses_the_language(monkeypatch, variables, lang):
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG", "TOUSHI_LANG"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert current_language() == lang


@pytest.mark.parametrize(("identifier", "lang"), [(0x0804, "zh"), (0x0404, "zh"), (0x0409, "en")])
def test_windows_gives_its_display_language(monkeypatch, identifier, lang):
    kernel32 = SimpleNamespace(GetUserDefaultUILanguage=lambda: identifier)
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel32), raising=False)
    monkeypatch.setattr(language, "sys", SimpleNamespace(platform="win32"))
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, "")
    assert current_language() == lang


@pytest.mark.parametrize("words", ["--lang zh datasets x", "datasets x --lang=zh"])
def test_the_flag_stands_anywhere_and_holds_for_one_command(cli, words):
    assert "数据集" in cli(*words.split()).err
    assert "data set" in cli("datasets", "x").err


def test_the_flag_beats_the_locale(cli, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "zh_CN")
    assert "数据集" in cli("datasets", "x").err
    assert "data set" in cli("datasets", "x", "--lang", "en").err


def test_an_error_keeps_the_language_of_its_call_and_its_code(tmp_path):
    with pytest.raises(toushi.InputError) as caught:
        toushi.train("transalte", "a.tsv", out=tmp_path, lang="zh")
    assert "是不是“translate”" in str(caught.value)
    assert caught.value.message == "Unknown task 'transalte'. Did you mean 'translate'?"
    assert (caught.value.message.code, current_language()) == ("misspelt-name", "en")
    with pytest.raises(toushi.InputError, match="Unknown --lang 'fr'"):
        toushi.load(tmp_path, lang="fr")


def test_a_predictor_keeps_its_language_and_returns_english(translator, caplog):
    predictor = translator.predictor(lang="zh").with_options(beam=1)
    predictions = predictor.predictions([["This is not Chinese at all."]])
    assert next(predictions).notices[0].isascii()
    assert current_language() == "en"
    assert caplog.records[0].getMessage().startswith("第 1 条输入：")


def test_scores_line_up_in_chinese_and_their_json_does_not_change(cli, run_of):
    run, case = run_of("classify")
    command = ["evaluate", run.path, case.test]
    table = cli(*command, "--lang", "zh").out.split("\n\n")[0].splitlines()
    assert table[0].split() == ["100", "条文本", "准确率", "宏平均", "F1"]
    assert len({cell_len(line) for line in table}) == 1
    assert cli(*command, "--json", "--lang", "zh").out == cli(*command, "--json").out


def test_the_systems_common_errors_are_translated(cli, tmp_path):
    result = cli("train", "lm", "a", "--out", "b", "--config", tmp_path / "a.toml", "--lang", "zh")
    assert result.err.endswith("a.toml：没有这个文件或目录\n")


def test_threads_and_processes_follow_the_flag():
    program = "from toushi.messages import current_language; print(current_language())"
    with process_language("zh"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(current_language).result() == "zh"
        assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"zh"
