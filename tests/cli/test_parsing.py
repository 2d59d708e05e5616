from pathlib import Path

import pytest

import toushi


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
    assert training_calls[0]["valid"] == [Path(name) for name in names]


def test_each_without_takes_its_heads_out(translator, cli, tmp_path):
    heads = ["--without", "cross.1.1", "cross.1.2", "--without", "encoder.1.2"]
    assert cli("inspect", translator.path, "猫", *heads, "--output", tmp_path / "a.html").code == 0
    assert "cross.1.1 cross.1.2 encoder.1.2" in (tmp_path / "a.html").read_text("utf-8")


def test_a_second_text_does_not_replace_the_first(cli, training_calls):
    command = ["train", "forecast", "x.csv", "--out", "run", "--targets", "a", "--targets"]
    refused = cli(*command, "b")
    assert (refused.code, training_calls) == (2, [])
    assert "--targets was given 2 times" in refused.err
    assert "as in a,b" in refused.err
    assert cli(*command, "a").code == 0
    assert training_calls[0]["targets"] == "a"
