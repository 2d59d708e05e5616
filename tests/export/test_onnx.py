import io
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from own_layers import replacing
from PIL import Image

import toushi
from toushi.data.readers.images import read_image
from toushi.export import onnx
from toushi.modifying.modifier import load_modifier

pytestmark = pytest.mark.slow


def example_output(run, text, folder):
    run.export(folder, "onnx")
    assert "toushi" not in (folder / "example.py").read_text("utf-8")
    command = [sys.executable, "-X", "utf8", "example.py"]
    return subprocess.check_output(command, cwd=folder, input=text.encode()).decode().strip()


def test_a_tagger_runs_at_any_batch_and_length(run_of, tmp_path):
    run, text = run_of("tag")[0], "we may go with Blorp Strn"
    assert example_output(run, text, tmp_path).split() == run.predict([text])[0]
    ids = torch.randint(1, 20, (5, 700, 10))
    (logits,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"ids": ids.numpy()}
    )
    torch.testing.assert_close(torch.from_numpy(logits), run.model(ids), atol=1e-3, rtol=0)


def test_a_text_classifier_has_the_same_label_and_confidence(run_of, tmp_path):
    run, text = run_of("classify")[0], "这部 film was Blorp"
    label, confidence = example_output(run, text, tmp_path).split("\t")
    ours = next(run.predictions([[text]]))
    assert (label, float(confidence)) == (
        ours.output,
        pytest.approx(ours.details["confidence"], abs=1e-3),
    )


def test_an_image_classifier_names_the_same_class(run_of, tmp_path):
    run, case = run_of("image")
    assert [example_output(run, case.inputs[1], tmp_path)] == run.predict(case.inputs[1:2])


def test_the_example_prepares_any_picture_as_predict_does(run_of, tmp_path, monkeypatch):
    run_of("image")[0].export(tmp_path, "onnx")
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).integers(256, size=(300, 300, 4), dtype=np.uint8)
    Image.fromarray(noise).save("clear.png")
    Image.fromarray(noise[..., 0].astype(np.uint16) * 257).save("deep.png")
    Image.fromarray(noise[..., :3]).save("large.jpg")
    for name in ("clear.png", "deep.png", "large.jpg"):
        monkeypatch.setattr(sys, "stdin", io.StringIO(name))
        assert np.array_equal(runpy.run_path("example.py")["pixels"], read_image(Path(name), 16))


def test_a_forecaster_answers_in_the_files_units(run_of, tmp_path):
    run, case = run_of("forecast")
    theirs = pd.read_csv(io.StringIO(example_output(run, case.test.as_posix(), tmp_path)))
    ours = pd.DataFrame(run.predict([case.test])[0])
    for name in ("load", "heat"):
        assert theirs[name].tolist() == pytest.approx(ours[name].tolist(), rel=1e-5, abs=1e-3)


def test_an_export_that_disagrees_is_not_kept(run_of, tmp_path, monkeypatch):
    write = onnx._write_graph

    def then_change_the_model(graph, axes, path):
        write(graph, axes, path)
        graph.module.output.bias += 1

    monkeypatch.setattr(onnx, "_write_graph", then_change_the_model)
    with pytest.raises(toushi.InputError, match="differ"):
        run_of("image")[0].export(tmp_path / "out", "onnx")
    assert not list(tmp_path.iterdir())


def test_the_wrong_format_for_a_task_is_refused(cli, run_of, translator, tmp_path):
    assert (
        "ONNX export is for"
        in cli("export", translator.path, "--format", "onnx", "--out", tmp_path).err
    )
    with pytest.raises(toushi.InputError, match="CTranslate2 runs"):
        run_of("tag")[0].export(tmp_path)


def test_an_own_layer_whose_trace_misses_a_branch_is_refused(run_of, tmp_path):
    class DoublesLongTexts(torch.nn.Module):
        def forward(self, x):
            return 2 * x if x.size(1) > 60 else x

    run = toushi.load(run_of("classify")[0].path, device="cpu")
    modifier = load_modifier(replacing("feed_forward", lambda width: DoublesLongTexts()))
    run.model = modifier.apply(run.model, seed=0).model
    with pytest.raises(toushi.InputError, match="nothing was written"):
        run.export(tmp_path / "onnx", "onnx")
    assert not (tmp_path / "onnx").exists()
