from contextlib import nullcontext

import pytest
import torch
from torch.nn import functional as F

import toushi
from toushi.nn import (
    FeedForward,
    KeyValueCache,
    LanguageModel,
    MultiHeadAttention,
    Variant,
    causal_mask,
)


@pytest.mark.parametrize("bias", [False, True])
def test_layer_norm_equals_torchs_in_values_and_gradients(bias, monkeypatch):
    ours = Variant(bias=bias, norm_epsilon=0.1).build_norm(8)
    theirs = torch.nn.LayerNorm(8, 0.1, bias=bias)
    for weight in theirs.parameters():
        torch.nn.init.normal_(weight)
    ours.load_state_dict(theirs.state_dict())
    x, direction = (3 + torch.randn(2, 5, 8)).requires_grad_(), torch.randn(2, 5, 8)
    wanted = theirs(x)
    assert torch.equal(ours(x), wanted)

    monkeypatch.delattr(F, "layer_norm")  # so only the formula can run
    with toushi.record(ours):
        found = ours(x)
        assert ours((1000 * x).half()).isfinite().all()
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(
        torch.autograd.grad(found, [x, *ours.parameters()], direction),
        torch.autograd.grad(wanted, [x, *theirs.parameters()], direction),
    )


def test_rms_norm_equals_torchs():
    ours, theirs = Variant(rms_norm=True, norm_epsilon=0.1).build_norm(8), torch.nn.RMSNorm(8, 0.1)
    ours.weight.data = theirs.weight.data = torch.randn(8)
    x = 3 + torch.randn(2, 5, 8)
    torch.testing.assert_close(ours(x), theirs(x))
    assert ours((1000 * x).half()).abs().min() > 0


def test_a_gated_layer_is_swiglu():
    layer = FeedForward(4, 6, variant=Variant(activation="silu", bias=False, gated=True))
    x = torch.randn(2, 3, 4)
    gate = x @ layer.gate.weight.T
    hidden = gate / (1 + (-gate).exp()) * (x @ layer.expand.weight.T)
    torch.testing.assert_close(layer(x), hidden @ layer.contract.weight.T)


@pytest.mark.parametrize("is_watched", [False, True])
@pytest.mark.parametrize("mask", [None, causal_mask(5), torch.eye(2, 5)[:, None] == 0])
@pytest.mark.parametrize("groups", [1, 2])
def test_grouped_queries_equal_torchs(is_watched, mask, groups):
    q = torch.randn(2, 6, 5, 4, requires_grad=True)
    k, v = torch.randn(2, 2, groups, 5, 4, requires_grad=True)
    attention = MultiHeadAttention(24, 6, kv_heads=groups)
    with toushi.record(attention) if is_watched else nullcontext():
        ours = attention.attend(q, k, v, mask)
    mask = None if mask is None else mask[:, None]
    theirs = F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), (q, k, v)) for x in (ours, theirs)))


def test_the_cache_holds_only_the_groups():
    model = LanguageModel(9, 16, 2, 4, 8, variant=Variant("pre", "rotary", kv_heads=2)).eval()
    ids, cache = torch.randint(9, (2, 6)), KeyValueCache()
    in_steps = torch.cat([model(part, cache) for part in ids.split([3, 1, 2], 1)], 1)
    torch.testing.assert_close(in_steps, model(ids))
    assert {key.shape for key, _ in cache.past.values()} == {(2, 2, 6, 4)}


@pytest.mark.parametrize("name", ["n_heads", "d_model"])
def test_unequal_groups_are_refused(pairs_file, tmp_path, name):
    with pytest.raises(toushi.InputError, match="not divisible by --kv-heads 3"):
        toushi.train("lm", pairs_file, out=tmp_path / "run", kv_heads=3, **{name: 8})
