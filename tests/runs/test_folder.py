import copy
import json
import shutil
from pathlib import Path

import pytest
from samples import log_of

import toushi
from toushi.tasks import BUILT_IN
from toushi.tasks.translate.inference.revision import Reviser

RELEASED = Path(__file__).parents[1] / "released"

VERSIONS = sorted(int(folder.name.removeprefix("format-")) for folder in RELEASED.glob("format-*"))


@pytest.fixture(params=VERSIONS)
def released(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED / f"format-{request.param}", tmp_path / "runs"))
    return json.loads(Path("expected.json").read_bytes())


def roughly(value):
    if isinstance(value, list):
        return [roughly(item) for item in value]
    if isinstance(value, dict):
        return {key: roughly(item) for key, item in value.items()}
    return pytest.approx(value, rel=1e-4) if isinstance(value, float) else value


# Each task, in each format since it came.
RUNS = [(int(x.parts[-3][7:]), x.parent.name) for x in sorted(RELEASED.glob("*/*/config.json"))]


def test_the_newest_format_has_a_run_of_each_task():
    assert {task for version, task in RUNS if version == VERSIONS[-1]} >= {*BUILT_IN}


@pytest.mark.parametrize(("released", "task"), RUNS, indirect=["released"])
def test_a_released_run_predicts_and_scores_as_it_did(released, task, monkeypatch):
    # The checks may choose another of the search's candidates. They are no part of a run folder.
    monkeypatch.setattr(Reviser, "revise", lambda _, attempts, search_again: attempts)
    run, expected = toushi.load(task), released[task]
    (output,) = run.predict([expected["input"]], **expected["options"])
    assert output == roughly(expected["output"])
    scoring = expected["options"] if "raw" in expected["options"] else {}
    metrics = run.evaluate(expected["data"], **scoring)["metrics"]
    assert {name: metrics[name] for name in expected["metrics"]} == roughly(expected["metrics"])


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
        ({"task": "os", "task_class": ""}, "own task 'os'"),
        ({"task": "classify", "task_class": "", "format_version": 2}, "own task 'classify'"),
    ],
)
def test_a_newer_format_or_a_strange_task_is_refused(released, change, message):
    path = Path("translate/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(toushi.InputError, match=message):
        toushi.load("translate")


def leaves(value, path=()):
    """The place of every value in some JSON, but of only the first item of a list."""
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:1]:
            yield from leaves(value[key], (*path, key))


def with_value(original, path, value):
    changed = inner = {"": copy.deepcopy(original)}
    *parents, last = "", *path
    for key in parents:
        inner = inner[key]
    inner[last] = value
    return json.dumps(changed[""])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("released", "task", "name"),
    [
        (1, "translate", "task.json"),
        *((3, task, "task.json") for task in BUILT_IN),
        *((3, task, "config.json") for task in ("translate", "forecast", "image-text", "chat")),
    ],
    indirect=["released"],
)
def test_no_wrong_value_in_a_runs_file_gives_a_traceback(released, task, name):
    file, expected = Path(task, name), released[task]
    original, refusals = json.loads(file.read_bytes()), 0
    for path in leaves(original):
        for value in ("256", -1, 0, None, 10**30):
            file.write_text(with_value(original, path, value))
            try:
                toushi.load(task).predict([expected["input"]], **expected["options"])
            except toushi.InputError:
                refusals += 1
    assert refusals > 5


def test_a_value_of_the_wrong_type_is_named_with_its_file(released):
    file = Path("translate/task.json")
    file.write_text(with_value(json.loads(file.read_bytes()), ["max_length"], "256"))
    with pytest.raises(toushi.InputError, match=r"task\.json is missing or damaged.*max_length"):
        toushi.load("translate")


@pytest.mark.parametrize("bug", [TypeError, KeyError, AttributeError, RuntimeError, ValueError])
def test_a_bug_is_not_called_a_damaged_file(released, monkeypatch, bug):
    def faulty(*arguments, **keywords):
        raise bug

    monkeypatch.setattr(toushi.nn.Stack, "__init__", faulty)
    with pytest.raises(bug):
        toushi.load("translate")


@pytest.mark.slow
@pytest.mark.parametrize("content", ['{"a": ', '{"metrics": 3}', "[[1]]\n"])
@pytest.mark.parametrize(
    "name",
    ["summary.json", "metrics.jsonl", "checkpoint/baseline.json", "checkpoint/probe.safetensors"],
)
def test_damage_to_what_the_model_does_not_need_blocks_nothing(released, cli, name, content):
    Path("tag", name).write_text(content)
    assert cli("evaluate", "tag", "data/tagged.txt").code == 0
    assert cli("doctor", "tag").code in (0, 1)
    assert cli("resume", "tag", "--steps", 62).code == 0
    assert "damaged" not in cli("doctor", "tag").err
    assert toushi.load("tag").evaluate("data/tagged.txt")["baselines"]


def test_the_cause_of_damage_is_chinese_too(released, cli):
    Path("tag/summary.json").write_text('{"overlap": {"shared": 1}}')
    assert "（数据重叠的记录不完整）" in cli("doctor", "tag", "--lang", "zh").err


def test_baseline_notes_of_another_shape_are_left_out(trained, tmp_path, capsys):
    run, case = trained
    (shutil.copytree(run.path, tmp_path / "run") / "checkpoint/baseline.json").write_text("[]")
    result = toushi.load(tmp_path / "run").evaluate(case.test)
    assert "baseline.json is damaged" in capsys.readouterr().err
    assert result["metrics"] == run.evaluate(case.test)["metrics"]
