"""The whole pipeline, around a dictionary in place of a model."""

from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.joining import join_parts
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.pipeline.slots import HINT, SLOTS
from toushi.tasks.translate.pipeline.spans import SpanFinder

CHINESE = Conventions(["CJK"], False, has_slots=True, full_stop="。", openers=["He"], longest=12)
ENGLISH = Conventions(["LATIN"], True, has_slots=True, capitalised=["I", "Tom"], quotes="“”")
CIRCLED = "①②③④⑤⑥⑦⑧⑨⑩⑪⑫"


def cut(text, conventions, max_tokens=256):
    return Segmenter(SpanFinder(conventions, ["▁file", "▁not"]), len, max_tokens)(text)


def shown(parts):
    table = str.maketrans(SLOTS, CIRCLED)
    return [HINT.sub("", segment.source).translate(table) for segment in parts.segments]


def translated(text, conventions, model):
    parts, table = cut(text, conventions), str.maketrans(CIRCLED, SLOTS)
    return join_parts(
        parts, [model[source].translate(table) for source in shown(parts)], conventions
    )


ZH_EN = {
    "我累了。": "I'm tired.",
    "你呢？": "And you?",
    "他说。": "He said.",
    "他说：“我累了。”": "He said, \"I'm tired.",
    "他生于①年。": "He was born in①5.",
    "请给①打电话。": "Call ① or %s.",
    "他早上去了学校。": "He went to school.",
    "他晚上回了家。": "He came home.",
    "①他②爱③猫④。": "② He① loves③ cats④.",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我累了。你呢？", "I'm tired. And you?"),
        ("我累了", "I'm tired"),
        ("他说：“我累了。你呢？”", 'He said: "I\'m tired. And you?"'),
        ("他说：“我累了。”", 'He said, "I\'m tired."'),
        ("我累了（我累了。你呢？）", "I'm tired (I'm tired. And you?)"),
        ("\u3000 我累了。\r\n\n\t你呢？ \n", "\u3000 I'm tired.\r\n\n\tAnd you? \n"),
        ("我累了😀。你呢？😀", "I'm tired 😀. And you? 😀"),
        ("<p>我累了。</p><p>你呢？</p>", "<p>I'm tired.</p><p>And you?</p>"),
        ("<td>我累了</td> <td>他说</td>", "<td>I'm tired</td> <td>He said</td>"),
        ("1. 我累了。 - 你呢？", "1. I'm tired. - And you?"),
        ("1、我累了。\n十二、 你呢？", "1. I'm tired.\nXII. And you?"),
        ("（一）我累了。\n2）你呢？", "(I) I'm tired.\n2) And you?"),
        ("他生于１９８７年。", "He was born in 1987 5."),
        ("请给 Zhang Wei 打电话。", "Call Zhang Wei or."),
        ("他早上去了学校，他晚上回了家。", "He went to school, he came home."),
        ("<b>他</b>爱<i>猫</i>。", "<b>He</b> loves <i>cats</i>."),
    ],
)
def test_from_chinese(text, expected):
    assert translated(text, CHINESE, ZH_EN) == expected


def test_two_numbers_in_a_row_are_no_list_marker():
    assert shown(cut("三、四个人来了。", CHINESE)) == ["三、四个人来了。"]


EN_ZH = {
    "Dr. Lee paid ①.": "李博士付了①。",
    "She left.": "她走了。",
    "Copied ① of ②": "已复制②中的①",
    "print nothing": "不输出",
    "File not found": "找不到文件",
    "Tom and I don't know ①.": "汤姆和我不知道①。",
    "Do not go": "别走",
    "Upgrade to version ①.": "升级到版本 ①.",
    "Wait...": "请稍候...",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dr. Lee paid 3.50. She left.", "李博士付了3.50。她走了。"),
        ("Copied %d of %s\n", "已复制%2$s中的%1$d\n"),
        ("%s\nCopied %d of %s", "%1$s\n已复制%3$s中的%2$d"),
        ("Copied {a} of %s", "已复制%s中的{a}"),
        ("  -q,  --quiet       print nothing\n", "  -q,  --quiet       不输出\n"),
        ("-q  print  nothing", "-q  不输出"),
        ("FILE NOT FOUND", "找不到文件"),
        ("TOM AND I DON'T KNOW MAX_SIZE.", "汤姆和我不知道MAX_SIZE。"),
        ("Do NOT go", "别走"),
        ("Upgrade to version 2.10. She left.", "升级到版本 2.10。她走了。"),
        ("Wait...", "请稍候..."),
        ("Dr. Lee paid 10<sup>3</sup>.", "李博士付了10<sup>3</sup>。"),
        ("Dr. Lee paid 25 m<g1>2</g1>.", "李博士付了25 m<g1>2</g1>。"),
    ],
)
def test_from_english(text, expected):
    assert translated(text, ENGLISH, EN_ZH) == expected


def test_ascii_stops_stay_if_the_training_targets_prefer_them():
    conventions = replace(ENGLISH, keeps_ascii_stops=True)
    assert translated("Upgrade to version 2.10.", conventions, EN_ZH) == "升级到版本 2.10."


@pytest.mark.parametrize("text", ["12345", "https://example.org", "---", "1。2，", "Where is it?"])
def test_text_without_words_of_the_source_comes_back(text):
    assert translated(text, CHINESE, {}) == text
    assert cut(text, CHINESE).foreign == text.startswith("Where")


def test_a_model_that_knows_phrases_gets_a_heading_without_a_full_stop():
    conventions = replace(CHINESE, knows_phrases=True)
    assert translated("我的猫：", conventions, {"我的猫": "My cat."}) == "My cat:"
    clauses = shown(cut("他早上去了学校，他晚上回了家", conventions))
    assert clauses == ["他早上去了学校。", "他晚上回了家"]


def test_sentences_stay_together_where_training_had_them_so():
    parts = cut("我累了。你呢？他说：“好。走。”", replace(CHINESE, packed=10))
    assert shown(parts) == ["我累了。你呢？", "他说：“好。走。”"]


def test_a_learned_abbreviation_ends_no_sentence():
    german = replace(ENGLISH, abbreviations=["0"])
    assert shown(cut("Am 13. Mai kam er. Sie ging.", german)) == ["Am ①. Mai kam er.", "Sie ging."]


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("de", ["Er kommt am 3. Mai bzw. später.", "Sie geht."]),
        ("de", ["Im 19. Jahrhundert kam er zum 2. Mal.", "Er war 19.", "Sie ging."]),
        ("fr", ["M. Dupont et Mme. Durand sont là.", "Oui."]),
        ("ru", ["А. С. Пушкин жил здесь.", "Да."]),
        ("xx", ["Dr. Lee came.", "She left."]),
    ],
)
@pytest.mark.parametrize("copies_digits", [True, False])
def test_the_sources_language_has_its_own_abbreviations(language, sentences, copies_digits):
    copied = dict.fromkeys(["digit", "number"], copies_digits)
    conventions = replace(ENGLISH, scripts=["LATIN", "CYRILLIC"], copied=copied)
    segmenter = Segmenter(SpanFinder(conventions, []), len, 256, language=language)
    parts = segmenter.with_keep_patterns([])(" ".join(sentences))
    assert [segment.text for segment in parts.segments] == sentences


def test_many_sentences_are_found_across_the_splitters_windows():
    assert shown(cut("我累了。你呢？" * 900, CHINESE)) == ["我累了。", "你呢？"] * 900


WORDS = ["cat", "a dog", "Run", "12", "%s", "<b>", "</b>", "😀", "\ufdd0", "--all", "x_y"]
BETWEEN = [" ", ", ", ". ", "? ", "\n", "     ", ' "', '" ', " (", ") "]


@example([("cat", ", "), ("</b>", ". ")], 6)
@example([("cat", " "), ("12", " "), ("</b>", ". ")], 6)
@given(st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(BETWEEN))), st.integers(6, 60))
def test_a_model_that_copies_loses_nothing_and_gets_nothing_too_long(items, max_tokens):
    text, conventions = "".join(a + b for a, b in items), Conventions(["LATIN"], False, True, True)
    parts = cut(text, conventions, max_tokens)
    assert all(len(segment.source) <= max_tokens + len(segment.spans) for segment in parts.segments)
    output = join_parts(parts, [HINT.sub("", s.source) for s in parts.segments], conventions)
    assert "".join(output.split()) == "".join(text.split())
    assert output.count("\n") == text.count("\n")
