import re
from pathlib import Path

import pytest
from rich.cells import cell_len

import toushi
from toushi.cli.main import COMMANDS
from toushi.cli.parsing import parse_words, take_language


@pytest.fixture
def training_calls(monkeypatch):
    calls = []
    monkeypatch.setattr(toushi, "train", lambda task, data, **options: calls.append(options))
    return calls


@pytest.mark.parametrize(
    ("flags", "names"),
    [("", ""), ("--valid a b", "ab"), ("--valid a b --seed 2 --valid c", "abc")],
)
def test_each_use_of_a_flag_adds_its_values(cli, training_calls, flags, names):
    assert cli("train", "translate", "x.tsv", "--out", "run", *flags.split()).code == 0
    assert [*training_calls[0]["valid"]] == [Path(name) for name in names]


def test_each_without_takes_its_heads_out(translator, cli, tmp_path):
    heads = ["--without", "cross.1.1", "cross.1.2", "--without", "encoder.1.2"]
    assert cli("inspect", translator.path, "猫", *heads, "--output", tmp_path / "a.html").code == 0
    assert "cross.1.1 cross.1.2 encoder.1.2" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--d_model=8 --lr -1e-3", {"d_model": 8, "lr": -0.001}),
        ("--bias True --rms-norm --no-compile", {"bias": True, "rms_norm": True, "compile": False}),
        ("--steps 1 --steps 2 --columns=-a", {"steps": 2, "columns": "-a"}),
    ],
)
def test_flags_reach_python_as_keywords(cli, training_calls, flags, options):
    assert cli("train", "--out", "run", "translate", "x.tsv", *flags.split()).code == 0
    assert {name: training_calls[0][name] for name in options} == options


def test_inputs_may_start_with_a_dash_and_stand_between_flags():
    arguments = COMMANDS["predict"].list_arguments()
    values = parse_words("predict", arguments, ["run", "-5度", "--json", "- a", "--", "--json"])
    assert values == {"folder": Path("run"), "inputs": ["-5度", "- a", "--json"], "json": True}


@pytest.mark.parametrize("words", ["predict a -- --lang en", "predict a -- -h"])
def test_words_after_two_dashes_are_never_flags(words):
    lang, (_, *others) = take_language(["--lang=zh", *words.split()])
    values = parse_words("predict", COMMANDS["predict"].list_arguments(), others)
    assert (lang, values["inputs"]) == ("zh", words.split()[3:])


def test_a_flag_of_several_values_leaves_the_last_to_a_required_argument():
    words = ["run", "--output", "a.html", "--without", "cross.1.1", "猫"]
    values = parse_words("inspect", COMMANDS["inspect"].list_arguments(), words)
    assert (values["without"], values["input"]) == (["cross.1.1"], "猫")


@pytest.mark.parametrize(
    ("words", "english", "chinese"),
    [
        ("train lm a --out b --dropuot 0", "Did you mean --dropout?", "是不是 --dropout？"),
        ("lab --fast 3 warmup", "has no flag --fast", "没有 --fast 这个选项"),
        ("lab --fast", "has no flag --fast", "没有 --fast 这个选项"),
        ("train lm", "needs DATA, --out", "缺少 DATA、--out"),
        ("lab --seed x", "--seed must be a whole number, not 'x'", "整数"),
        ("lab --seed --json", "--seed needs a value", "需要一个值"),
        ("lab --json=1", "--json takes no value", "不跟值"),
        ("lab warm up", "has no use for 'up'", "用不到“up”"),
        ("export a --out b --format onx", "Did you mean 'onnx'?", "是不是“onnx”？"),
    ],
)
def test_a_wrong_command_line_is_told_in_either_language(cli, words, english, chinese):
    for lang, expected in (("en", english), ("zh", chinese)):
        result = cli(*words.split(), "--lang", lang)
        assert result.code == 2
        assert expected in result.err


@pytest.mark.parametrize("words", ["--help", "train --help", "predict -h"])
def test_chinese_help_fits_the_screen_and_loses_no_flag(cli, monkeypatch, words):
    monkeypatch.setenv("COLUMNS", "80")
    english, chinese = (cli(*words.split(), "--lang", lang).out for lang in ("en", "zh"))
    assert chinese.startswith("用法：toushi")
    assert max(map(cell_len, chinese.splitlines())) < 80
    assert set(re.findall("--[a-z-]+", chinese)) == set(re.findall("--[a-z-]+", english))


def test_a_second_text_does_not_replace_the_first(cli, training_calls):
    command = ["train", "forecast", "x.csv", "--out", "run", "--targets", "a", "--targets"]
    refused = cli(*command, "b")
    assert (refused.code, training_calls) == (2, [])
    assert "--targets was given 2 times" in refused.err
    assert "as in a,b" in refused.err
    assert cli(*command, "a").code == 0
    assert training_calls[0]["targets"] == "a"
