import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from samples import readings

import toushi
from toushi.cli.main import COMMANDS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train translate absent.tsv", "absent.tsv: no such file"),
        ("train translate pairs.tsv short.txt", "has 200 lines but short.txt has 1"),
        ("train translate gbk.tsv", "gbk.tsv, line 1: this is not UTF-8"),
        ("train translate pairs.tsv --valid gbk.tsv", "gbk.tsv, line 1"),
        (
            "train translate pairs.tsv --d-model 100 --n-heads 8",
            "100 is not divisible by --n-heads 8",
        ),
        ("train translate pairs.tsv --steps 5 --minutes 1", "only one of --minutes and --steps"),
        ("train translate pairs.tsv --dropout 1.5", "--dropout must be from 0 to 0.99"),
        ("train translate pairs.tsv --device tpu", "--device tpu is not available"),
        ("train translate pairs.tsv --config bad.toml", "bad.toml: .*Did you mean 'dropout'"),
        ("train translat pairs.tsv", "Did you mean 'translate'"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(
    cli, pairs_file, monkeypatch, arguments, message
):
    monkeypatch.chdir(folder := pairs_file.parent)
    (folder / "short.txt").write_text("one line\n")
    (folder / "gbk.tsv").write_bytes("你好\thello\n".encode("gbk"))
    (folder / "bad.toml").write_text("dropuot = 0.1\n")
    before = set(folder.iterdir())
    result = cli(*arguments.split(), "--out", "runs/new")
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert re.search(message, result.err)
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize("command", [["predict", "猫"], ["evaluate", "test.tsv"], ["resume"]])
def test_a_folder_that_is_not_a_run_is_refused(cli, tmp_path, command):
    result = cli(command[0], tmp_path, *command[1:])
    assert result.code == 2
    assert "is not a run" in result.err


@pytest.mark.parametrize(
    "name", ["config.json", "model.safetensors", "tokenizer.model", "task.json"]
)
def test_a_damaged_file_is_named(cli, translator, tmp_path, name):
    folder = shutil.copytree(translator.path, tmp_path / "copy")
    os.truncate(folder / name, (folder / name).stat().st_size // 2)
    result = cli("predict", folder, "猫")
    assert result.code == 2
    assert f"{name} is missing or damaged" in result.err


def test_out_overwrites_only_a_run_and_only_when_asked(cli, pairs_file, tmp_path):
    train = ["train", "translate", pairs_file, "--steps", 1, "--out"]
    assert cli(*train, tmp_path / "run").code == 0
    assert "--overwrite" in cli(*train, tmp_path / "run").err
    assert cli(*train, tmp_path / "run", "--overwrite").code == 0
    assert cli(*train, tmp_path, "--overwrite").code == 2
    assert pairs_file.exists()


def test_a_flag_beats_the_file_which_beats_the_preset(cli, pairs_file, tmp_path):
    (tmp_path / "my.toml").write_text("d_ff = 40\nd-model = 24\nminutes = 9\n")
    flags = ["--preset", "tiny", "--config", tmp_path / "my.toml", "--d-model", 16, "--steps", 1]
    assert cli("train", "translate", pairs_file, *flags, "--out", tmp_path / "run").code == 0
    chosen = json.loads((tmp_path / "run/config.json").read_text())["architecture"]
    assert (chosen["d_model"], chosen["d_ff"], chosen["encoder_layers"]) == (16, 40, 2)


@pytest.mark.parametrize(("in_file", "flag"), [("false", "--seasons"), ("true", "--no-seasons")])
def test_a_switch_beats_the_file_either_way(cli, tmp_path, in_file, flag):
    (tmp_path / "my.toml").write_text(f"seasons = {in_file}\nsteps = 1\n")
    readings(200).to_csv(tmp_path / "a.csv", index=False)
    flags = ["--config", tmp_path / "my.toml", flag, "--out", tmp_path / "run"]
    assert cli("train", "forecast", tmp_path / "a.csv", *flags).code == 0
    cycles = json.loads((tmp_path / "run/task.json").read_text())["cycles"]
    assert bool(cycles) == (flag == "--seasons")


def test_a_failed_prediction_leaves_the_output_file_as_it_was(cli, translator, tmp_path):
    (output := tmp_path / "out.txt").write_text("before")
    assert cli("predict", translator.path, "--output", output, stdin=b"ok\n\xff\n").code == 2
    assert output.read_text() == "before"
    assert (
        cli("predict", translator.path, "--beam", 1, "我有一只猫。", "--output", output).code == 0
    )
    assert output.read_text() == "I have a cat.\n"


@pytest.mark.slow
def test_a_console_that_cannot_show_chinese_stops_nothing(pairs_file, tmp_path):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii", "LC_ALL": "C", "OMP_NUM_THREADS": "1"}
    toushi, run = [sys.executable, "-m", "toushi"], tmp_path / "模型"
    train = [
        "train",
        "translate",
        pairs_file,
        "--columns",
        "2,1",
        "--steps",
        "30",
        "--preset",
        "tiny",
        "--out",
        run,
    ]
    subprocess.run([*toushi, *train], env=ascii_only, check=True)
    output = subprocess.check_output([*toushi, "predict", run, "I have a cat."], env=ascii_only)
    assert not output.decode().isascii()


def test_control_characters_in_a_message_are_spelt_out(cli, tmp_path):
    assert "\\x1b[2J" in cli("predict", tmp_path / "\x1b[2J", "猫").err


@pytest.mark.slow
def test_the_demo_translates_held_out_sentences(cli, tmp_path):
    result = cli("demo", "--out", tmp_path / "demo")
    assert "我有一只猫。  ->  I have a cat." in result.out
    assert "我爱吃苹果。  ->  I love to eat apples." in result.out
    assert "I bought 137 books. She will drink tea in Beijing tomorrow. Do you" in result.out
    assert int(re.search(r"(\d+) of 200", result.out)[1]) >= 190
    assert "Resuming after step 400" in cli("resume", tmp_path / "demo", "--steps", 402).err


@pytest.mark.slow
def test_importing_changes_no_process_wide_setting():
    program = """
import os, sys
import toushi.cli.main
assert "torch" not in sys.modules
import torch
def settings():
    return dict(os.environ), torch.get_num_threads(), torch.get_rng_state().tolist()
before = settings()
import toushi.api.functions, toushi.tasks.translate.task
assert settings() == before
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example(cli, name):
    result = cli(name, "--help")
    assert result.code == 0
    assert f"Example: toushi {name}" in result.out


def test_the_version_is_the_packages(cli):
    assert cli("--version").out == f"toushi {toushi.__version__}\n"


@pytest.mark.parametrize(
    ("command", "missing", "extra"),
    [
        ("serve", "uvicorn", "serve"),
        ("export --format onnx --out x", "onnxruntime", "onnx"),
        ("export --format ctranslate2 --out x", "ctranslate2", "ctranslate2"),
    ],
)
def test_a_command_that_needs_an_extra_names_it(
    cli, translator, monkeypatch, command, missing, extra
):
    monkeypatch.setitem(sys.modules, missing, None)
    for module in ("server.app", "server.listening", "export.onnx", "export.ctranslate2"):
        monkeypatch.delitem(sys.modules, f"toushi.{module}", raising=False)
    result = cli(*command.split(), translator.path)
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    advised = re.findall(r'"(.*?)"', result.err.partition("pip install")[2])
    assert (result.code, {*advised}) == (2, {*project["project"]["optional-dependencies"][extra]})
