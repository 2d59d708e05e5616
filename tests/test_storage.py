import json
import shutil
from pathlib import Path

import pytest
from samples import log_of

import toushi
from toushi.storage import FORMAT_VERSION
from toushi.tasks import BUILT_IN

RELEASED = Path(__file__).with_name("released")


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def released(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED / f"format-{request.param}", tmp_path / "runs"))
    return json.loads(Path("expected.json").read_bytes())


def roughly(value):
    if isinstance(value, list):
        return [roughly(item) for item in value]
    if isinstance(value, dict):
        return {key: roughly(item) for key, item in value.items()}
    return pytest.approx(value, rel=1e-4) if isinstance(value, float) else value


@pytest.mark.parametrize("task", BUILT_IN)
def test_a_released_run_predicts_and_scores_as_it_did(released, task):
    run, expected = toushi.load(task), released[task]
    (output,) = run.predict([expected["input"]], **expected["options"])
    assert output == roughly(expected["output"])
    assert run.evaluate(expected["data"])["metrics"] == pytest.approx(expected["metrics"], rel=1e-4)


def test_a_released_checkpoint_resumes(released, cli):
    assert "Resuming after step 60" in cli("resume", "tag", "--steps", 70).err
    assert log_of(Path("tag"))[-1]["step"] == 70


@pytest.mark.parametrize(
    "name", ["config.json", "task.json", "tokenizer.model", "model.safetensors"]
)
@pytest.mark.parametrize("damage", ["cut", "gone", "link"])
def test_a_damaged_or_outside_file_is_named(released, cli, tmp_path, name, damage):
    path = Path("translate", name)
    if damage == "cut":
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    else:
        path.rename(tmp_path / "outside")
    if damage == "link":
        path.symlink_to(tmp_path / "outside")
    result = cli("predict", "translate", "猫")
    assert result.code == 2
    assert name in result.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "config.json has format version 99"),
        ({"task": "os"}, "Unknown task"),
    ],
)
def test_a_newer_format_or_a_strange_task_is_refused(released, change, message):
    path = Path("translate/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(toushi.InputError, match=message):
        toushi.load("translate")
