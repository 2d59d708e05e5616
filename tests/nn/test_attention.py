import math

import pytest
import torch
from torch.testing import assert_close

import toushi
from toushi.kernels.attention import fast_attention
from toushi.nn import MultiHeadAttention, causal_mask, scaled_dot_product_attention
from toushi.nn.masks import broadcast_mask
from toushi.nn.positions import PositionalEncoding, RotaryPositions


def kernel(query, key, value, mask=None):
    return fast_attention(query, key, value, broadcast_mask(mask, query, key), 0.0)


BOTH_PATHS = pytest.mark.parametrize("attend", [kernel, scaled_dot_product_attention])


@BOTH_PATHS
def test_a_case_worked_by_hand(attend):
    query = torch.tensor([[[2.0, 0, 0, 0]]])
    key = torch.tensor([[[math.log(3), 0, 0, 0], [0, 5, 0, 0]]])  # scores ln 3 and 0: 3/4 and 1/4
    value = torch.tensor([[[4.0], [8.0]]])
    assert attend(query, key, value).item() == pytest.approx(5.0)


def test_fused_and_written_out_agree_in_values_and_gradients():
    inputs = [torch.randn(3, 4, length, 8, requires_grad=True) for length in (5, 7, 7)]
    mask, direction = torch.rand(3, 5, 7) > 0.4, torch.randn(3, 4, 5, 8)
    fused, plain = kernel(*inputs, mask), scaled_dot_product_attention(*inputs, mask)
    assert_close(fused, plain)
    gradients = [torch.autograd.grad(output, inputs, direction) for output in (fused, plain)]
    assert_close(*gradients)


def test_the_fused_kernel_runs_unless_someone_is_recording(monkeypatch):
    calls, fused = [], torch.nn.functional.scaled_dot_product_attention
    monkeypatch.setattr(
        "torch.nn.functional.scaled_dot_product_attention", lambda *a: calls.append(1) or fused(*a)
    )
    attention, x = MultiHeadAttention(8, 2), torch.randn(1, 3, 8)
    with toushi.record(attention):
        attention(x)
    assert not calls
    attention(x)
    assert calls


@BOTH_PATHS
def test_a_query_with_nothing_to_see_gives_zeros_and_finite_gradients(attend):
    inputs = [torch.randn(2, 2, 3, 4, requires_grad=True) for _ in range(3)]
    mask = torch.ones(2, 3, 3, dtype=torch.bool)
    mask[0, 1] = False
    output = attend(*inputs, mask)
    assert output[0, :, 1].count_nonzero() == 0
    assert all(g.isfinite().all() for g in torch.autograd.grad(output.sum(), inputs))


@pytest.mark.parametrize("batch", [1, 4])  # the sizes at which a wrong mask would broadcast
@pytest.mark.parametrize("shape", [(5, 5), ("b", 5), ("b", 1, 1, 5), ("b", 4, 5, 5), ("b", 5, 1)])
def test_a_mask_of_another_shape_is_refused(batch, shape):
    mask = torch.ones([batch if size == "b" else size for size in shape], dtype=torch.bool)
    with pytest.raises(ValueError, match=rf"\(batch, queries, keys\) = \({batch}, 5, 5\)"):
        MultiHeadAttention(16, 4)(torch.randn(batch, 5, 16), mask=mask)


def test_a_mask_of_numbers_is_refused():
    with pytest.raises(ValueError, match="boolean"):
        scaled_dot_product_attention(*torch.randn(3, 1, 5, 4), causal_mask(5).float())
    with pytest.raises(ValueError, match="boolean"):
        MultiHeadAttention(16, 4)(torch.randn(1, 5, 16), mask=causal_mask(5).float())


def test_heads_must_divide_the_width():
    with pytest.raises(ValueError, match=r"d_model=10 .* n_heads=4"):
        MultiHeadAttention(10, 4)


def test_attention_dropout_is_off_in_eval_mode():
    attention, x = MultiHeadAttention(8, 2, dropout=0.5), torch.randn(2, 6, 8)
    assert not torch.equal(attention(x), attention(x))
    assert torch.equal(attention.eval()(x), attention(x))


@pytest.mark.parametrize("width", [6, 7])
def test_sinusoids_follow_the_paper(width):
    table = PositionalEncoding(width, 50)(torch.zeros(1, 50, width))[0]
    for position, column in [(0, 0), (0, 1), (7, 2), (49, 5), (13, width - 1)]:
        angle = position / 10000 ** (column // 2 * 2 / width)
        wanted = math.cos(angle) if column % 2 else math.sin(angle)
        assert table[position, column].item() == pytest.approx(wanted, abs=1e-6)


def test_rotary_scores_depend_on_distance_alone():
    rotary, query, key = RotaryPositions(8), torch.randn(1, 1, 1, 8), torch.randn(1, 1, 1, 8)

    def score(query_at, key_at):
        return (rotary(query, query_at) * rotary(key, key_at)).sum().item()

    assert score(5, 2) == pytest.approx(score(2003, 2000), abs=1e-4)
    assert score(5, 2) != pytest.approx(score(5, 3), abs=1e-2)


@pytest.mark.parametrize("masked", [False, True])
def test_the_bfloat16_kernel_follows_the_formula(masked):
    inputs, mask = torch.randn(3, 2, 2, 5, 8), torch.rand(2, 5, 5) > 0.5 if masked else None
    fast = kernel(*inputs.bfloat16(), mask)
    assert_close(fast.float(), scaled_dot_product_attention(*inputs, mask), atol=0.05, rtol=0)


def test_a_cache_takes_both_spellings_of_self_attention():
    attention, x = MultiHeadAttention(8, 2), torch.randn(1, 3, 8)
    for times in (1, 3):
        cache = toushi.nn.KeyValueCache()
        steps = [attention(*[token] * times, cache=cache) for token in x.split(1, dim=1)]
        assert_close(torch.cat(steps, dim=1), attention(x, mask=causal_mask(3)))


def test_a_cache_projects_the_source_only_once():
    attention, cache, calls = MultiHeadAttention(8, 2), toushi.nn.KeyValueCache(), []
    x, source = torch.randn(1, 3, 8), torch.randn(1, 4, 8)
    wanted = attention(x, source)
    attention.key.register_forward_hook(lambda *_: calls.append(1))
    steps = [attention(token, source, cache=cache) for token in x.split(1, dim=1)]
    assert_close(torch.cat(steps, dim=1), wanted)
    assert len(calls) == 1
