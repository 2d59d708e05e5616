from contextlib import nullcontext

import pytest
import torch
from torch.testing import assert_close

import toushi
from toushi.config.recipe import Recipe
from toushi.nn import Encoder, KeyValueCache, LanguageModel, Variant
from toushi.nn.positions import RelativePositions
from toushi.training.optimizers import build_optimizers

RELATIVE = Variant("pre", "relative", kv_heads=2, d_k=6)


def scrambled(model):
    for parameter in model.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return model.eval()


def test_buckets_worked_by_hand():
    def bucket_of(offset, causal):
        positions = RelativePositions(1, causal=causal)
        positions.table.data = torch.arange(32.0)[:, None]
        return positions(601, 601)[0, 0, 300, 300 + offset].item()

    offsets = [0, -1, 1, -7, -8, -11, -12, -16, -90, -91, -300, 300]
    assert [bucket_of(x, False) for x in offsets] == [0, 1, 17, 7, 8, 8, 9, 10, 14, 15, 15, 31]
    assert [bucket_of(x, True) for x in (1, 0, -15, -16, -19, -300)] == [0, 0, 15, 16, 17, 31]


def test_the_recorded_scores_have_the_bias():
    encoder = scrambled(Encoder(9, 10, 2, 4, 8, variant=RELATIVE))
    with toushi.record(encoder) as seen:
        encoder(torch.randint(1, 9, (2, 5)))
    names = ("query", "key", "relative.bias", "scores")
    query, key, bias, scores = (seen[f"layers.1.self_attention.{name}"] for name in names)
    assert_close(scores, query @ key.repeat_interleave(2, 1).mT / 6**0.5 + bias)
    assert torch.equal(bias, seen["layers.0.self_attention.relative.bias"])


def test_the_kernels_equal_the_formula_and_so_do_their_gradients():
    encoder = scrambled(Encoder(9, 10, 2, 4, 8, variant=RELATIVE))
    ids = torch.tensor([[1, 2, 3, 4], [5, 6, 0, 0], [0, 0, 0, 0]])
    results = []
    for context in (toushi.record(encoder), nullcontext()):
        with context:
            output = encoder(ids)
        results.append([output, *torch.autograd.grad(output.sum(), [*encoder.parameters()])])
    assert_close(*results, atol=1e-4, rtol=1e-4)
    with torch.no_grad():
        assert_close(encoder(ids), results[0][0])


def test_the_cache_changes_nothing():
    model = scrambled(LanguageModel(9, 10, 2, 4, 8, variant=RELATIVE))
    ids, cache = torch.randint(9, (2, 140)), KeyValueCache()
    in_steps = torch.cat([model(part, cache) for part in ids.split([3, 1, 135, 1], 1)], 1)
    assert_close(in_steps, model(ids))


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_adam_updates_the_one_table(optimizer):
    model = LanguageModel(9, 10, 2, 4, 8, variant=RELATIVE)
    table = model.decoder.layers[1].self_attention.relative.table
    recipe = Recipe(expected_epochs=1, most_epochs=1, optimizer=optimizer, lr=0.1)
    counts = [
        sum(weight is table for group in one.param_groups for weight in group["params"])
        for one in build_optimizers(model, recipe, torch.float32)
    ]
    assert counts[0] == sum(counts) == 1
