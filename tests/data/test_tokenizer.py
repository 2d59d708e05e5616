import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from toushi.data.tokenizers.bpe import UNKNOWN, Tokenizer

LINES = ["你好，你在吗？", "I have a cat.", "a  b", "我有一只猫。", "<s> and </s>"]
TOKENIZERS = [Tokenizer.learn(LINES, 8000, sentences=sentences) for sentences in (True, False)]


@given(st.text() | st.text(" ▁a\n\t\0猫"))
@example("你好，鱻在吗？")
@example("<unk> <s> </s> <0x41>")
def test_any_text_comes_back_unchanged(text):
    for tokenizer in TOKENIZERS:
        assert tokenizer.decode(tokenizer.encode([text])[0]) == text


@pytest.mark.parametrize("ceiling", [40, 300, 500])
def test_the_vocabulary_size_is_a_ceiling_even_with_more_characters(ceiling):
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 1000)))
    tokenizer = Tokenizer.learn([text], ceiling)
    assert len(tokenizer) <= ceiling
    assert (UNKNOWN in tokenizer.encode([text])[0]) == (ceiling < 300)


def test_chinese_characters_are_never_merged():
    assert (
        len(Tokenizer.learn(["我有一只猫"] * 99, 400, sentences=False).encode(["我有一只猫"])[0])
        == 5
    )


def test_very_long_lines_are_learned_from():
    assert len(Tokenizer.learn(["elephant " * 2000], 400).encode(["elephant"])[0]) == 1


def test_symbols_can_be_added_and_leave_the_other_pieces_as_they_were():
    before = Tokenizer.learn(["a cat and a hat"], 400, symbols="①")
    after = before.with_symbols("①②")
    assert after.pieces == [*before.pieces, "②"]
    assert after.encode(["a cat②①"]) == [[*before.encode(["a cat"])[0], *after.ids_of("②①③")]]
