"""The classes that chapters 13 to 19 build give the same results as toushi's own."""

import shlex
from pathlib import Path

import pytest
import torch
from guide.pages import CHAPTERS, read_blocks, run_chapter
from samples import tagged_sentences
from torch.testing import assert_close

from toushi import nn
from toushi.comparison.significance import compare_outcomes
from toushi.data import datasets
from toushi.models.outputs import Outcome, Outcomes
from toushi.nn.norms import RMSNorm
from toushi.training.optimizers import Muon


def randomise(module):
    """Gains of 1 and biases of 0 would hide a norm or a bias that is in the wrong place."""
    torch.manual_seed(0)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return module


def test_the_pre_norm_stack():
    page = randomise(run_chapter(13)["PreNormStack"](16, 2, 4, 32))
    variant = nn.Variant(norm="pre")
    layers = [nn.EncoderLayer(16, 4, 32, dropout=0.0, variant=variant) for _ in range(2)]
    ours = nn.Stack(layers, 16, variant=variant)
    weights = {
        name.replace("attention_norm", "self_residual.norm").replace(
            "feed_norm", "feed_residual.norm"
        ): weight
        for name, weight in page.state_dict().items()
    }
    ours.load_state_dict(weights)
    x, mask = torch.randn(2, 5, 16), nn.causal_mask(5)
    assert_close(page(x, mask), ours(x, mask))


def test_rotary_attention():
    page = randomise(run_chapter(14)["RotaryAttention"](16, 2))
    ours = nn.MultiHeadAttention(16, 2, rotary=True)
    ours.load_state_dict(page.state_dict())
    x, mask = torch.randn(2, 5, 16), nn.causal_mask(5)
    assert_close(page(x, mask), ours(x, mask=mask))
    heads = torch.randn(2, 2, 5, 8)
    assert_close(page.rotary(heads, start=7), ours.rotary(heads, start=7))


@pytest.mark.parametrize("shape", [(8, 8), (6, 20), (20, 6)])
def test_muons_steps(shape):
    page_muon = run_chapter(15)["Muon"]
    torch.manual_seed(0)
    page = torch.randn(shape)
    ours = page.clone()
    optimizers = page_muon([page], 0.1, 0.2), Muon([ours], 0.1, 0.2, torch.float32)
    for _ in range(3):
        page.grad = torch.randn(shape)
        ours.grad = page.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert_close(page, ours, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("dtype", "size"), [(torch.float32, 0.01), (torch.float16, 500)])
def test_rms_norm(dtype, size):
    page = randomise(run_chapter(16)["RMSNorm"](16))
    ours = RMSNorm(16, epsilon=1e-5)
    ours.load_state_dict(page.state_dict())
    x = (size * torch.randn(2, 5, 16)).to(dtype)
    assert_close(page(x), ours(x))


def test_swiglu():
    page = randomise(run_chapter(17)["SwiGLU"](16, 24))
    ours = nn.FeedForward(16, 24, variant=nn.Variant(activation="silu", bias=False, gated=True))
    ours.load_state_dict(page.state_dict())
    x = torch.randn(2, 5, 16)
    assert_close(page(x), ours(x))


@pytest.mark.parametrize("kv_heads", [1, 2, 4])
def test_grouped_query_attention_and_its_cache(kv_heads):
    page = randomise(run_chapter(18)["GroupedQueryAttention"](16, 4, kv_heads))
    ours = nn.MultiHeadAttention(16, 4, kv_heads=kv_heads)
    ours.load_state_dict(page.state_dict())
    x, cache = torch.randn(2, 5, 16), nn.KeyValueCache()
    first, past = page(x[:, :3])
    rest, past = page(x[:, 3:], past)
    assert_close(torch.cat([first, rest], dim=1), ours(x, mask=nn.causal_mask(5), cache=cache))
    assert_close(past, cache.past[ours])


def test_the_hand_made_t_test_is_that_of_compare():
    page = run_chapter(19)

    def make_runs(scores):  # all of a run's examples score alike, so only the seeds vary
        outcomes = [Outcome("", "", "", score, [score, 1]) for score in scores.tolist()]
        return [Outcomes("accuracy", dict.fromkeys(range(10), outcome)) for outcome in outcomes]

    result = compare_outcomes(make_runs(page["a"]), make_runs(page["b"]), lower_is_better=False)
    assert result["interval"] == pytest.approx(page["interval"], abs=0.005)
    assert not result["significant"]


@pytest.mark.slow
def test_the_experiment_with_a_layer_of_your_own(cli, tmp_path, monkeypatch):
    def download(name, out):
        (out / name).mkdir(parents=True)
        paths = [out / name / file for file in datasets.DATASETS[name].files]
        for seed, path in enumerate(paths):
            rows = [
                "".join(
                    f"{n}\t{word}\t_\t{tag}" + "\t_" * 6 + "\n"
                    for n, (word, tag) in enumerate(sentence, 1)
                )
                for sentence in tagged_sentences(60, seed)
            ]
            path.write_text("\n".join(rows), "utf-8")
        return paths

    monkeypatch.setattr(datasets, "download", download)
    monkeypatch.chdir(tmp_path)
    blocks = read_blocks(CHAPTERS[19])
    layer = next(code for _, code in blocks if code.startswith("# my_layer.py"))
    Path("my_layer.py").write_text(layer, "utf-8")
    commands = "".join(code for kind, code in blocks if kind == "sh")
    for line in commands.replace("--steps 100", "--steps 2").splitlines():
        result = cli(*shlex.split(line)[1:])
        assert result.code == 0, result.err
    assert Path("compare.html").is_file()

    Path("my_layer.py").write_text(
        layer.replace("expand(x)", "expand(x - x.mean(1, keepdim=True))"), "utf-8"
    )
    train = next(line for line in commands.splitlines() if "train" in line and "--modify" in line)
    refused = cli(*shlex.split(train.replace("runs/squared", "runs/leak"))[1:])
    assert refused.code == 2
    assert "padding" in refused.err
