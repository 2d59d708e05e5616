"""A document is read in the encoding that it or the user names, and written in UTF-8."""

import lxml.html
import polib
import pytest
from lxml import etree

from toushi import InputError
from toushi.documents import open_document
from toushi.messages import in_language

WORDS = {"gbk": "镕猫", "big5": "許功蓋", "cp1252": "café “€”", "utf-16": "上𠮷"}
PO = 'msgid ""\nmsgstr "Content-Type: text/plain; charset={}\\n"\n\nmsgid "{}"\nmsgstr ""\n'
XLIFF = (
    '{}<xliff version="1.2"><file source-language="zh"><body>\n<trans-unit id="1">'
    "<source>{}</source></trans-unit></body></file></xliff>"
)


@pytest.fixture
def translate(tmp_path):
    """Gives the segments, and the file in which each has 好 after it."""

    def segments_and_output(name, content, encoding=None):
        (tmp_path / name).write_bytes(content)
        document = open_document(tmp_path / name, encoding)
        texts = [segment.text for segment in document.segments]
        return texts, document.render([f"{text}好" for text in texts]).content

    return segments_and_output


@pytest.mark.parametrize("encoding", WORDS)
@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("a.txt", "{}\r\n"),
        ("a.md", "# {}\n"),
        ("a.srt", "1\r\n00:00:01,000 --> 00:00:02,000\r\n{}\r\n"),
        ("a.pot", PO.format("CHARSET", "{}")),
        ("a.xlf", XLIFF.format("", "{}")),
    ],
)
def test_the_result_is_that_of_the_same_text_in_utf8(translate, name, layout, encoding):
    text = layout.format(WORDS[encoding])
    segments, output = translate(name, text.encode(encoding), encoding)
    assert segments == [WORDS[encoding]]
    assert output == translate(name, text.encode())[1]


@pytest.mark.parametrize("flag", [None, "cp1252"])
def test_a_catalogue_names_its_own_encoding(translate, flag):
    _, output = translate("a.po", PO.format("BIG5", "許功蓋").encode("big5"), flag)
    catalogue = polib.pofile(output.decode())
    assert catalogue.metadata["Content-Type"] == "text/plain; charset=UTF-8"
    assert catalogue[0].msgstr == "許功蓋好"


@pytest.mark.parametrize("flag", [None, "cp1252"])
@pytest.mark.parametrize("encoding", ["gbk", "big5", "utf-16"])
def test_xml_names_its_own_encoding(translate, encoding, flag):
    text = XLIFF.format(f'<?xml version="1.0" encoding="{encoding}"?>', WORDS[encoding])
    root = etree.fromstring(translate("a.xlf", text.encode(encoding), flag)[1])
    assert root.getroottree().docinfo.encoding == "UTF-8"
    assert root.findtext(".//target") == f"{WORDS[encoding]}好"


@pytest.mark.parametrize("flag", [None, "big5"])
@pytest.mark.parametrize(
    ("head", "label", "encoding"),
    [
        ('<meta charset="{}">', "windows-1252", "cp1252"),
        ("<META CHARSET={}>", "ISO-8859-1", "cp1252"),
        ("<meta content='text/html; charset={}' http-equiv=Content-Type>", "gb2312", "gbk"),
        ('<meta charset="{}">', "x-gbk", "gbk"),  # a name that only browsers know
        ('<meta charset="{}">', "cp936", "gbk"),  # and one that only Python knows
        ('<!-- <meta charset="big5"> --><meta charset="{}">', "gbk", "gbk"),
        ('<meta name="a" content="charset=big5"><meta charset="{}">', "gbk", "gbk"),
        ('<?xml version="1.0" encoding="{}"?>', "GBK", "gbk"),
        ('<meta charset="{}">', "unicode", "utf-16"),  # as Word saves it
    ],
)
def test_a_page_names_its_own_encoding(translate, head, label, encoding, flag):
    page = head + "<p>{}</p>"
    _, output = translate("a.html", page.format(label, WORDS[encoding]).encode(encoding), flag)
    assert output.decode() == page.format("utf-8", f"{WORDS[encoding]}好")


def test_a_page_may_have_the_bytes_that_only_browsers_know(translate):
    segments, _ = translate("a.html", b'<meta charset="windows-1252"><p>caf\xe9\x9d')
    assert segments == ["café\x9d"]


def test_a_page_in_ascii_gets_a_declaration_if_its_translation_needs_one(translate):
    assert translate("a.html", b"<head></head>a")[1].decode() == (
        '<head><meta charset="utf-8"/></head>a好'
    )
    assert translate("a.html", b"<p>a")[1].decode() == "<p>a好"  # a part of another page


def test_a_byte_order_mark_beats_a_meta_tag(translate):
    _, output = translate("a.html", '<meta charset="gbk"><p>猫</p>'.encode("utf-8-sig"), "big5")
    assert output.decode() == '\ufeff<meta charset="utf-8"><p>猫好</p>'


@pytest.mark.parametrize("start", ["", "<!DOCTYPE html>", "<!DOCTYPE html><html><head></head>"])
def test_a_page_with_no_declaration_gets_one_when_its_encoding_changes(translate, start):
    _, output = translate("a.html", f"{start}<header>猫</header>".encode("gbk"), "gbk")
    assert output.startswith(start.removesuffix("</head>").encode() + b"<meta")
    assert lxml.html.document_fromstring(output).text_content() == "猫好"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.html", "<p>\n你好", "line 2: .*--encoding"),
        ("a.html", '<meta charset="utf-8">\n你好', "line 2: .*Correct the charset"),
        ("a.html", '<meta charset="euc-kr">\n镕', "line 2: .*Correct the charset"),
        ("a.po", PO.format("CHARSET", "你好"), "line 4: .*--encoding"),
        ("a.po", PO.format("UTF-8", "你好"), "line 4: .*Correct the charset"),
        ("a.xlf", XLIFF.format("", "你好"), "line 2: .*--encoding"),
    ],
)
def test_the_refusal_names_the_flag_only_where_it_would_help(translate, name, text, message):
    with pytest.raises(InputError, match=message):
        translate(name, text.encode("gbk"))


def test_the_place_of_a_wrong_byte_is_given_in_chinese_too(translate):
    with pytest.raises(InputError) as caught:
        translate("a.html", '<meta charset="euc-kr">\n镕'.encode("gbk"))
    assert "第 2 行" in in_language(caught.value.args[0], "zh")
