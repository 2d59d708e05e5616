"""A match that differs only in capitals, a final mark, numbers or tags."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toushi.documents.inline import Inline, Markup
from toushi.tasks.translate.inference.memory.repair import MatchRepairer, make_skeleton
from toushi.tasks.translate.inference.memory.tag_transfer import NUMBERED_TAG, transfer_tags
from toushi.tasks.translate.pipeline.conventions import Conventions

WORDS = {"Save": ["保存"]}


def repair(old, new, target, language=""):
    assert make_skeleton(old) == make_skeleton(new)
    conventions = Conventions(["LATIN"], False, openers=["Öffne"])
    repairer = MatchRepairer(conventions, language, lambda phrase: WORDS.get(phrase, []))
    return repairer.repair(old, new, target)


@pytest.mark.parametrize(
    ("old", "new", "target", "expected"),
    [
        ("Open the file.", "open the file", "打开文件。", "打开文件"),
        ("Open it", "open it", "Öffne es", "öffne es"),
        ("open it", "Open it", "<b>öffne</b> es", "<b>Öffne</b> es"),
        ("Open file", "open file", "Datei öffnen", "Datei öffnen"),
        ("Open it", "OPEN IT", "Öffne es", "ÖFFNE ES"),
        ("Select Waste Stream", "Select waste stream", "选择废物流", "选择废物流"),
        ("Save as", "Save as:", "另存为", "另存为："),
        ("Save as", "Save as...", "另存为", "另存为..."),
        ("我在美国。", "我在美国", "I am in the U.S.", "I am in the U.S."),
        ("我来了。", "我来了！", "I am here.", "I am here!"),
        ("Page 1 of 3", "Page 3 of 12", "共 3 页，第 1 页", "共 12 页，第 3 页"),
        ("我有3只猫。", "我有25只猫。", "I have 3 cats.", "I have 25 cats."),
        ("It is 1.5 m.", "It is 2.25 m.", "Es ist 1,5 m.", "Es ist 2,25 m."),
        ("Use <b>it</b> 3 times", "Use <g3>it</g3> 4 times", "用<b>它</b>3次", "用<g3>它</g3>4次"),
        ("<x1/> or <x2/>", "<x0/> or <x1/>", "<x2/>或<x1/>", "<x1/>或<x0/>"),
        ("Click <b>Save</b>.", "Click Save.", "单击<b>保存</b>。", "单击保存。"),
        ("Save it.", "<g0>Save it</g0>.", "保存它。", "<g0>保存它</g0>。"),
        ("Save it", "<i><b>Save it!</b></i>", "保存它", "<i><b>保存它！</b></i>"),
        ("Start Vim now", "Start <b>Vim</b> now", "现在启动 Vim", "现在启动 <b>Vim</b>"),
    ],
)
def test_a_sure_repair_has_no_doubt(old, new, target, expected):
    assert repair(old, new, target, "en") == (expected, [])


@pytest.mark.parametrize(
    ("old", "new", "target", "expected", "doubt"),
    [
        ("我有3只猫。", "我有1只猫。", "I have 3 cats.", "I have 1 cats.", "plural"),
        ("等7小时", "等8小时", "a 7-hour wait", "a 8-hour wait", "plural"),
        ("Go 5 miles", "Go 6 miles", "走 5 英里（8 公里）", "走 6 英里（8 公里）", "converted"),
        ("Add 5 g", "Add 1,500 g", "Gib 5 g dazu", "Gib 1,500 g dazu", "separators"),
        ("It works.", "It works?", "它能用。", "它能用？", "question"),
        ("Come here.", "Come here", "¡Ven aquí!", "¡Ven aquí", "final-mark"),
        ("may", "May", "可以", "可以", "capitals"),
        ("I like china", "I like China", "我喜欢瓷器", "我喜欢瓷器", "capitals"),
        ("打开pdf", "打开PDF", "Open the pdf", "Open the PDF", "capitals"),
        ("Click Save now", "Click <b>Save</b> now", "现在单击保存", "现在单击<b>保存</b>", "tags"),
        (
            "我有一只猫。",
            "我有一只<b>猫</b>。",
            "I keep a moggy.",
            "I keep a <b>moggy</b>.",
            "tags",
        ),
        ("Delete.", "Delete <x1/>.", "删除。", "删除<x1/>。", "tags"),
    ],
)
def test_a_repair_that_could_be_wrong_has_a_doubt(old, new, target, expected, doubt):
    output, doubts = repair(old, new, target, "en")
    assert (output, [x.code for x in doubts]) == (expected, [f"doubt-{doubt}"])


@pytest.mark.parametrize(
    ("language", "number", "is_doubted"), [("pl", 4, False), ("pl", 5, True), ("", 4, True)]
)
def test_plurals_follow_the_language(language, number, is_doubted):
    assert bool(repair("3 files", f"{number} files", "3 pliki", language).doubts) == is_doubted


@pytest.mark.parametrize(
    ("old", "new", "target"),
    [
        ("我有2只猫。", "我有3只猫。", "I have two cats."),
        ("第3章", "第2章", "The 3rd chapter"),
        ("It costs 3 million.", "It costs 4 million.", "价格是 300 万。"),
        ("on May 5", "on May 6", "在5月5日"),
        ("Page 2 of 2", "Page 1 of 2", "共 2 页，第 2 页"),
        ("Open it now", "Open IT now", "现在打开它"),
        ("Use -a here", "Use -A here", "在这里用 -a"),
        ("OPEN FILE", "Open file", "DATEI ÖFFNEN"),
    ],
)
def test_what_cannot_be_repaired_is_left_to_the_model(old, new, target):
    assert repair(old, new, target) is None


@pytest.mark.parametrize(
    ("first", "second"),
    [("Use IPv4", "Use IPv6"), ("cp <file>", "cp <dir>"), ("at 5 C", "at -5 C"), ("a\nb", "a b")],
)
def test_other_differences_are_no_match(first, second):
    assert make_skeleton(first) != make_skeleton(second)


MARKUP = [Markup(kind, "", name) for kind in ("open", "close", "alone") for name in "ab"]
PIECES = ["<g0>", "</g0>", "<g1>", "</g1>", "<x2/>", "one ", "ein ", "猫", "%s", ". "]


@given(
    st.lists(st.sampled_from([*MARKUP, "one ", "two ", "三"]), max_size=14),
    st.lists(st.sampled_from(PIECES), max_size=8).map("".join),
)
def test_any_translation_gets_tags_that_a_document_takes_and_keeps_its_words(items, target):
    inline = Inline(items)
    tagged, _ = transfer_tags(inline.text, inline.text, target, str.split, NUMBERED_TAG)
    assert inline.accepts(tagged)
    assert NUMBERED_TAG.sub("", tagged) == NUMBERED_TAG.sub("", target)
    assert tagged.count("%s") >= target.count("%s")
