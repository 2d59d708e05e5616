import pytest
import torch
from torch import nn
from torch.testing import assert_close

import toushi
from toushi.nn import Decoder, KeyValueCache, MultiHeadAttention, Transformer, Variant

VARIANTS = pytest.mark.parametrize(
    "variant",
    [Variant(), Variant("pre", "rotary", bias=False), Variant("pre", "learned", "gelu")],
    ids=["2017", "rotary", "learned"],
)


def small(variant=None, **options):
    model = Transformer(20, 30, 16, 2, 4, 32, variant=variant or Variant(), **options)
    return scrambled(model).eval()


def scrambled(model):
    """Zero biases and unit gains would hide a mix-up between them."""
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def copy_attention(ours, theirs):
    projections = [ours.query, ours.key, ours.value]
    theirs.in_proj_weight.data = torch.cat([p.weight for p in projections])
    theirs.in_proj_bias.data = torch.cat([p.bias for p in projections])
    theirs.out_proj.load_state_dict(ours.output.state_dict())


def copy_stack(ours, theirs, norm):
    theirs.norm = ours.norm if norm == "pre" else None
    for our, their in zip(ours.layers, theirs.layers, strict=True):
        copy_attention(our.self_attention, their.self_attn)
        their.linear1, their.linear2 = our.feed_forward.expand, our.feed_forward.contract
        their.norm1, their.norm2 = our.self_residual.norm, our.feed_residual.norm
        if hasattr(their, "multihead_attn"):
            copy_attention(our.cross_attention, their.multihead_attn)
            their.norm2, their.norm3 = our.cross_residual.norm, our.feed_residual.norm


def test_the_base_model_has_the_known_size():
    with torch.device("meta"):
        assert sum(p.numel() for p in Transformer(10000, 10000).parameters()) == 59_508_496


@pytest.mark.parametrize("batch", [1, 3, 4])
def test_attention_equals_torchs(batch):
    ours, theirs = (
        scrambled(MultiHeadAttention(16, 4)),
        nn.MultiheadAttention(16, 4, batch_first=True),
    )
    copy_attention(ours, theirs)
    query, key, value = (torch.randn(batch, length, 16) for length in (5, 7, 7))
    visible = torch.arange(7) < torch.arange(3, 3 + batch)[:, None]
    output, weights = theirs(query, key, value, ~visible, average_attn_weights=False)
    assert_close(ours(query, key, value, visible[:, None]), output)
    with toushi.record(ours) as seen:
        ours(query, key, value, visible[:, None])
    assert_close(seen["weights"], weights)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("norm", ["post", "pre"])
def test_the_whole_model_equals_torchs(norm):
    ours = small(Variant(norm))
    theirs = nn.Transformer(16, 4, 2, 2, 32, 0.0, batch_first=True, norm_first=norm == "pre")
    copy_stack(ours.encoder, theirs.encoder, norm)
    copy_stack(ours.decoder, theirs.decoder, norm)
    src, tgt = torch.randint(1, 20, (4, 6)), torch.randint(1, 30, (4, 5))
    src[1, 3:], tgt[2, 2:] = 0, 0

    def embed(stack, ids):
        return stack.embedding.tokens(ids) * 4 + stack.embedding.positions.table[: ids.size(1)]

    wanted = theirs(
        embed(ours.encoder, src),
        embed(ours.decoder, tgt),
        tgt_mask=torch.ones(5, 5, dtype=torch.bool).triu(1),
        src_key_padding_mask=src == 0,
        tgt_key_padding_mask=tgt == 0,
        memory_key_padding_mask=src == 0,
    )
    assert_close(ours(src, tgt), ours.output(wanted))


@VARIANTS
@pytest.mark.parametrize("batch", [1, 4])
def test_no_output_depends_on_the_future_or_on_padding(variant, batch):
    model, src, tgt = (
        small(variant),
        torch.randint(1, 20, (batch, 6)),
        torch.randint(1, 29, (batch, 5)),
    )
    logits = model(src, tgt)
    changed = model(src, torch.cat([tgt[:, :3], tgt[:, 3:] + 1], dim=1))
    assert_close(changed[:, :3], logits[:, :3])
    assert not torch.allclose(changed[:, 3:], logits[:, 3:])
    padded = model(nn.functional.pad(src, (0, 3)), nn.functional.pad(tgt, (0, 2)))
    assert_close(padded[:, :5], logits)


@VARIANTS
@pytest.mark.parametrize("new", [1, 2])
def test_the_cache_changes_no_logit(variant, new):
    model, cache = small(variant), KeyValueCache()
    memory, tgt = model.encoder(torch.randint(1, 20, (3, 6))), torch.randint(1, 30, (3, 4 + new))
    tgt[0, 1] = 0
    model.decoder(tgt[:, :4], memory, cache=cache)
    cache.select(rows := torch.tensor([2, 0, 0]))
    cache.select_sources(rows)
    cached = model.decoder(tgt[rows, 4:], memory[rows], cache=cache)
    assert_close(cached, model.decoder(tgt, memory)[rows, 4:])


def test_a_causal_model_cannot_beat_the_floor():
    sentences = torch.tensor([[1, 2, 3, 4, 5], [1, 6, 7, 8, 0]])  # 我有一只猫, 我爱吃苹果
    decoder, output = Decoder(9, 32, 1, 2, 64, dropout=0.0, cross_attention=False), nn.Linear(32, 9)
    optimizer = torch.optim.Adam([*decoder.parameters(), *output.parameters()], lr=1e-2)
    for _ in range(150):
        logits = output(decoder(sentences[:, :-1]))
        loss = nn.functional.cross_entropy(logits.mT, sentences[:, 1:], ignore_index=0)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert 0.198 <= loss.item() < 0.21  # 2 ln 2 / 7


def test_tied_embeddings_are_one_matrix():
    model = Transformer(20, 20, 16, 1, 4, 32, tie_embeddings="all")
    assert model.output.weight is model.decoder.embedding.tokens.weight
    assert model.output.weight is model.encoder.embedding.tokens.weight
    with pytest.raises(ValueError, match="one vocabulary"):
        small(tie_embeddings="all")


def test_without_a_pad_id_zero_is_a_word():
    model = small(pad_id=None)
    with toushi.record(model) as seen:
        model(torch.tensor([[3, 0]]), torch.tensor([[1]]))
    assert seen["decoder.layers.0.cross_attention.weights"].min() > 0


def test_recording_names_values_and_changes_nothing():
    model, src, tgt = small(), torch.randint(1, 20, (2, 6)), torch.randint(1, 30, (2, 5))
    with toushi.record(model) as seen, toushi.record(model.encoder) as inner:
        logits = model(src, tgt)
    assert_close(logits, model(src, tgt))
    name = "decoder.layers.0.cross_attention"
    assert seen[f"{name}.weights"].shape == (2, 4, 5, 6)
    assert_close(seen[f"{name}.scores"], seen[f"{name}.query"] @ seen[f"{name}.key"].mT / 2)
    assert_close(seen[f"{name}.heads"], seen[f"{name}.weights"] @ seen[f"{name}.value"])
    assert_close(inner["layers.1.output"], seen["encoder.layers.1.output"])
    model(src[:1], tgt[:1])
    assert len(seen["logits"]) == 2
