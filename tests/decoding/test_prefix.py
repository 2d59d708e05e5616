from itertools import product

import pytest
import torch
from bigrams import Bigrams

from toushi.decoding.prefix import Piece, Spellings, StartsWith, build_prefix
from toushi.decoding.search import beam_search, greedy_search

END = 0
TEXTS = [b"", b"", b" a", b" t", b"r", b"a", b"ra", b" train", b"in", b" tree", b"\xe7", b"\x8c"]
SPELLINGS = Spellings(TEXTS)


def spell(tokens):
    return b"".join(TEXTS[token] for token in tokens)


def search(logits, typed, beam):
    pieces = [Piece(TEXTS[token], [token]) for token in typed]
    scorer = StartsWith(Bigrams(logits), build_prefix(pieces, SPELLINGS))
    start, limits = torch.ones(1, 1, dtype=torch.long), torch.tensor([20])
    if beam == 1:
        return greedy_search(scorer, start, limits, END)
    return beam_search(scorer, start, limits, END, beam)[0]


@pytest.mark.parametrize(("seed", "beam"), [*product(range(10), [1, 4])])
def test_each_output_starts_with_the_prefix_whatever_the_model_likes(seed, beam):
    torch.manual_seed(seed)
    typed = torch.randint(1, len(TEXTS), (6,)).tolist()
    found = search(5 * torch.randn(len(TEXTS), len(TEXTS)), typed, beam)
    assert found
    for hypothesis in found:
        assert spell(hypothesis.tokens).startswith(spell(typed))
        assert hypothesis.tokens.count(1) >= typed.count(1)  # it has no spelling, as a slot


@pytest.mark.parametrize("beam", [1, 4])
def test_half_a_word_becomes_the_token_of_the_whole_word(beam):
    logits = torch.zeros(len(TEXTS), len(TEXTS))
    logits[2, 9], logits[2, 7], logits[7, END] = 12, 9, 9  # "a tree" is likelier, but not typed
    best, *_ = search(logits, [2, 3, 6], beam)
    assert best.tokens == [2, 7]


def test_a_word_that_cannot_be_spelt_is_open_only_after_the_fault():
    pieces = [Piece(b" a", [2]), Piece(b"x", [1]), Piece(b"r", [4])]
    assert build_prefix(pieces, SPELLINGS) == [{2: 1}, {1: 1}, {4: 1, 6: 1}]


def test_a_text_is_spelt_with_long_tokens_or_not_at_all():
    assert SPELLINGS.spell_text(b" train train") == [7, 7]
    assert SPELLINGS.spell_text(b" trai") == []
