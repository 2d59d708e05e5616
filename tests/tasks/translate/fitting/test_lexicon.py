import random
from collections import Counter

import pytest
from invented import WORDS, invented_pairs
from samples import grammar_pairs

from toushi.tasks.translate.fitting.aligner import align_words
from toushi.tasks.translate.fitting.lexicon import (
    add_dictionary,
    count_words,
    learn_lexicon,
    merge_lexicons,
)
from toushi.tasks.translate.fitting.reliance import choose_reliance
from toushi.tasks.translate.fitting.swapping import WordSwapper
from toushi.tasks.translate.pipeline.lexicon import Entry, Lexicon


@pytest.fixture(scope="module")
def lexicon():
    return learn_lexicon(invented_pairs(600))


def test_the_aligner_follows_the_words_and_not_only_the_order():
    pairs = invented_pairs(600)
    sources = [source.removesuffix(".").split() for source, _ in pairs]
    targets = [target.removesuffix(".").split() for _, target in pairs]
    links = [link for of_pair in align_words(sources, targets) for link in of_pair]
    found = Counter(link[:2] for link in links if link.probability > 0.5)
    crossed = found[1, 2] + found[2, 1]  # the adjective and the noun change places
    assert crossed > 900 > 5 * (found[1, 1] + found[2, 2])


def test_nearly_every_word_that_is_seen_twice_gets_its_translation(lexicon):
    uses = count_words(source for source, _ in invented_pairs(600))
    seen_twice = [word for word in WORDS if uses[word] >= 2]
    right = [word for word in seen_twice if lexicon.entries[word].translation == WORDS[word]]
    assert len(right) > 0.9 * len(seen_twice) > 200


def test_words_of_several_characters_are_found_in_text_without_spaces():
    pairs = grammar_pairs()[:700]
    assert learn_lexicon(pairs).translate_words("咖啡") == "coffee"
    assert learn_lexicon([pair[::-1] for pair in pairs]).translate_words("coffee") == "咖啡"


def test_a_chinese_word_is_whole_though_one_of_its_characters_is_everywhere():
    nouns = {"file": "文件", "disk": "磁盘", "key": "密钥", "list": "列表"}
    verbs = {"use": "使用", "enable": "启用", "call": "调用", "add": "添加", "delete": "删除"}
    pairs = [(f"{a} {b}", verbs[a] + nouns[b]) for a in verbs for b in nouns] * 20
    pairs += [("add user", "添加用户"), ("delete user", "删除用户"), ("user list", "用户列表")]
    found = {word: entry.translation for word, entry in learn_lexicon(pairs).entries.items()}
    assert found == nouns | verbs | {"user": "用户"}


def test_the_lexicon_holds_no_sentence():
    pairs = [("the quick brown fox jumps", "der schnelle braune Fuchs springt")] * 5
    entries = learn_lexicon([*pairs, ("Go", "Geh doch bitte jetzt endlich weg")]).entries
    assert max(len(f"{word} {x.translation}".split()) for word, x in entries.items()) <= 3


SMALL = Lexicon(
    {
        "open": Entry("vierç", 50, 30),
        "window": Entry("barcon", 3),
        "url": Entry("url", 2),
        "log in": Entry("jentre", 0),
        "the": Entry("", 900),
    }
)


@pytest.mark.parametrize(
    ("text", "max_uses", "expected"),
    [
        ("Open the window!", 99, "Vierç the barcon!"),
        ("Open the Window!", 10, "Open the barcon!"),
        ("Windows, log in, URL", 10, "Barcon, jentre, URL"),
        ("log out of localhost", 10, "log out of localhost"),
    ],
)
def test_words_are_translated_in_place(text, max_uses, expected):
    assert SMALL.translate_words(text, max_uses) == expected


def test_a_draft_has_unknown_words_and_lacks_those_without_a_translation():
    assert SMALL.draft_words("Open the window, Kim.") == ["Vierç", "barcon", "Kim"]
    assert SMALL.find_unknown_words("Open the windows, Kim. Kim!") == ["windows", "Kim"]


def test_a_dictionary_teaches_rare_words_and_does_not_command_common_ones():
    entries = add_dictionary(
        SMALL, [("Open", "Daviert"), ("Window", "Finestre"), ("Cat", "Gjat")]
    ).entries
    assert [entries[word].translation for word in ("open", "window", "cat")] == [
        "vierç",
        "finestre",
        "gjat",
    ]
    listed = add_dictionary(SMALL, [("window", "finestre"), ("window", "barcon")])
    assert listed.entries["window"].translation == "barcon"


def test_fine_tuning_changes_a_translation_and_keeps_the_other_words():
    later = Lexicon(
        {"window": Entry("finestre", 20), "open": Entry("x", 1), "cat": Entry("gjat", 1)}
    )
    merged = merge_lexicons(SMALL, later).entries
    assert merged == {**SMALL.entries, "window": ("finestre", 3, 0), "cat": ("gjat", 1, 0)}


def test_a_swapped_pair_is_still_a_translation(lexicon):
    pairs = invented_pairs(600)
    swapped = WordSwapper(pairs, lexicon).swap_words(random.Random(0))
    changed = [pair for index, pair in swapped.items() if pair != pairs[index]]
    right = 0
    for source, target in changed:
        _, adjective, noun, _, verb = source.removesuffix(".").split()
        right += target == "lo {} {} {}.".format(
            *(WORDS.get(x, x) for x in (noun, adjective, verb))
        )
    assert right > 0.7 * len(changed) > 100


def test_the_lexicons_part_fades_as_the_data_grows():
    uses = Counter({f"word{rank}": 1 + 1000 // rank for rank in range(1, 3000)})
    found = [choose_reliance(pairs, uses, 80 * pairs) for pairs in (1000, 15_000, 30_000, 200_000)]
    weights = [one.coverage_weight for one in found]
    assert weights[0] > 1 > weights[1] > weights[2] > weights[3] == 0
    assert [one.max_pretranslated_uses is not None for one in found] == [True, True, False, False]


def test_the_order_of_the_entries_tells_nothing_of_the_sentences(lexicon):
    assert list(lexicon.entries) == sorted(lexicon.entries)


def test_long_entries_match_and_spaces_fit_the_script():
    words = {"人工智能技术": "AI", "猫": "cat", "狗": "dog", "คอมพิวเตอร์": "computer"}
    lexicon = Lexicon({word: Entry(translation, 0) for word, translation in words.items()})
    assert lexicon.translate_words('(猫) "狗"人工智能技术') == '(cat) "dog" AI'
    assert lexicon.translate_words("ดี มาก คอมพิวเตอร์") == "ดี มาก computer"


def test_a_dictionarys_phrase_that_the_pairs_often_have_is_left_to_the_model():
    sources = ["Please sign in now"] * 20
    lexicon = add_dictionary(SMALL, [("sign in", "jentre"), ("sign out", "jes")], sources)
    assert lexicon.translate_words("sign in, sign out", max_uses=10) == "sign in, jes"
