"""XLIFF's own segments, and what Trados and memoQ add to them."""

import re

import pytest
from lxml import etree
from mock_documents import opened, segments_of, shouted, through

from toushi.documents.base import Reviewed
from toushi.tasks.translate.reading.bitexts.xliff import read_units

NAMESPACES = (
    'xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" xmlns:mq="MQXliff" '
    'xmlns:slr="urn:oasis:names:tc:xliff:sizerestriction:2.0"'
)


def xliff(units):
    return f'<xliff {NAMESPACES}><file source-language="en">{units}</file></xliff>'


def marks(*texts):
    return " ".join(f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in enumerate(texts, 1))


def unit(source, target=None, rest="", attributes=""):
    name = "seg-source" if "mid=" in source else "source"
    target = "" if target is None else f"<target>{target}</target>"
    start = f'trans-unit id="u" {attributes}'.strip()
    return f"<{start}><{name}>{source}</{name}>{target}{rest}</trans-unit>"


def trados(source, target, *records):
    records = "".join(f'<sdl:seg id="{n}" {x}/>' for n, x in enumerate(records, 1))
    return xliff(unit(source, target, f"<sdl:seg-defs>{records}</sdl:seg-defs>"))


def version_2(*rows, attributes=""):
    rows = (x if x.startswith("<ig") else f"<segment><source>{x}</source></segment>" for x in rows)
    return xliff(f'<unit id="u" {attributes}>{"".join(rows)}</unit>')


def targets_of(content):
    return re.findall("<target[^>]*>(.*?)</target>", content.decode())


def read_output(document):
    content = document.render([shouted(segment.text) for segment in document.segments]).content
    before, after = [*document.read_blocks(document.original)], [*document.read_blocks(content)]
    assert [block.structure for block in before] == [block.structure for block in after]
    return [(block.text, [(x.text, x.reason.code) for x in block.left]) for block in after]


def test_no_word_leaves_its_segment(folder):
    source = '<g id="1">' + marks('If so, choose <g id="2">Browse</g>.', "Wait.") + "</g>"
    content = xliff(unit(source))
    assert segments_of(folder, "a.xlf", content) == ["If so, choose <g>Browse</g>.", "Wait."]
    output = opened(folder, "a.xlf", content).render(["<g1>浏览</g1>，选它。", "等。"]).content
    assert targets_of(output) == [
        '<g id="1">' + marks('<g id="2">浏览</g>，选它。', "等。") + "</g>"
    ]


@pytest.mark.parametrize(
    ("target", "first"),
    [
        (None, "ONE"),
        ("", "ONE"),
        ('one <g id="1">two</g>', "ONE"),
        (marks("", '<g id="1"/>'), "ONE"),
        (marks("one", '<g id="1">two</g>'), "ONE"),
        (marks("一", '<g id="1"/>'), "一"),
        (marks("一"), "一"),
    ],
)
def test_empty_missing_and_copied_segments_are_filled(folder, target, first):
    content = xliff(unit(marks("one", '<g id="1">two</g>'), target))
    assert targets_of(through(folder, "a.xlf", content)) == [marks(first, '<g id="1">TWO</g>')]
    document = opened(folder, "a.xlf", content)
    assert document.already_translated == (first == "一")
    assert read_output(document) == [(first, []), ("TWO", [])]


@pytest.mark.parametrize(
    "content",
    [
        unit(marks("one", "two"), "一和二"),
        unit("OK", "OK", attributes='approved="yes"'),
        unit("OK", "OK").replace("<target", '<target state="translated"'),
        unit("one", "draft").replace("<target", '<target state="needs-review-translation"'),
        unit('<x id="1"/>', '<x id="1"/>'),
    ],
)
def test_what_somebody_has_translated_stays(folder, content):
    assert through(folder, "a.xlf", xliff(content)).decode().count(content) == 1
    blocks = (document := opened(folder, "a.xlf", xliff(content))).read_blocks(document.original)
    assert all(block.is_target for block in blocks if block.text)


def test_a_segment_without_words_is_copied(folder):
    content = xliff(unit(marks("1.", '<x id="1"/>', "one"), marks("", "", "")))
    assert segments_of(folder, "a.xlf", content) == ["one"]
    assert targets_of(through(folder, "a.xlf", content)) == [marks("1.", '<x id="1"/>', "ONE")]


def test_trados_keeps_its_locks_and_drafts_and_gets_its_own_statuses(folder):
    content = trados(
        marks("one", "two", "three", "four", "five"),
        marks("", "", "", "稿", "five"),
        *('origin="not-translated"', "", 'locked="true"', 'conf="Draft"', 'conf="Translated"'),
    )
    document = opened(folder, "a.sdlxliff", content)
    assert [segment[:2] for segment in document.segments] == [
        ("one", "segment 1"),
        ("two", "segment 2"),
    ]
    root = etree.fromstring(document.render(["一", "二"], from_memory={1}).content)
    assert [x.text for x in root.find(".//target")] == ["一", "二", None, "稿", "five"]
    assert [(x.get("conf"), x.get("origin"), x.get("percent")) for x in root.iter("{*}seg")][
        :3
    ] == [
        ("Draft", "mt", None),
        ("Draft", "tm", "100"),
        (None, None, None),
    ]
    assert read_output(document)[2] == ("", [("three", "left-locked")])


def test_locked_words_in_a_trados_target_get_a_unit_of_their_own(folder):
    locked = '<trans-unit id="lockTU_a" translate="no"><source>Acme</source></trans-unit>'
    content = trados(marks('use <x id="locked1" xid="lockTU_a"/>'), marks(""), "")
    content = content.replace("<trans-unit", locked + "<trans-unit")
    root = etree.fromstring(through(folder, "a.sdlxliff", content))
    texts = {x.get("id"): x.findtext("source") for x in root.iter("trans-unit")}
    first, second = root.iter("x")
    assert first.get("id") != second.get("id") and first.get("xid") != second.get("xid")
    assert texts[first.get("xid")] == texts[second.get("xid")] == "Acme"
    assert read_output(opened(folder, "a.sdlxliff", content)) == [
        ("USE ", [("Acme", "left-locked")])
    ]


def test_memoq_keeps_its_locks_and_gets_its_own_statuses(folder):
    new = 'mq:status="NotStarted"'
    units = [unit("one", "", attributes=x) for x in (new, new, f'{new} mq:locked="locked"')]
    rendering = opened(folder, "a.mqxliff", xliff("".join(units))).render(["一", "二"], "", {1})
    assert re.findall('mq:status="(.*?)"', rendering.content.decode()) == [
        "MachineTranslated",
        "PreTranslated",
        "NotStarted",
    ]


@pytest.mark.parametrize(
    ("content", "model", "memory"),
    [
        (xliff(unit("one")), "mt-suggestion", "leveraged-tm"),
        (version_2("one"), "toushi:needs-review", "toushi:memory-needs-review"),
    ],
)
def test_a_match_of_the_memory_is_marked_as_one(folder, content, model, memory):
    document = opened(folder, "a.xlf", content)
    assert f'"{model}"'.encode() in document.render(["一"]).content
    assert f'"{memory}"'.encode() in document.render(["一"], from_memory={0}).content


@pytest.mark.parametrize(
    ("content", "outputs", "reviewed"),
    [
        (xliff(unit("one", attributes='approved="no"')), [Reviewed("一")], [True]),
        (xliff(unit("one", attributes='mq:status="NotStarted"')), [Reviewed("一")], [True]),
        (version_2("one", "two"), [Reviewed("一"), "二"], [True, False]),
        (trados(marks("one", "two"), None, "", ""), [Reviewed("一"), "二"], [True, False]),
        (xliff(unit(marks("one", "2."))), [Reviewed("一")], [True, True]),
        # These segments share one state, and a draft must not become training data.
        (xliff(unit(marks("one", "two"))), [Reviewed("一"), "二"], [False, False]),
        (
            xliff(unit(marks("one", "two"), marks("", "稿"), attributes='approved="no"')),
            [Reviewed("一")],
            [False, False],
        ),
    ],
)
def test_a_correction_needs_no_review(folder, content, outputs, reviewed):
    path = folder / "b.xlf"
    path.write_bytes(opened(folder, "a.xlf", content).render(outputs, "zh").content)
    assert [one.reviewed for one in read_units(path)] == reviewed


def test_a_protected_span_stays_even_over_several_segments(folder):
    content = version_2(
        'use <sm id="1" translate="no"/>Big <pc id="2">Red</pc><em startRef="1"/> now',
        '<ignorable><source><sm id="3" translate="no"/> </source></ignorable>',
        "Keep",
        'this<em startRef="3"/> only',
    )
    assert segments_of(folder, "a.xlf", content) == ["use <x/> now", "<x/> only"]
    assert targets_of(through(folder, "a.xlf", content)) == [
        'USE <sm id="1" translate="no"/>Big <pc id="2">Red</pc><em startRef="1"/> NOW',
        '<sm id="3" translate="no"/> ',
        "Keep",
        'this<em startRef="3"/> ONLY',
    ]
    rows = read_output(opened(folder, "a.xlf", content))
    assert [text for _, left in rows for text, _ in left] == ["Big ", "Red", "Keep", "this"]


def test_a_mark_can_ask_for_translation_in_a_protected_unit(folder):
    content = version_2('Acme <mrk id="1" translate="yes">tools</mrk>', attributes='translate="no"')
    assert targets_of(through(folder, "a.xlf", content)) == [
        'Acme <mrk id="1" translate="yes">TOOLS</mrk>'
    ]


def test_a_code_never_ends_before_it_starts(folder):
    content = xliff(unit('<bx id="1"/>a<bx id="2"/>b<ex id="1"/>c<ex id="2"/>'))
    output = opened(folder, "a.xlf", content).render(["<x6/>丙<g0>甲<x2/>乙</g0>"]).content
    assert re.findall('<(.x) id="2"', targets_of(output)[0]) == ["bx", "ex"]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (xliff(unit("a", attributes='maxwidth="3" size-unit="char"')), "4 characters.* 3"),
        (xliff(unit("a", attributes='maxwidth="4" size-unit="char"')), ""),
        (xliff(unit("a", attributes='maxwidth="3" size-unit="cm"')), ""),
        (xliff(f'<group maxwidth="11" size-unit="byte">{unit("a")}</group>'), "12 bytes.* 11"),
        (xliff(unit("a", attributes='maxbytes="11"')), "12 bytes.* 11"),
        (xliff(unit("a", attributes='mq:maxlengthchars="-1"')), ""),
        (version_2("a", attributes='slr:sizeRestriction="1,3"'), "4 characters.* 3"),
    ],
)
def test_a_translation_that_is_too_long_gets_a_notice(folder, content, fault):
    notices = opened(folder, "a.xlf", content).render(["一二三四"]).notices
    assert [place for place, text in notices if re.search(fault, text)] == ["line 1"] * bool(fault)


def test_a_file_for_a_second_language_is_left_and_listed(folder):
    file = '<file source-language="en" target-language="{}">{}</file>'.format
    content = f"<xliff>{file('zh', unit('one'))}{file('de', unit('two'))}</xliff>"
    document = opened(folder, "a.xlf", content)
    assert document.language == "zh"
    assert read_output(document) == [("ONE", []), ("", [("two", "left-for-other-language")])]


def test_the_plain_reader_sees_words_in_codes_and_outside_segments(folder):
    source = "Note: " + marks('see <ph id="1">&lt;img alt="<sub>a cat</sub>"></ph>')
    assert read_output(opened(folder, "a.xlf", xliff(unit(source)))) == [
        ("SEE ", [("a cat", "left-in-inline-code")]),
        ("", [("Note: ", "left-outside-segments")]),
    ]
