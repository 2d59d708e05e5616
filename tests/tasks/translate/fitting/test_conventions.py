import random

from toushi.tasks.translate.fitting.conventions import learn_conventions
from toushi.tasks.translate.fitting.copies import find_links, insert_slots
from toushi.tasks.translate.fitting.lexicon import learn_lexicon
from toushi.tasks.translate.fitting.slot_teaching import draw_links
from toushi.tasks.translate.pipeline.slots import NAME, NUMBER, SLOTS
from toushi.tasks.translate.pipeline.spans import SpanFinder

ONE, TWO = SLOTS[:2]
WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine"]


def finder_for(pairs):
    return SpanFinder(learn_conventions(*zip(*pairs, strict=True), [*SLOTS]), ["$"])


def kept(finder, text):
    return [span.text for span in finder.find_kept(text)]


def test_small_numbers_follow_the_data_and_others_are_copied():
    spelt = [(f"我有{n}只猫。", f"I have {word} cats.") for n, word in enumerate(WORDS, 2)]
    copied = [(f"我有{n}只猫。", f"I have {n} cats.") for n in range(2, 10)]
    assert kept(finder_for(spelt), "3只猫和37只狗") == ["37"]
    assert kept(finder_for(copied), "3只猫和37只狗") == ["3", "37"]


def test_a_month_is_no_amount():
    months = [(f"他{n}月来。", "He comes that month.") for n in (10, 11, 12)]
    assert kept(finder_for(months), "11月有11只猫") == ["11"]


def test_decimal_marks_follow_the_target():
    finder = finder_for([(f"It is {n}.5 m.", f"Es ist {n},5 m.") for n in range(5)])
    assert kept(finder, "Pay 1,250.75 for 2.10.3") == ["1.250,75", "2.10.3"]
    assert kept(finder, "Take 2.5 mg") == ["2,5 mg"]


def test_a_symbol_stays_with_its_number_if_the_targets_keep_it():
    pairs = [(f"It is ${n} for {n} mg.", f"{n}mg要{n}美元。") for n in range(20, 30)]
    assert kept(finder_for(pairs), "Pay $37 for 15 kg") == ["37", "15 kg"]


def test_what_a_corpus_shows_of_its_languages():
    pairs = [("am 3. Mai sah ich den Hund in Rom", "我说：“好。”")] * 5
    found = finder_for([*pairs, ("Er geht. Sie kommt.", "他走。她来。")]).conventions
    assert (found.scripts, found.cjk_target, found.quotes) == (["LATIN"], True, "“”")
    assert (found.capitalised, found.abbreviations) == (["Hund", "Rom"], ["0"])
    assert not found.full_stop
    assert found.packed
    assert not finder_for([("3 1 2", "1 2 3")]).conventions.prose


def test_a_target_gets_the_slots_of_the_spans_that_it_copies():
    source, target = "Give %s to %s 1 or 10000 times", "给%2$s%1$s 10,000次或21次"
    spans = finder_for([("a", "b")]).find_kept(source)
    assert insert_slots(source, target, find_links(spans, target)) == (
        f"Give {NAME}{ONE} to {NAME}{TWO} 1 or {NUMBER}{SLOTS[2]} times",
        f"给{TWO}{ONE} {SLOTS[2]}次或21次",
    )


def test_the_lexicon_hides_a_word_together_with_its_translation():
    names = {"汤姆": "Tom", "玛丽": "Mary", "波士顿": "Boston"}
    verbs = {"爱": "love", "知道": "know", "看见": "see", "记得": "remember"}
    pairs = [(f"我{v}{n}。", f"I {verbs[v]} {names[n]}.") for v in verbs for n in names]
    lexicon = learn_lexicon(pairs)
    generator = random.Random(0)
    hidden = {
        (source[slice(*here)], target[slice(*there)])
        for source, target in pairs * 5
        for here, there, hint in draw_links((source, target), lexicon, generator)
        if hint == NAME
    }
    assert hidden >= set(names.items())


def test_an_escape_that_only_the_source_language_needs_is_not_copied():
    finder = finder_for([("the man &apos;s hat", "der hut des mannes")] * 20)
    assert kept(finder, "a dog &apos;s max_size") == ["max_size"]


def test_chinese_targets_keep_ascii_stops_only_if_most_have_them():
    ascii_stop, usual = ("It works.", "它能用."), ("It works.", "它能用。")
    assert finder_for([ascii_stop, ascii_stop, usual] * 2).conventions.keeps_ascii_stops
    assert not finder_for([ascii_stop, usual, usual] * 2).conventions.keeps_ascii_stops


def test_phrases_are_added_to_enough_sentences_that_lack_them():
    sentence, label = ("我有猫。", "I have a cat."), ("猫", "Cat")
    assert finder_for([sentence] * 300 + [label] * 10).conventions.knows_phrases
    assert not finder_for([sentence] * 300 + [label] * 100).conventions.knows_phrases
    assert not finder_for([sentence] * 100).conventions.knows_phrases
