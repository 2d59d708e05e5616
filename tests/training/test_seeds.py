import json
import shutil

import pytest
import torch
from samples import TINY, log_of, reviews, snapshot, write_pairs

import toushi
from toushi.runs.folder import RunFolder


def train(data, out, **keywords):
    return toushi.train("classify", data, out=out, **{"steps": 2, **TINY, **keywords})


def stop_at(seed):
    def stop(row):
        if row["seed"] == seed:
            raise KeyboardInterrupt

    return stop


def list_names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture(scope="module")
def trained_seeds(once):
    def make(folder):
        data = write_pairs(folder / "reviews.tsv", reviews(40, 0))
        return data, [run.path for run in train(data, folder / "a", seed=9, seeds=3)]

    return once("seeds", make)


@pytest.fixture
def data(trained_seeds):
    return trained_seeds[0]


@pytest.fixture
def folder(trained_seeds, tmp_path):
    return shutil.copytree(trained_seeds[1][0].parent, tmp_path / "a")


def test_each_run_is_what_its_seed_gives_alone_on_one_validation_split(trained_seeds, tmp_path):
    data, runs = trained_seeds
    assert [run.name for run in runs] == ["seed-9", "seed-10", "seed-11"]
    assert log_of(runs[1]) == log_of(train(data, tmp_path / "alone", seed=10).path)
    assert len({(run / "model.safetensors").read_bytes() for run in runs}) == 3
    assert len({(run / "checkpoint/probe.safetensors").read_bytes() for run in runs}) == 1


def test_an_interrupted_folder_is_finished_to_the_same_end(cli, capsys, data, folder, tmp_path):
    out = tmp_path / "b"
    with pytest.raises(KeyboardInterrupt):
        train(data, out, seed=9, seeds=3, callback=stop_at(10))
    assert f"To finish all the runs: toushi resume {out}\n" in capsys.readouterr().err
    assert f"toushi resume {out}\n" in cli("compare", folder, out, data).err
    assert cli("resume", out).code == 0
    assert list_names(out) == list_names(folder)
    assert all(log_of(out / name) == log_of(folder / name) for name in list_names(out))


@pytest.mark.slow
def test_an_interrupted_extension_is_finished_too(folder):
    shutil.rmtree(folder / "seed-11")
    with pytest.raises(KeyboardInterrupt):
        toushi.resume(folder, steps=10, callback=stop_at(9))
    assert [log_of(run.path)[-1]["step"] for run in toushi.resume(folder)] == [10, 10, 10]


@pytest.mark.slow
def test_no_seed_is_trained_on_other_data(tmp_path):
    data = write_pairs(tmp_path / "reviews.tsv", reviews(40, 0))
    with pytest.raises(toushi.InputError, match="changed or gone since the first seed"):
        train(data, tmp_path / "a", seeds=2, callback=lambda _: write_pairs(data, reviews(40, 1)))


def add_gain(model):
    model.output = torch.nn.Sequential(model.output, torch.nn.PReLU())
    return model


@pytest.mark.slow
def test_the_missing_seeds_get_the_layers_of_the_first(data, folder, tmp_path):
    out = tmp_path / "b"
    train(data, out, seeds=2, modify=add_gain)
    shutil.rmtree(out / "seed-2")
    with pytest.raises(toushi.InputError, match="add_gain"):
        toushi.resume(out)
    assert "PReLU" in repr(toushi.resume(out, modify=add_gain)[1].model)

    toushi.compare(folder, out, data, modify=add_gain, output=tmp_path / "page.html")
    assert "add_gain" in (tmp_path / "page.html").read_text("utf-8")
    shutil.rmtree(folder / "seed-11")
    with pytest.raises(toushi.InputError, match="without --modify"):
        toushi.resume(folder, modify=add_gain)


def test_a_command_that_needs_one_run_names_one(cli, data, folder, tmp_path):
    for command in (
        ["predict", folder, "good"],
        ["evaluate", folder, data],
        ["doctor", folder],
        ["train", "classify", data, "--init", folder, "--out", tmp_path / "b"],
    ):
        result = cli(*command)
        assert result.code == 2
        assert f"such as {folder / 'seed-9'}." in result.err


def test_a_refusal_loses_nothing(data, folder, tmp_path):
    before = snapshot(folder)
    (empty := tmp_path / "empty.tsv").touch()
    for file, keywords, message in [
        (data, {}, "already holds runs"),
        (empty, {"overwrite": True}, "empty.tsv"),
        (data, {"overwrite": True, "init": folder / "seed-10"}, "would replace"),
        (data, {"overwrite": True, "seed": 2**32 - 1}, "--seed must be"),
    ]:
        with pytest.raises(toushi.InputError, match=message):
            train(file, folder, seeds=2, **keywords)
    with RunFolder(folder / "seed-9").lock(), pytest.raises(toushi.InputError, match="Another"):
        train(data, folder, seeds=2, overwrite=True)
    assert snapshot(folder) == before
    assert list_names(folder) == ["seed-10", "seed-11", "seed-9"]


@pytest.mark.slow
def test_overwriting_leaves_no_old_run_and_all_of_the_users_files(data, folder):
    (notes := folder / "seed-9/notes.txt").write_text("mine")
    train(data, folder, seed=8, seeds=2, steps=1, overwrite=True)
    assert list_names(folder) == ["seed-8", "seed-9"]
    assert (notes.read_text(), len(log_of(notes.parent))) == ("mine", 1)

    train(data, notes.parent, seeds=1, steps=1, overwrite=True)  # in place of a single run
    assert list_names(notes.parent) == ["notes.txt", "seed-1"]


def test_a_single_run_replaces_the_seeds_only_with_overwrite(data, folder):
    (folder / "seed-9/notes.txt").write_text("mine")
    before = snapshot(folder)
    with pytest.raises(toushi.InputError, match="already holds runs"):
        train(data, folder)
    with RunFolder(folder / "seed-10").lock(), pytest.raises(toushi.InputError, match="Another"):
        train(data, folder, overwrite=True)
    assert snapshot(folder) == before
    assert list_names(folder) == ["seed-10", "seed-11", "seed-9"]

    train(data, folder, steps=1, overwrite=True)
    assert [path.name for path in folder.glob("seed-*/*")] == ["notes.txt"]
    assert len(log_of(toushi.load(folder).path)) == 1


def test_compare_takes_folders_runs_and_lists(cli, data, folder):
    runs = [toushi.load(folder / f"seed-{seed}") for seed in (9, 10, 11)]
    scores = [run.evaluate(data)["metrics"]["accuracy"] for run in runs]
    result = json.loads(cli("compare", folder, runs[0].path, data, "--json").out)
    assert result["runs"] == [str(folder), str(runs[0].path)]
    assert result["seeds"] == [[9, 10, 11], [9]]
    assert result["seed_scores"] == [pytest.approx(scores), pytest.approx(scores[:1])]
    assert result["difference"] == pytest.approx(scores[0] - sum(scores) / 3)
    assert "a single run" in result["verdict"]
    assert toushi.compare(runs, runs[0], data) == result
    with pytest.raises(toushi.InputError, match="same seed"):
        toushi.compare([runs[0], runs[0]], runs[1], data)


@pytest.mark.slow
def test_compare_says_when_a_sides_runs_differ_in_more_than_the_seed(cli, data, folder):
    toushi.resume(folder / "seed-10", steps=3)
    assert "more than their seeds: steps." in cli("compare", folder, folder / "seed-9", data).err


@pytest.mark.slow
@pytest.mark.parametrize(("lang", "verdict"), [("en", "may be chance"), ("zh", "偶然")])
def test_the_page_has_a_curve_for_each_run(cli, open_page, data, folder, tmp_path, lang, verdict):
    other = shutil.copytree(folder, tmp_path / "&lt;b")
    file = tmp_path / "page.html"
    assert cli("compare", folder, other, data, "--output", file, "--lang", lang).code == 0
    page = open_page(file)
    assert verdict in page.inner_text("#verdict")
    assert str(other) in page.inner_text("main")
    lines = page.locator("figure").last.locator("path.line").all()
    assert [line.get_attribute("d").count("M") for line in lines] == [3, 3]
    assert cli("compare", folder, other, data, "--output", folder / "seed-9/report.html").code == 2
