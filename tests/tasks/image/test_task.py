import json
import shutil

import numpy as np
import pytest
from PIL import Image
from samples import TINY, bar_pictures
from sklearn.metrics import confusion_matrix

import toushi


def test_classes_match_by_name_and_the_matrix_is_sklearns(tmp_path, cli):
    for name, level in {"1": 20, "2": 120, "10": 230}.items():
        (tmp_path / "train" / name).mkdir(parents=True)
        for number in range(10):
            Image.new("L", (8, 8), level + number).save(tmp_path / f"train/{name}/{number}.png")
    shutil.copytree(tmp_path / "train/2", tmp_path / "valid/2")
    data, valid = tmp_path / "train", tmp_path / "valid"
    run = toushi.train("image", data, valid=valid, out=tmp_path / "run", steps=60, **TINY)
    assert run.evaluate(valid)["by_class"] == {"2": {"accuracy": 1.0, "count": 10}}

    shutil.copy(data / "1/0.png", data / "10/misfiled.png")
    paths = sorted(data.glob("*/*.png"))
    wanted = confusion_matrix([path.parent.name for path in paths], run.predict(paths))
    assert [[*row.values()] for row in run.evaluate(data)["confusion"].values()] == wanted.tolist()
    assert wanted[1, 0] == 1

    found = json.loads(cli("predict", run.path, paths[0], "--json").out)
    assert found["output"] == found["top"][0]["output"] == "1"
    assert sum(entry["probability"] for entry in found["top"]) == pytest.approx(1)
    assert cli("predict", run.path, stdin=f"\n{paths[0]}\n".encode()).out == "\n1\n"


def test_a_table_trains_like_its_folder(tmp_path):
    drawn = bar_pictures(tmp_path / "photos", 30, seed=0)
    paths = sorted((path for path, _, _ in drawn), key=lambda path: path.parts)
    rows = [f"{p.parent.name};photos\\{p.parent.name}\\{p.name}" for p in paths]
    (tmp_path / "a.csv").write_text("\r\n".join(["My photos", "", "Label;File", *rows]))
    weights = []
    for data in ("photos", "a.csv"):
        out = tmp_path / f"{data}-run"
        toushi.train(
            "image", tmp_path / data, out=out, steps=3, stem="patch", image_size=15, **TINY
        )
        weights.append((out / "model.safetensors").read_bytes())
    assert weights[0] == weights[1]


def test_flips_are_off_when_asked_or_when_they_change_the_class(tmp_path):
    for name, step in {"left": 1, "right": -1}.items():
        (tmp_path / "arrows" / name).mkdir(parents=True)
        for number in range(20):
            ramp = np.tile(np.arange(8, dtype=np.uint8) * 20 + number, (8, 1))[:, ::step]
            Image.fromarray(ramp).save(tmp_path / f"arrows/{name}/{number}.png")
    bar_pictures(tmp_path / "bars", 200, seed=0)

    def flips(data, **settings):
        out = tmp_path / "run"
        toushi.train("image", tmp_path / data, out=out, steps=1, overwrite=True, **settings)
        return json.loads((out / "task.json").read_text())["flips"]

    assert [flips("bars"), flips("bars", flips=False), flips("arrows")] == [True, False, False]


def test_bad_folders_and_tables_are_refused_by_name(tmp_path, cli):
    bar_pictures(tmp_path / "one", 1, seed=0)
    bar_pictures(tmp_path / "parts/train", 4, seed=0)
    (tmp_path / "none/cat").mkdir(parents=True)
    (tmp_path / "a.tsv").write_text("one/lying/0.png\tcat\nlost.png\tdog\n")
    causes = {
        "one": "this has 1 (lying)",
        "none": "one folder for each class",
        "parts": "not classes",
        "a.tsv": "line 2: no such image file: lost.png",
    }
    for data, cause in causes.items():
        result = cli("train", "image", tmp_path / data, "--out", tmp_path / "run")
        assert result.code == 2 and cause in result.err and data in result.err
        assert not (tmp_path / "run").exists()
