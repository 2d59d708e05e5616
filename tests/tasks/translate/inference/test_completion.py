"""When the start of a translation is typed, the model offers the rest."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from samples import write_pairs

import toushi
from toushi.tasks.translate.inference.completion.locating import DraftPart, find_typed_part

CAT, TEA = "我有一只猫。", "他喜欢喝茶。"


@pytest.mark.parametrize(
    ("source", "typed", "rest"),
    [
        (CAT, "", "I have a cat."),
        (CAT, "I ha", "ve a cat."),
        (CAT, "I have ", "a cat."),
        (CAT, "I have a cat.", ""),
        (CAT, "I  bou", "ght a cat."),
        (CAT, "I have a bl", "ack cat."),
        ("  ", "I", ""),
        (f"{CAT}{TEA}", "I have", " a cat. He likes to drink tea."),
        (f"{CAT}{TEA}", "I own a kitten.", " He likes to drink tea."),
        (f"{CAT}{TEA}", "I have a cat, He lov", "es to drink tea."),
        (f"- {CAT}\n- {TEA}\n", "- I own one.\n", "- He likes to drink tea.\n"),
        (f"- {CAT}\n- {TEA}\n", "- I own one.\n- He lov", "es to drink tea.\n"),
        (f"<x1/>{CAT}<x2/>", "<x", "1/> I have a cat. <x2/>"),
        (f"<x1/>{CAT}<x2/>", "<x1/> I have a cat. <x2/>", ""),
        (f"<b>{CAT}</b>", "<b>I bou", "ght a cat.</b>"),
        (f"<b>{CAT}</b>", "<b>I have a cat.<", "/b>"),
        (f"**{CAT}**", "**I bou", "ght a cat.**"),
    ],
)
def test_the_rest_follows_from_what_is_typed(translator, source, typed, rest):
    assert translator.predictor().complete(source, typed) == rest


@pytest.mark.parametrize("span", ["1987", "%(n)s", "{ $count }", "https://a.org/1987", "<br/>"])
def test_a_span_comes_once_however_much_of_it_is_typed(translator, span):
    predictor = translator.predictor(beam=1)
    for length in (0, 3, len(span) - 1, len(span)):
        typed = f"I have {span[:length]}"
        whole = typed + predictor.complete(f"我有{span}只猫。", typed)
        assert whole.count(span) == 1
        assert whole.startswith(f"I have {span}") or not length


def test_a_number_may_be_typed_with_separators(translator):
    rest = translator.predictor().complete("我有10000只猫。", "I have 10,000 ca")
    assert rest.startswith("t") and "0" not in rest


def test_placeholders_that_change_places_all_have_numbers(translator):
    predictor = translator.predictor()
    assert re.findall(r"%.*?[sd]", "%2" + predictor.complete("%s有%d只猫。", "%2")) == [
        "%2$d",
        "%1$s",
    ]
    assert predictor.complete("%s有%d只猫。", "%d cats") == ""


@given(st.permutations(["<g1>a</g1>", "<g2>鱻 b</g2>", " I ", "<x3/>"]), st.integers(0, 33))
@settings(max_examples=10)
def test_tags_come_once_and_nest_wherever_the_typing_stops(translator, pieces, length):
    typed = "".join(pieces)[:length]
    rest = translator.predictor(beam=1).complete("<g1>我</g1>有<x3/>一只<g2>猫</g2>。", typed)
    root = etree.fromstring(f"<p>{typed}{rest}</p>")
    assert sorted(element.tag for element in root.iter()) == ["g1", "g2", "p", "x3"]


def test_a_memory_is_offered_until_the_typing_leaves_it(translator, tmp_path):
    memory = write_pairs(tmp_path / "memory.tsv", [(CAT, "I own a kitten.")])
    predictor = translator.predictor(memory=memory)
    assert predictor.complete(CAT, "I o") == "wn a kitten."
    assert predictor.complete(CAT, "I h") == "ave a cat."
    assert predictor.complete(TEA + CAT, "He lov") == "es to drink tea. I own a kitten."
    assert predictor.complete(TEA + CAT, "He loves tea. I h") == "ave a cat."


def test_a_glossary_holds_in_the_rest(translator, tmp_path):
    predictor = translator.predictor(glossary=write_pairs(tmp_path / "t.tsv", [("猫", "kitten")]))
    assert predictor.complete(CAT, "I bou").count("kitten") == 1
    assert predictor.complete(CAT, "I have a kitt") == "en."


def test_a_prefix_that_fills_the_model_gets_nothing(translator):
    assert translator.predictor(beam=1).complete(CAT, "I have " * 1400) == ""


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("文件已", (0, "文件已")),
        ("文件已保存，版", (0, "文件已保存，版")),
        ("文件存好了，版本 2.1", (0, "文件存好了，版本 2.1")),
        ("存好了，版本为 2.1。", (1, "")),
        ("文件已保存，版本是 2.1，要继", (2, "要继")),
    ],
)
def test_the_typed_sentence_is_found_without_spaces(typed, found):
    drafts = ["文件已保存，版本是 2.1。", "", "要继续吗？"]
    assert find_typed_part(typed, [DraftPart(text, bool(text)) for text in drafts]) == found


def test_other_tasks_refuse(run_of):
    with pytest.raises(toushi.InputError, match="a 'translate' run can"):
        run_of("tag")[0].predictor().complete("a", "b")
