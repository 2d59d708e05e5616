"""Each example computes what its paper says."""

import math

import torch
from own_layers import example
from torch.nn import functional as F
from torch.testing import assert_close

import toushi
from toushi.nn import Encoder, Variant, causal_mask, merge_heads

IDS = torch.arange(1, 13)[None]
ATTENTION = "layers.0.self_attention"


def encoder():
    return Encoder(20, 32, 1, 4, 16, variant=Variant("pre", "none")).eval()


def test_alibi_adds_its_slopes_to_torchs_attention():
    model = encoder()
    with toushi.record(model) as seen:
        model(IDS)
    slopes = [1 / 4, 1 / 16, 1 / 64, 1 / 256]
    bias = torch.tensor([[[-m * abs(i - j) for j in range(12)] for i in range(12)] for m in slopes])
    q, k, v = (seen[f"{ATTENTION}.{name}"] for name in ("query", "key", "value"))
    heads = F.scaled_dot_product_attention(q, k, v, bias.masked_fill(~causal_mask(12), -math.inf))
    wanted = model.get_submodule(ATTENTION).output(merge_heads(heads))
    with toushi.record(example("alibi")(model)) as seen:
        model(IDS, causal_mask(12))
    assert_close(seen[f"{ATTENTION}.output"], wanted)


def test_the_window_hides_all_but_the_neighbours():
    model = example("sliding_window")(encoder(), size=3)
    with toushi.record(model) as seen:
        model(IDS)
    wanted = [[abs(i - j) < 3 for j in range(12)] for i in range(12)]
    assert (seen[f"{ATTENTION}.attention.weights"][0, 0] > 0).tolist() == wanted


def test_each_token_gets_the_mix_of_its_two_best_experts():
    mixture = example("experts")(encoder()).layers[0].feed_forward
    x = torch.randn(2, 5, 32)
    for token, output in zip(x.flatten(0, 1), mixture(x).flatten(0, 1), strict=True):
        shares = mixture.router(token).softmax(-1)
        best = shares.argsort()[-2:]
        mixed = sum(shares[number] * mixture.experts[number](token) for number in best)
        assert_close(output, mixed / shares[best].sum())
