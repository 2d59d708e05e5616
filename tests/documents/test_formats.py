"""Each format, around translators that return their input, or only change its letters."""

import io
import json
import re
import shutil
import subprocess
import zipfile

import docx
import lxml.html
import polib
import pysubs2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from markdown_it import MarkdownIt

from toushi import InputError
from toushi.documents import open_document

MARKDOWN = """---
title: stays
---
Setext *title*
==============

# A `code` heading {#anchor}

Some **bold and _nested_** text with a [link](https://x.org/a_(b) "tip"), a [label] and
a wrapped line.\\
After a break: ![alt](a.png), <https://x.org>, <kbd>ctrl</kbd>, <b>tags</b> &amp; 2 \\* 3[^note].

> 1. 1 quoted item
>    - [x] done, at $x_1$

| one \\| two | one |
|---|:-:|
| `a|b` | ~~gone~~ |

```python
print("stays")
```

    stays too

::: stays
an admonition
:::

$$
stays = a * b
$$

<div align="center">in html</div>

[label]: https://x.org "stays"
"""
HTML = """<!DOCTYPE html>
<html lang=en><head><title>A title</title><style>p { color: red }</style>
<script>if (a < b) say("<p>stays</p>")</script></head>
<body><!-- stays --><nav><a href="/">home</a> <a href=/b>about</a></nav>
<P class='x'>Some <b>bold <i>and</i></b>
   wrapped &amp; <code>stays</code> text<br>with <img alt="stays" src=a.png> &lt;g1&gt;
<p translate="no">stays <span>too</span></p><pre>stays</pre>
<ul><li translate=no>stays<li>one<li>two <span class=notranslate>stays</span></ul></body></html>
"""
SRT = """7\r
00:00:01,000 --> 00:00:02,500 X1:1\r
{\\an8}<i>a sentence that\r
wraps</i> over two lines\r
\r
8\r
00:00:03,000 --> 00:00:04,000\r
- one speaker\r
- another\r
"""
VTT = """\ufeffWEBVTT - stays

NOTE stays

STYLE
::cue { color: red }

stays
00:01.000 --> 00:02.000 align:start
<v Stays>salt &amp; <00:01.500>pepper
"""
TEXT = f"  a title\r\n\r\n{'a long line ' * 5}that is\r\n  wrapped here.\r\napple\r\npear\tfruit"
PO = r"""# A comment
msgid ""
msgstr ""
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: a.c:1
#, c-format
msgctxt "menu"
msgid "\nopen %s\n"
msgstr ""

msgid "finished"
msgstr "完成"

#, c-format
msgid "%d file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#~ msgid "old"
#~ msgstr ""
"""
XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><!-- stays -->
<file source-language="en" original="a" datatype="html"><body>
<trans-unit id="1"><source>a <g id="1">big<x id="2"/></g> <bpt id="3">&lt;b></bpt>cat<ept id="3">&lt;/b></ept></source><note>stays</note></trans-unit>
<trans-unit id="2"><source>done</source><target state="final">完成</target></trans-unit>
<group translate="no"><trans-unit id="3"><source>stays</source></trans-unit></group>
</body></file></xliff>"""  # noqa: E501
XLIFF_2 = """<xliff version="2.0" srcLang="en" xmlns="urn:oasis:names:tc:xliff:document:2.0">
<file id="f"><unit id="1"><segment><source>a <pc id="1">big</pc><ph id="2"/> cat</source></segment>
<segment state="final"><source>done</source><target>完成</target></segment></unit></file></xliff>"""
TEXTS = {"a.md": MARKDOWN, "a.html": HTML, "a.srt": SRT, "a.vtt": VTT, "a.txt": TEXT}


def shouted(text):
    return re.sub(r"</?[gx]\d+/?>|%\w|([a-z])", lambda x: x[0].upper() if x[1] else x[0], text)


def through(folder, name, content, translator=shouted):
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    document = open_document(path)
    translations = [translator(segment.text) for segment in document.segments]
    return document.render(translations, "zh-cn").content


def segments_of(folder, name, content):
    (folder / name).write_bytes(content.encode())
    return [re.sub(r"\d+(?=/?>)", "", x.text) for x in open_document(folder / name).segments]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("documents")


@given(st.sampled_from(sorted(TEXTS)), st.data())
def test_any_mix_of_lines_comes_back_equal_and_else_changes_only_letters(folder, name, data):
    first, *lines = TEXTS[name].splitlines(keepends=True)
    start = first + (lines[0] if name == "a.srt" else "")
    text = start + "".join(data.draw(st.lists(st.sampled_from(lines), max_size=12)))
    assert through(folder, name, text, str) == text.encode()
    words = (re.findall(r"[a-z]+", x.lower()) for x in (through(folder, name, text).decode(), text))
    assert set(next(words)) - {"amp", "lt", "gt"} == set(next(words)) - {"amp", "lt", "gt"}


@pytest.mark.parametrize("name", TEXTS)
def test_the_words_change_and_the_rest_stays(folder, name):
    output = through(folder, name, TEXTS[name]).decode()
    assert output != TEXTS[name]
    assert output.count("stays") == TEXTS[name].count("stays")
    assert output[0] == TEXTS[name][0]


def test_markdown_renders_to_the_same_elements(folder):
    render = MarkdownIt().enable(["table", "strikethrough"]).render
    before, after = (
        lxml.html.fromstring(render(text.partition("stays\n---\n")[2]))
        for text in (MARKDOWN, through(folder, "a.md", MARKDOWN).decode())
    )
    assert [(x.tag, x.items()) for x in after.iter()] == [(x.tag, x.items()) for x in before.iter()]
    unchanged = set(re.findall(r"[a-z]{2,}", after.text_content()))
    assert unchanged == {"code", "anchor", "https", "org", "ctrl", "note", "print", "stays", "too"}


@pytest.mark.parametrize(
    ("source", "translation", "html"),
    [
        ("a _b_ c", "甲<g1>乙</g1>丙", "甲 <em>乙</em> 丙"),
        ("**a:** c", "<g0>甲：</g0>丙", "<strong>甲：</strong> 丙"),
        ("a **b** c", "x<g1> y </g1>z", "x <strong>y</strong> z"),
        ("a b", "1. *x* [y](z)", "1. *x* [y](z)"),
        ("a *b*", "a tag is lost", "a <em>b</em>"),
    ],
)
def test_a_translation_cannot_make_or_break_markdown(folder, source, translation, html):
    def translator(text):
        number = "".join(re.findall(r"<g(\d+)>", text))
        return re.sub(r"g\d>", f"g{number}>", translation)

    output = through(folder, "a.md", source, translator).decode()
    assert MarkdownIt().render(output) == f"<p>{html}</p>\n"


def test_a_backslash_that_escapes_nothing_is_text(folder):
    assert segments_of(folder, "a.md", r"in C:\Users \* b") == [r"in C:\Users <x/> b"]


def test_html_is_cut_into_sentences_and_keeps_its_tree(folder):
    assert segments_of(folder, "a.html", HTML) == [
        *("A title", "<g>home</g>", "<g>about</g>"),
        "Some <g>bold <g>and</g></g> wrapped & <x/> text<x/>with <x/> <x/>",
        *("one", "two <x/>"),
    ]
    output = through(folder, "a.html", HTML, lambda text: f"{text} <u>&")
    trees = [lxml.html.fromstring(text) for text in (HTML, output)]
    assert [*((x.tag, x.items()) for x in trees[0].iter())] == [
        (x.tag, x.items()) for x in trees[1].iter()
    ]


def test_a_wrapped_cue_is_one_sentence_and_is_wrapped_again(folder):
    assert segments_of(folder, "a.srt", SRT) == [
        *("<x/><g>a sentence that wraps</g> over two lines", "- one speaker", "- another")
    ]
    output = through(folder, "a.srt", SRT, lambda x: re.sub("[a-z ]{4,}", "汉字，汉字", x)).decode()
    before, after = (pysubs2.SSAFile.from_string(x.replace("\r", "")) for x in (SRT, output))
    assert [(x.start, x.end, x.text.count("\\N")) for x in after] == [
        (x.start, x.end, 1) for x in before
    ]
    assert "\n，" not in output
    assert output.count("\r\n") == SRT.count("\n")


def test_plain_text_joins_only_the_lines_that_were_wrapped(folder):
    title, wrapped, *others = segments_of(folder, "a.txt", TEXT)
    assert (title, others) == ("a title", ["apple", "pear\tfruit"])
    assert wrapped.endswith("that is wrapped here.")
    assert through(folder, "a.txt", TEXT).count(b"\r\n") == TEXT.count("\n")


@pytest.mark.parametrize("translator", [str, shouted])
def test_a_catalogue_is_filled_and_marked_for_review(folder, translator):
    catalogue = polib.pofile(through(folder, "a.pot", PO, translator).decode())
    opened, finished, plural, obsolete = catalogue
    assert (opened.msgstr, opened.flags) == (translator("\nopen %s\n"), ["fuzzy", "c-format"])
    assert (opened.msgctxt, opened.occurrences) == ("menu", [("a.c", "1")])
    assert (finished.msgstr, finished.flags, obsolete.msgstr) == ("完成", [], "")
    assert plural.msgstr_plural == {0: translator("%d files")}
    assert catalogue.metadata["Language"] == "zh_CN"


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
@pytest.mark.parametrize("spoil", [lambda x: x.replace("e", "100%"), lambda x: x.replace("%", "")])
def test_msgfmt_accepts_it_whatever_the_model_writes(folder, spoil):
    output = through(folder, "a.po", PO, spoil)
    command = ["msgfmt", "-c", "--use-fuzzy", "-o", folder / "a.mo", "-"]
    assert subprocess.run(command, input=output, capture_output=True).returncode == 0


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


WORDS = st.lists(st.text('ab 猫,.&<>"\\', min_size=1, max_size=8), min_size=1, max_size=5)


@given(WORDS)
def test_any_catalogue_gets_each_source_back_as_its_translation(folder, messages):
    catalogue = polib.POFile()
    catalogue.extend(polib.POEntry(msgid=message) for message in dict.fromkeys(messages))
    filled = polib.pofile(through(folder, "a.po", str(catalogue), str).decode())
    assert [(x.msgid, x.msgstr) for x in filled] == [(x.msgid, x.msgid) for x in catalogue]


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


@settings(max_examples=10)
@given(WORDS)
def test_any_word_paragraph_comes_back_equal(folder, texts):
    paragraph = (document := docx.Document()).add_paragraph()
    for text in texts:
        paragraph.add_run(text).bold = len(text) % 2 == 0
    document.save(file := io.BytesIO())
    output = docx.Document(io.BytesIO(through(folder, "a.docx", file.getvalue(), str)))
    assert output.element.xml == document.element.xml


def word_file():
    document = docx.Document()
    document.add_heading("a title")
    paragraph = document.add_paragraph("some ", style="List Bullet")
    paragraph.add_run("bo").bold = paragraph.add_run("ld").bold = True
    paragraph.add_run(" text\there\nand there")
    link = etree.SubElement(paragraph._p, docx.oxml.ns.qn("w:hyperlink"))
    link.append(paragraph.add_run("a link")._r)
    document.add_table(1, 2).cell(0, 1).text = "a cell"
    document.sections[0].footer.paragraphs[0].text = "a footer"
    document.save(file := io.BytesIO())
    return file.getvalue()


def test_word_keeps_its_styles_tables_and_links(folder):
    output = docx.Document(io.BytesIO(through(folder, "a.docx", word_file())))
    title, paragraph = output.paragraphs
    assert (title.text, title.style.name, paragraph.style.name) == (
        "A TITLE",
        "Heading 1",
        "List Bullet",
    )
    assert paragraph.text == "SOME BOLD TEXT\tHERE\nAND THEREA LINK"
    assert [run.text for run in paragraph.runs if run.bold] == ["BOLD"]
    assert paragraph.hyperlinks[0].text == "A LINK"
    assert output.tables[0].cell(0, 1).text == "A CELL"
    assert output.sections[0].footer.paragraphs[0].text == "A FOOTER"


def test_word_comes_back_equal(folder):
    before, after = (
        zipfile.ZipFile(io.BytesIO(x))
        for x in (word_file(), through(folder, "a.docx", word_file(), str))
    )
    assert [after.read(name) for name in after.namelist()] == [
        before.read(x) for x in before.namelist()
    ]


ENTITY = '<!DOCTYPE xliff [<!ENTITY a SYSTEM "other.txt">]>' + XLIFF_2.replace("big", "&a;")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", "%PDF", r"does not know this format.*\.md.*\.docx"),
        ("a.md", "é\n".encode("latin-1"), "line 1: this is not UTF-8"),
        ("a.srt", "1\n00:01 -> 00:02\nx", "line 2: not a timing"),
        ("a.vtt", SRT, "starts with WEBVTT"),
        ("a.po", 'msgid "a"\nmsgstr "b"\nwhat?', "line 3: not a valid gettext"),
        ("a.po", 'msgid ""\nmsgstr "b', "line 2: .*a quote is open"),
        ("a.xlf", "<xliff>\n<file></xliff>", "line 2: not valid XML"),
        ("a.xlf", "<html/>", "<xliff> is expected"),
        ("a.xlf", ENTITY, "declares the entity"),
        ("a.docx", "text", "no Word document"),
    ],
)
def test_bad_input_is_named_with_its_place(folder, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        through(folder, name, content)


def test_an_archive_that_unpacks_to_too_much_is_refused(folder, monkeypatch):
    monkeypatch.setattr("toushi.data.readers.archives.MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        through(folder, "a.docx", word_file())


@pytest.mark.parametrize(("name", "content"), [("a.md", "a *b*"), ("a.po", PO), ("a.xlf", XLIFF_2)])
def test_a_translation_that_would_break_its_segment_is_named(folder, name, content):
    (folder / name).write_text(content, "utf-8")
    document = open_document(folder / name)
    rendering = document.render(["no markup"] * len(document.segments))
    assert rendering.refused[0] == document.segments[0].place


def test_an_accelerator_keeps_its_letter(folder):
    words = {"Open": "打开", "Save As...": "另存为...", "Exit": "Schluß fix"}
    content = "".join(f'msgid "{x}"\nmsgstr ""\n\n' for x in ("_Open", "Save &As...", "E&xit"))
    filled = polib.pofile(through(folder, "a.po", content, words.get).decode())
    assert [entry.msgstr for entry in filled] == ["打开(_O)", "另存为(&A)...", "Schluß fi&x"]


def test_a_page_that_names_another_charset_stays_readable_in_it(folder):
    output = through(folder, "a.html", '<meta charset="iso-8859-1"><p>cat</p>', lambda _: "猫")
    assert lxml.html.fromstring(output).text_content() == "猫"


def test_xliff_with_empty_marked_sentences_is_filled(folder):
    marks = '<mrk mtype="seg" mid="1">{}</mrk>'.format
    unit = (
        f"<source>cat</source><seg-source>{marks('cat')}</seg-source><target>{marks('')}</target>"
    )
    output = through(folder, "a.xlf", f"<xliff><trans-unit>{unit}</trans-unit></xliff>")
    assert f"{marks('CAT')}</target>" in output.decode()
