"""Paired markup is taken out of a sentence, and put back around the words that translate it."""

import re
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from samples import grammar_pairs, write_pairs

import toushi
from toushi.data.grammar import THINGS, TIMES
from toushi.tasks.translate.inference.markup.alignment import Link, OutputUnit, align_output
from toushi.tasks.translate.inference.markup.pairs import take_out_pairs
from toushi.tasks.translate.inference.markup.placing import put_back_pairs
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.lexicon import Entry, Lexicon
from toushi.tasks.translate.pipeline.spans import SpanFinder

RELEASED = Path(__file__).parents[3] / "released/format-1/translate"
FINDER = SpanFinder(Conventions(["LATIN", "CJK"], cjk_target=False), [*"~+<>=`"], ["<k>.*?</k>"])
TAG = re.compile(r"</?g\d+>")


@pytest.mark.parametrize(
    ("text", "plain", "enclosed"),
    [
        ('a <a href="x*y*">b <i>c</i></a> <br/>d', "a b c <br/>d", ["b c", "c"]),
        ('See [the **new** one](a_(1).html "A").', "See the new one.", ["the new one", "new"]),
        ("![a cat](c.png) and [it][1] d[i](j)", "a cat and it d[i](j)", ["a cat", "it"]),
        ("**very *old***, ***so* new**", "very old, so new", ["very old", "old", "so new", "so"]),
        (
            "_two words_ ~~gone~~ un**happy**",
            "two words gone unhappy",
            ["two words", "gone", "happy"],
        ),
        ("*我**喜欢**猫*，**老****红**车", "我喜欢猫，老红车", ["我喜欢猫", "喜欢", "老", "红"]),
        ("我 有 **猫** 吗，**在**9点", "我 有猫吗，在9点", ["猫", "在"]),
        ("Use **--to=FILE** or **%*s**", "Use --to=FILE or %*s", ["--to=FILE", "%*s"]),
        ("<p>a<sup>b</sup> <b>c</b></p>", "<p>a<sup>b</sup> c</p>", ["c"]),
        ("the 2<sup>nd</sup> of 2<sup>n</sup>", "the 2nd of 2<sup>n</sup>", ["nd"]),
        ("10<g1>3</g1> is <g2>3</g2>万", "10<g1>3</g1> is 3万", ["3"]),
        ("Read <0>the terms</0><1/>", "Read the terms<1/>", ["the terms"]),
        ("<b>a <i>b</b></i> <u> </u>", "a <i>b</i> <u> </u>", ["a <i>b"]),
    ],
)
def test_pairs_are_taken_out(text, plain, enclosed):
    marked = take_out_pairs(text, FINDER)
    assert marked.plain == plain
    assert [*dict.fromkeys(plain[pair.start : pair.end] for pair in marked.pairs)] == enclosed


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 and x**2 + y**2",
        "Press <g1>Ctrl</g1>+<g2>S</g2> or **Alt** + **F4**.",
        "[-+=]([rw]|[ugo])[0-7][ab] and _SDA_BASE_",
        "* one * two *** three ***",
        "Copy *.c and *.h to a_b_c, __init__ or _File",
        'Type "*" or "*", char **argv, char **envp',
        r"`**code**`, \*a\* and <k><b>kept</b></k>",
        "cp <file> [OPTION]... (done) https://example.org/_a_/b",
    ],
)
def test_what_only_looks_like_markup_stays(text):
    assert take_out_pairs(text, FINDER).plain == text


def test_a_marked_word_changes_no_translation_and_gets_its_own(translator):
    words = {noun: f"{english}s?" for _, noun, english in THINGS} | TIMES
    cases = [(x, word) for x, _ in grammar_pairs()[:120] for word in words if word in x]
    cases = [(source, word) for source, word in cases if "看书" not in source]
    plain = translator.predict([source for source, _ in cases])
    marked = translator.predict([x.replace(word, f"<g1>{word}</g1>") for x, word in cases])
    assert [TAG.sub("", output) for output in marked] == plain
    found = zip(cases, marked, strict=True)
    right = [bool(re.search(f"<g1>{words[word]}</g1>", output)) for (_, word), output in found]
    assert len(right) > 60 and sum(right) >= 0.9 * len(right)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我有一只[猫](a.html)。", "I have a [cat](a.html)."),
        ("<p>我有一只 **猫** 。</p>", "<p>I have a **cat**.</p>"),
        ("<a>我有一只<b>猫</b></a>。", "<a>I have a <b>cat</b></a>."),
        (
            "<b>我有一只猫。我有一只狗。</b>\n我有一只猫。",
            "<b>I have a cat. I have a dog.</b>\nI have a cat.",
        ),
        (
            "我有一只猫。<b>我有一只猫。</b>我有一只猫。",
            "I have a cat. <b>I have a cat.</b> I have a cat.",
        ),
        ("我有一只<b>猫。我</b>有一只狗。", "I have a <b>cat. I</b> have a dog."),
        ("😀 <b>12</b>\t12 <i>12</i>\t我有一只猫。", "😀 <b>12</b>\t12 <i>12</i>\tI have a cat."),
        ("**12** <b> 34 </b>", "**12** <b> 34 </b>"),
    ],
)
def test_pairs_come_back_around_their_words_and_sentences(translator, text, expected):
    assert translator.predict(text) == [expected]


def test_each_alternative_has_the_pair(translator):
    plain, marked = translator.predictor(n_best=4)(["我有一只猫。", "我有一只<g1>猫</g1>。"])
    outputs = [one["output"] for one in marked.details["n_best"]]
    assert len(outputs) > 1 and all(re.search(r"<g1>\w.*</g1>", output) for output in outputs)
    assert [TAG.sub("", x) for x in outputs] == [one["output"] for one in plain.details["n_best"]]


def test_a_glossarys_term_and_a_placeholder_keep_their_pairs(translator, tmp_path):
    glossary = write_pairs(tmp_path / "terms.tsv", [("猫", "alley moggy")])
    texts = ["<i>{who}</i>有一只狗。", "我有一只<b>猫</b>。"]
    placeholder, term = translator.predict(texts, glossary=glossary)
    assert "<i>{who}</i>" in placeholder and "<b>alley moggy</b>" in term


def test_the_memory_serves_with_the_pairs_and_without(translator, tmp_path):
    known = [
        ("我有一只<b>狗</b>。", "<b>A hound</b> is mine."),
        ("我有一只猫。", "We have a cat."),
    ]
    memory = write_pairs(tmp_path / "memory.tsv", known)
    (output,) = translator.predict(
        "我有一只<b>狗</b>。我有一只**猫**。我有一只<i>鸟</i>。", memory=memory
    )
    assert output == "<b>A hound</b> is mine. We have a **cat**. I have a <i>bird</i>."


def test_emphasis_among_chinese_words_is_shown_as_emphasis(translator):
    marked = take_out_pairs("是**“猫”**_狗_吧", FINDER)
    plain = marked.plain
    units = align_output(plain, plain, [plain], {}, translator._task.preprocessor, FINDER)
    output = put_back_pairs(marked, plain, units, FINDER)
    assert MarkdownIt().renderInline(output) == "是 <strong>“猫”</strong> <em>狗</em> 吧"


@pytest.mark.parametrize("tag", ["sup", "g1"])
@pytest.mark.parametrize(
    ("output", "expected"),
    [("le 2e chat", "le 2{}e{} chat"), ("der 2. Kater", "der 2{}{}. Kater")],
)
def test_only_the_ending_of_an_ordinal_is_raised(tag, output, expected):
    tags = f"<{tag}>", f"</{tag}>"
    marked = take_out_pairs("the 2{}nd{} cat".format(*tags), FINDER)
    links = {"2": [Link(4, 7, 1.0)]}
    units = [
        OutputUnit(*word.span(), True, links.get(word[0][0], []), 0, len(marked.plain))
        for word in re.finditer(r"\w+", output)
    ]
    assert put_back_pairs(marked, output, units, FINDER) == expected.format(*tags)


def test_no_tag_can_go_inside_a_word_or_a_span(translator):
    lexicon = Lexicon({"library": Entry("图书馆", 9)})
    preprocessor = replace(translator._task.preprocessor, lexicon=lexicon)
    output = "在图书馆用%2$s的e-mail……I'm"
    units = align_output(output, output, [output], {}, preprocessor, FINDER)
    expected = ["在", "图书馆", "用", "%2$s", "的", "e-mail", "……", "I'm"]
    assert [output[unit.start : unit.end] for unit in units] == expected


@pytest.fixture(scope="module")
def without_slots(tmp_path_factory):
    return toushi.load(shutil.copytree(RELEASED, tmp_path_factory.mktemp("markup") / "run"))


def write_tree(tree, numbers, parent=0):
    """Return a text with numbered tags for the lists, and the parent of each tag."""
    text, parents = "", {}
    for item in tree:
        if isinstance(item, list):
            number = next(numbers)
            inside, below = write_tree(item, numbers, number)
            item = f"<g{number}>猫{inside}</g{number}>"
            parents |= {number: parent} | below
        text += item
    return text, parents


def read_parents(text):
    opened, parents = [0], {}
    for closes, number in re.findall(r"<(/?)g(\d+)>", text):
        if closes:
            assert opened.pop() == int(number)
        else:
            assert int(number) not in parents
            parents[int(number)] = opened[-1]
            opened.append(int(number))
    assert opened == [0]
    return parents


PIECES = st.sampled_from(
    ["我有", "一只狗", "。", "，", "“", "”", "\n", " ", "{n}", "<x1/>", "😀", "鱻"]
)
TREES = st.lists(st.recursive(PIECES, lambda x: st.lists(x, max_size=4), max_leaves=6), max_size=5)


@settings(max_examples=30)
@given(TREES, st.booleans())
def test_any_pairs_come_back_nested_as_they_were(translator, without_slots, tree, has_slots):
    text, parents = write_tree(tree, count(1))
    run = translator if has_slots else without_slots
    marked, plain = run.predict([text, TAG.sub("", text)], beam=1)
    assert read_parents(marked) == parents
    assert marked.count("{n}") == plain.count("{n}")
    assert " " in text or TAG.sub("", marked) == plain
