import random
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
import safetensors.torch
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi.doctor.fixes import FIXES
from toushi.messages import in_language

pytestmark = pytest.mark.slow

PAIRS = grammar_pairs()


@pytest.fixture
def findings(tmp_path):
    def of_a_run(pairs=PAIRS[:800], **settings):
        data = write_pairs(tmp_path / "pairs.tsv", pairs)
        with suppress(toushi.TrainingError):
            toushi.train(
                "translate", data, out=tmp_path / "run", **TINY | {"batch_tokens": 256} | settings
            )
        found = toushi.load(tmp_path / "run").diagnose()["findings"]
        for text in (
            x[part] for x in found if x["code"] != "looping-output" for part in ("evidence", "fix")
        ):
            assert in_language(text, "zh") != text  # the report shows it
        return {finding["code"]: finding["evidence"] for finding in found}

    return of_a_run


def test_a_huge_rate_explodes_and_the_report_and_the_terminal_say_so(findings, tmp_path, capsys):
    assert "exploding-gradients" in findings(steps=60, lr=5, optimizer="adam", clip=0)
    assert "exploding-gradients" in capsys.readouterr().err
    assert "exploding-gradients" in (tmp_path / "run/report.html").read_text("utf-8")


def test_a_tiny_rate_learns_nothing_and_loses_to_the_baseline(findings):
    assert {"not-learning", "loses-to-baseline"} <= findings(steps=30, lr=1e-8).keys()


def test_a_deep_post_norm_model_needs_warmup(findings):
    deep = {"norm": "post", "encoder_layers": 4, "decoder_layers": 4, "optimizer": "adam"}
    assert "no-warmup" in findings(steps=40, lr=0.02, warmup_steps=0, **deep)


def test_unrelated_sides_ignore_the_input(findings):
    targets = random.Random(1).sample([target for _, target in PAIRS], len(PAIRS))
    assert "input-ignored" in findings(
        [*zip((s for s, _ in PAIRS), targets, strict=True)], steps=60
    )


def test_memorising_a_few_pairs_is_overfitting(findings, tmp_path):
    valid = write_pairs(tmp_path / "valid.tsv", PAIRS[-60:])
    settings = {"steps": 200, "dropout": 0.0, "label_smoothing": 0.0, "average": 0.0}
    assert "overfitting" in findings(PAIRS[:12], valid=valid, weight_decay=0.1, **settings)


def test_shared_inputs_are_counted(findings, tmp_path):
    valid = write_pairs(tmp_path / "valid.tsv", PAIRS[770:820])
    assert "30 of 50" in findings(steps=1, valid=valid)["train-valid-overlap"]


@pytest.mark.parametrize(("start", "lost"), [(500, 0), (200, 1), (0, 1)])
def test_a_lost_line_is_placed(findings, start, lost):
    sides = [list(side) for side in zip(*PAIRS[:800], strict=True)]
    del sides[lost][start]
    evidence = findings([*zip(*sides, strict=False)], steps=1)["shifted-pairs"]
    assert int(re.search(r"line (\d+)", evidence)[1]) == pytest.approx(start + 1, abs=10)
    assert ("left out" in evidence) == (start > 400)


@pytest.mark.parametrize(
    ("ending", "factor", "code"),
    [("query.weight", 500, "saturated-attention"), ("attention.output.weight", 0, "input-ignored")],
)
def test_spoilt_weights_are_found(translator, tmp_path, ending, factor, code):
    weights = safetensors.torch.load_file(translator.path / "model.safetensors")
    weights = {name: x * factor if name.endswith(ending) else x for name, x in weights.items()}
    copy = shutil.copytree(translator.path, tmp_path / "copy")
    safetensors.torch.save_file(weights, copy / "model.safetensors")
    assert code in [finding["code"] for finding in toushi.load(copy).diagnose()["findings"]]


def test_a_barely_trained_model_loops(findings):
    assert "looping-output" in findings(steps=3, lr=1e-4)


def test_each_code_has_its_entry_in_the_manual():
    root = Path(toushi.__file__).parent
    sources = "".join(path.read_text("utf-8") for path in (root / "doctor").glob("*.py"))
    codes = {*FIXES, *re.findall(r'\.add\(\s*"([a-z-]+)"', sources)}
    manual = (Path(__file__).parents[2] / "docs/troubleshooting.md").read_text("utf-8")
    assert set(re.findall(r"^\| `([a-z-]+)`", manual, re.MULTILINE)) == codes
