"""With the same weights, the classes of chapters 1 to 8 compute what toushi's own do."""

import pytest
import torch
from guide.pages import run_chapter
from torch.testing import assert_close

import toushi
from toushi import nn
from toushi.exercises.grading import grade_piece

SOURCE = torch.tensor([[3, 4, 5, 6, 7], [8, 9, 3, 0, 0]])
TARGET = torch.tensor([[1, 5, 0, 0], [1, 12, 7, 8]])


def share_weights(page, own):
    """Give both the same random weights. New norms are all alike, which could hide a slip."""
    weights = {name: torch.randn_like(x) / 3 for name, x in own.state_dict().items()}
    own.load_state_dict(weights)
    page.load_state_dict({name.replace("_residual.", "_"): x for name, x in weights.items()})
    return page, own.eval()


def test_the_tokenizer_cuts_words_as_sentencepiece_does():
    counts = {"cat": 4, "cats": 2, "hat": 3, "has": 1}
    page = run_chapter(1)["Tokenizer"](counts, n_merges=3)
    texts = [word for word, count in counts.items() for _ in range(count)]
    own = toushi.Tokenizer.learn(texts, vocab_size=14, sentences=False)
    for word in ["cats", "hats", "chat", "that", "has"]:
        assert page.split(word) == own.labels(own.encode([word])[0])
        assert page.decode(page.encode(word)) == word


def test_the_embedding_is_toushis():
    page = run_chapter(2)["TokenEmbedding"](11, 16)
    page, own = share_weights(page, nn.TokenEmbedding(11, 16))
    assert_close(page(SOURCE), own(SOURCE))


def test_attention_is_toushis():
    attention = run_chapter(3)["attention"]
    query, (key, value) = torch.randn(2, 4, 8), torch.randn(2, 2, 5, 8)
    for mask in (None, nn.padding_mask(SOURCE)):
        expected = nn.scaled_dot_product_attention(query, key, value, mask)
        assert_close(attention(query, key, value, mask), expected)


def test_self_attention_is_one_head_without_the_output_projection():
    page, own = run_chapter(3)["SelfAttention"](16), nn.MultiHeadAttention(16, n_heads=1)
    own.output = torch.nn.Identity()
    page, own = share_weights(page, own)
    x = torch.randn(2, 5, 16)
    assert_close(page(x), own(x))


def test_the_masks_are_toushis():
    names = run_chapter(4)
    assert_close(names["padding_mask"](SOURCE), nn.padding_mask(SOURCE))
    assert_close(names["causal_mask"](5), nn.causal_mask(5)[0])


def test_multi_head_attention_is_toushis():
    page = run_chapter(5)["MultiHeadAttention"](16, 2)
    page, own = share_weights(page, nn.MultiHeadAttention(16, 2))
    inputs = torch.randn(2, 4, 16), *torch.randn(2, 2, 5, 16), nn.padding_mask(SOURCE)
    assert_close(page(*inputs), own(*inputs))


def test_the_feed_forward_network_and_the_norm_are_toushis():
    names, x = run_chapter(6), torch.randn(2, 5, 16)
    page, own = share_weights(names["FeedForward"](16, 24), nn.FeedForward(16, 24))
    assert_close(page(x), own(x))
    page, own = share_weights(names["LayerNorm"](16), nn.Variant().build_norm(16))
    assert_close(page(x), own(x))


def test_the_encoder_and_its_layers_are_toushis():
    page = run_chapter(7)["Encoder"](11, d_model=16, n_heads=4, d_ff=24, n_layers=2)
    page, own = share_weights(page, nn.Encoder(11, d_model=16, n_heads=4, d_ff=24, n_layers=2))
    assert_close(page(SOURCE), own(SOURCE))


def test_the_decoder_and_the_whole_model_are_toushis():
    sizes = {"d_model": 16, "n_heads": 4, "d_ff": 24, "n_layers": 2}
    page = run_chapter(8)["Transformer"](11, 13, **sizes)
    page, own = share_weights(page, nn.Transformer(11, 13, **sizes))
    assert_close(page(SOURCE, TARGET), own(SOURCE, TARGET))


@pytest.mark.parametrize(
    ("piece", "chapter"),
    {
        "positional_encoding": 2,
        "attention": 3,
        "causal_mask": 4,
        "padding_mask": 4,
        "split_heads": 5,
        "MultiHeadAttention": 5,
        "layer_norm": 6,
        "FeedForward": 6,
        "EncoderLayer": 7,
        "DecoderLayer": 8,
        "Transformer": 8,
        "translation_loss": 9,
        "greedy_decode": 10,
    }.items(),
)
def test_the_chapters_code_passes_the_homework(piece, chapter):
    grade = grade_piece(piece, run_chapter(chapter), earlier={})
    assert grade.status == "passed", grade.hint
