"""The classes that chapters 13 to 19 build give the same results as toushi's own."""

import pytest
import torch
from guide.pages import run_chapter
from torch.testing import assert_close

from toushi import nn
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
