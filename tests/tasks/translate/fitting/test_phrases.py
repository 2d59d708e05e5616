import random

from toushi.tasks.translate.fitting.phrases import draw_phrases
from toushi.tasks.translate.pipeline.lexicon import Entry, Lexicon

WORDS = {"中国": "China", "历史": "history", "喜欢": "like", "图书": "library", "我": "we"}
LEXICON = Lexicon({word: Entry(translation, 5) for word, translation in WORDS.items()})
# These make function words of 我, 的, "we" and "of", and of no other word that has a translation.
FILLER = [(f"我的{chr(0x5000 + n % 30)}。", f"We of {'x' * (n % 30 + 1)}.") for n in range(4000)]


def phrases_of(pair):
    return dict(draw_phrases([pair] * 12 + FILLER, LEXICON, 1.0, random.Random(0)))


def test_a_phrase_is_a_run_of_linked_words_on_both_sides():
    assert phrases_of(("我喜欢中国的历史。", "We like history of China.")) == {
        "喜欢": "Like",
        "中国": "China",
        "历史": "History",
        "我喜欢": "We like",
        "中国的历史": "History of China",
        "喜欢中国的历史": "Like history of China",
        "我喜欢中国的历史": "We like history of China",
    }


def test_a_phrase_has_no_half_of_a_word_and_no_word_without_a_link():
    assert phrases_of(("我喜欢图书馆。", "We really like the library.")) == {"喜欢": "Like"}
