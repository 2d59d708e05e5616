import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from mock_documents import (
    WORDS,
    check_interface,
    check_lost_markup_is_named,
    check_refusal,
    through,
)

XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><!-- stays -->
<file source-language="en" original="a" datatype="html"><body>
<trans-unit id="1"><source>a <g id="1">big<x id="2"/></g> <bpt id="3">&lt;b></bpt>cat<ept id="3">&lt;/b></ept></source><note>stays</note></trans-unit>
<trans-unit id="2"><source>done</source><target state="final">完成</target></trans-unit>
<group translate="no"><trans-unit id="3"><source>stays</source></trans-unit></group>
</body></file></xliff>"""  # noqa: E501


XLIFF_2 = """<xliff version="2.0" srcLang="en" xmlns="urn:oasis:names:tc:xliff:document:2.0">
<file id="f"><unit id="1"><segment><source>a <pc id="1">big</pc><ph id="2"/> cat</source></segment>
<segment state="final"><source>done</source><target>完成</target></segment></unit></file></xliff>"""


ENTITY = '<!DOCTYPE xliff [<!ENTITY a SYSTEM "other.txt">]>' + XLIFF_2.replace("big", "&a;")


def test_places_are_unique_and_rendering_is_repeatable(folder):
    check_interface(folder, "a.xlf", XLIFF_1)
    check_interface(folder, "a.xlf", XLIFF_2)


@pytest.mark.parametrize(
    ("content", "mark"), [(XLIFF_1, "needs-review"), (XLIFF_2, "needs-review")]
)
def test_xliff_gets_targets_with_the_sources_codes(folder, content, mark):
    root = etree.fromstring(through(folder, "a.xlf", content.encode("utf-16"), str))
    source, (target, finished) = root.find(".//{*}source"), root.findall(".//{*}target")
    assert source.getnext() is target
    assert (
        etree.tostring(target, with_tail=False).partition(b">")[2].replace(b"target", b"source")
        == (etree.tostring(source, with_tail=False).partition(b">")[2])
    )
    assert mark in json.dumps({**target.attrib, **target.getparent().attrib})
    assert finished.text == "完成"
    assert "BIG" in "".join(etree.fromstring(through(folder, "a.xlf", content)).itertext())


@given(WORDS, st.data())
def test_any_xliff_source_comes_back_as_its_target(folder, texts, data):
    parent = source = etree.SubElement(
        etree.SubElement(etree.Element("xliff"), "trans-unit"), "source"
    )
    for number, text in enumerate(texts):
        code = etree.SubElement(
            parent, data.draw(st.sampled_from(["g", "x", "bx", "ex"])), id=str(number // 2)
        )
        code.tail, parent = text, code if code.tag == "g" else source
    output = through(folder, "a.xlf", etree.tostring(source.getroottree()), str)
    target = etree.fromstring(output).find(".//target")
    assert [*map(etree.tostring, target)] == [*map(etree.tostring, source)]


def test_xliff_with_empty_marked_sentences_is_filled(folder):
    marks = '<mrk mtype="seg" mid="1">{}</mrk>'.format
    unit = (
        f"<source>cat</source><seg-source>{marks('cat')}</seg-source><target>{marks('')}</target>"
    )
    output = through(folder, "a.xlf", f"<xliff><trans-unit>{unit}</trans-unit></xliff>")
    assert f"{marks('CAT')}</target>" in output.decode()


def test_a_translation_that_would_break_its_segment_is_named(folder):
    check_lost_markup_is_named(folder, "a.xlf", XLIFF_2)


def test_bad_input_is_named_with_its_place(folder):
    check_refusal(folder, "a.xlf", "<xliff>\n<file></xliff>", "line 2: not valid XML")
    check_refusal(folder, "a.xlf", "<html/>", "<xliff> is expected")
    check_refusal(folder, "a.xlf", ENTITY, "declares the entity")
