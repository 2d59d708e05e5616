import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from toushi.cli.process import process_language
from toushi.messages import current_language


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


@pytest.mark.parametrize("words", ["--lang zh datasets x", "datasets x --lang=zh"])
def test_the_flag_stands_anywhere_and_holds_for_one_command(cli, words):
    assert "数据集" in cli(*words.split()).err
    assert "data set" in cli("datasets", "x").err


def test_the_flag_beats_the_locale(cli, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "zh_CN")
    assert "数据集" in cli("datasets", "x").err
    assert "data set" in cli("datasets", "x", "--lang", "en").err


def test_threads_and_processes_follow_the_flag():
    program = "from toushi.messages import current_language; print(current_language())"
    with process_language("zh"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(current_language).result() == "zh"
        assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"zh"
