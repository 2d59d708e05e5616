import json
import re
import runpy
import shutil
from pathlib import Path

import pytest
from samples import log_of

import toushi
from toushi.runs.format import FORMAT_VERSION
from toushi.tasks import registry

RELEASED = Path(__file__).parents[1] / "released"
INTERRUPTED = RELEASED / "interrupted"


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """Copy a run that a release began, and return how that release finished it."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASED / "format-3/data", "data")

    def copy(version, name):
        shutil.copytree(INTERRUPTED / f"format-{version}" / name, "run")
        return json.loads((INTERRUPTED / f"format-{version}/{name}.json").read_bytes())

    return copy


@pytest.fixture
def own_tasks(tmp_path, monkeypatch):
    """The first release's example, after the step that CHANGELOG.md gives for `accepts`."""
    monkeypatch.setattr("toushi.tasks.base.DEFINED", [])  # so that only `task=` finds them
    source = (RELEASED / "sentence_classifier.py").read_text("utf-8")
    source = re.sub(r"accepts = frozenset\(\{(.*)\}\)", r"flags = (\1)", source)
    (tmp_path / "sentence_classifier.py").write_text(source, "utf-8")
    return runpy.run_path(str(shutil.copy(RELEASED / "own_tasks.py", tmp_path)))


def saved_version():
    return json.loads(Path("run/config.json").read_bytes())["format_version"]


def assert_ended_as(expected, version=1):
    """Muon orthogonalised with another polynomial before format 3, which moves a loss a little."""
    row, wanted = log_of(Path("run"))[-1], expected["last_row"]
    assert (row["step"], row["epoch"]) == (wanted["step"], wanted["epoch"])
    assert row["lr"] == pytest.approx(wanted["lr"])
    for name in ("loss", "valid_loss"):
        assert row[name] == pytest.approx(wanted[name], rel=1e-3 if version >= 3 else 1e-2)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("name", ["translate", "forecast"])
def test_an_interrupted_run_ends_as_it_did_in_its_release(interrupted, version, name):
    expected = interrupted(version, name)
    toushi.resume("run")
    assert_ended_as(expected, version)
    assert saved_version() == FORMAT_VERSION
    if name == "forecast":  # a tiny translator's BLEU turns on near ties
        metrics = json.loads(Path("run/summary.json").read_bytes())["metrics"]
        assert metrics["mse"] == pytest.approx(expected["metrics"]["mse"], rel=2e-3)


@pytest.mark.parametrize("name", ["Classify", "Filters"])
def test_an_old_run_of_a_users_task_opens_and_resumes(interrupted, own_tasks, name):
    task = own_tasks[name]
    expected = interrupted(1, task.name)
    with pytest.raises(toushi.InputError, match="task=CLASS"):
        toushi.load("run")
    assert toushi.load("run", task=task).evaluate("data/reviews.tsv")["metrics"]["accuracy"] > 0.9
    toushi.resume("run", task=task)
    assert_ended_as(expected)
    toushi.resume("run", task=task, steps=42)  # from a checkpoint that today's toushi has saved
    assert log_of(Path("run"))[-1]["step"] == 42


def test_init_opens_an_old_run_with_the_users_class_of_its_name(interrupted, own_tasks):
    task = own_tasks["Classify"]
    interrupted(1, task.name)
    toushi.train(task, "data/reviews.tsv", init="run", out="tuned", lora=2, steps=2)
    toushi.resume("tuned", task=task, steps=3)  # with LoRA, this opens the old run again
    assert log_of(Path("tuned"))[-1]["step"] == 3


@pytest.fixture
def migrating_task(own_tasks):
    """Today's form of its labels cannot be read as the old one, nor the old as today's."""

    class Migrating(own_tasks["Classify"]):
        name = "classify"

        @classmethod
        def migrate(cls, version, read):
            return {"labels.json": "\n".join(json.loads(read("labels.json"))).encode()}

        def files(self):
            return self.tokenizer.files() | {"labels.json": "\n".join(self.labels).encode()}

        def restore(self, read):
            self.tokenizer = toushi.Tokenizer(read("tokenizer.model"))
            self.labels = read("labels.json").decode().split("\n")

    return Migrating


def test_load_and_init_migrate_in_memory(interrupted, migrating_task, monkeypatch):
    interrupted(1, "classify")
    before = Path("run/labels.json").read_bytes()
    labels = json.loads(before)
    assert toushi.load("run", task=migrating_task).predict(["dull"])[0] in labels
    monkeypatch.setattr(registry, "DEFINED", [*registry.DEFINED, migrating_task])
    toushi.train(migrating_task, "data/reviews.tsv", out="new", init="run", steps=1)
    assert Path("new/labels.json").read_text().split("\n") == labels
    assert (saved_version(), Path("run/labels.json").read_bytes()) == (1, before)


@pytest.mark.parametrize("replacements", [0, 1, 2, 3])
def test_an_upgrade_that_is_cut_short_leaves_a_whole_run(
    interrupted, migrating_task, monkeypatch, replacements
):
    expected = interrupted(1, "classify")
    labels = json.loads(Path("run/labels.json").read_bytes())
    Path("run/labels.json").chmod(0o600)
    mode = Path("run/labels.json").stat().st_mode
    replace = Path.replace
    allowed = iter(range(replacements))

    def replace_until_killed(self, target):
        if next(allowed, None) is None:
            raise SystemExit
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", replace_until_killed)
        toushi.resume("run", task=migrating_task)
    assert toushi.load("run", task=migrating_task).predict(["dull"])[0] in labels

    toushi.resume("run", task=migrating_task)
    assert_ended_as(expected)
    assert Path("run/labels.json").read_text().split("\n") == labels
    assert Path("run/labels.json").stat().st_mode == mode
    assert list(Path("run").glob(".*")) == []
