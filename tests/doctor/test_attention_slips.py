"""Each slip is named however the attention is written, and no right way to write it is blamed."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from toushi.doctor.attention import find_attention_slips
from toushi.doctor.subject import Subject

WIDTH, HEADS, D_K = 32, 4, 8


def split(x):
    return x.unflatten(-1, (HEADS, D_K)).transpose(1, 2)


def join(x):
    return x.transpose(1, 2).flatten(2)


def rotate(x):
    angles = torch.arange(x.size(2))[:, None] * torch.linspace(0.1, 1, D_K // 2).repeat(2)
    return (
        x * angles.cos() + torch.cat([-x[..., D_K // 2 :], x[..., : D_K // 2]], -1) * angles.sin()
    )


def by_matmul(q, k, v, scale=D_K**-0.5, axis=-1):
    return F.dropout((q @ k.mT * scale).softmax(axis), 0.0) @ v


def by_einsum(q, k, v, scale=D_K**-0.5, axis=1):
    scores = torch.einsum("bhqd,bhkd->qkbh", [q, k]) * scale
    return torch.einsum("qkbh,bhkd->bhqd", nn.Softmax(axis)(scores), v)


def by_bmm(q, k, v, scale=D_K**-0.5, axis=2):
    scores = torch.bmm(q.flatten(0, 1), k.flatten(0, 1).mT)
    scores *= scale
    return torch.bmm(F.softmax(scores, dim=axis), v.flatten(0, 1)).view(v.shape)


def fused(q, k, v, scale=None):
    return F.scaled_dot_product_attention(q, k, v, scale=scale)


def with_shared_keys(q, k, v):
    scores = torch.einsum("bqhd,bkd->bqhk", q.transpose(1, 2), k[:, 0]) / D_K**0.5
    return torch.einsum("bqhk,bkd->bhqd", scores.softmax(-1), v[:, 0])


def in_windows(q, k, v):
    q, k, v = (F.pad(x, (0, 0, 0, 1)).unflatten(2, (2, 4)) for x in (q, k, v))
    return by_matmul(q, k, v).flatten(2, 3)[:, :, :-1]


class Encoder(nn.Module):
    """Only its second layer has the attention under test."""

    def __init__(self, attend, split=split, join=join, gains=(1, 1, 1)):
        super().__init__()
        self.attend, self.split, self.join = attend, split, join
        self.words = nn.Embedding(50, WIDTH)
        self.first = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.projections = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in gains)
        for projection, gain in zip(self.projections, gains, strict=True):
            projection.weight.data *= gain
            projection.bias.data.zero_()
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, ids):
        x = self.words(ids)
        x = x + self.first(x, x, x)[0]
        return x + self.out(self.join(self.attend(*(self.split(p(x)) for p in self.projections))))


def slips(model, kind="encoder"):
    return list(find_attention_slips(Subject(model.eval(), kind, 50)))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("gain", [1, 0.05])
@pytest.mark.parametrize("attend", [by_matmul, by_einsum, by_bmm, fused])
def test_each_slip_is_named_in_each_style(attend, gain):
    def found(attend=attend, **changes):
        return slips(Encoder(attend, gains=[gain] * 3, **changes))

    assert found() == []
    assert found(lambda *x: attend(*x, scale=1)) == ["no-scaling"]
    assert found(split=lambda x: x.view(len(x), HEADS, -1, D_K)) == ["head-split"]
    assert found(join=lambda x: x.reshape(len(x), -1, WIDTH)) == ["head-split"]
    for axis in {by_matmul: (-2, 1), by_einsum: (0, -1), by_bmm: (1,), fused: ()}[attend]:
        assert found(lambda *x, axis=axis: attend(*x, axis=axis)) == ["softmax-axis"]


def test_a_wrong_axis_is_named_where_it_makes_nan():
    later = torch.full((7, 7), -torch.inf).triu(1)
    assert "softmax-axis" in slips(Encoder(lambda q, k, v: (q @ k.mT + later).softmax(1) @ v))


def test_heads_that_are_never_transposed_are_named():
    untransposed = {"split": lambda x: x.unflatten(-1, (HEADS, D_K)), "join": nn.Flatten(2)}
    assert slips(Encoder(by_matmul, **untransposed)) == ["head-split"]


@pytest.mark.parametrize(
    "attend",
    [
        lambda q, k, v: by_matmul(q / D_K**0.5, k, v, scale=1),
        lambda q, k, v: by_matmul(rotate(q / D_K**0.5), rotate(k), v, scale=1),
        lambda q, k, v: fused(rotate(q / D_K**0.25), rotate(k / D_K**0.25), v, scale=1),
        lambda q, k, v: by_matmul(F.normalize(q, dim=-1), F.normalize(k, dim=-1), v, scale=10),
        lambda q, k, v: by_matmul(q, k, v, scale=1 / D_K),
        lambda q, k, v: (v.mT @ (k @ q.mT / D_K**0.5).softmax(-2)).mT,
        with_shared_keys,
        in_windows,
    ],
)
def test_other_right_ways_are_not_blamed(attend):
    assert slips(Encoder(attend)) == []


@pytest.mark.parametrize("gains", [(D_K**-0.5, 1, 1), (D_K**-0.25, D_K**-0.25, 1), (0.6, 1.7, 1)])
def test_a_scale_in_the_weights_is_not_blamed(gains):
    assert slips(Encoder(lambda *x: by_matmul(*x, scale=1), gains=gains)) == []


@pytest.mark.slow
def test_t5_is_not_blamed_until_its_queries_start_as_large_as_its_keys():
    from transformers import T5Config, T5EncoderModel

    model = T5EncoderModel(T5Config(vocab_size=50, d_model=32, d_kv=8, d_ff=64, num_layers=2))
    assert slips(model) == []
    model.encoder.block[0].layer[0].SelfAttention.q.weight.data *= 8**0.5
    assert slips(model) == ["no-scaling"]
