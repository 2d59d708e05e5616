import io
import zipfile

import docx
import pytest
from hypothesis import given, settings
from lxml import etree
from mock_documents import (
    WORDS,
    check_interface,
    check_refusal,
    through,
)

from toushi import InputError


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


def test_places_are_unique_and_rendering_is_repeatable(folder):
    check_interface(folder, "a.docx", word_file())


@settings(max_examples=10)
@given(WORDS)
def test_any_word_paragraph_comes_back_equal(folder, texts):
    paragraph = (document := docx.Document()).add_paragraph()
    for text in texts:
        paragraph.add_run(text).bold = len(text) % 2 == 0
    document.save(file := io.BytesIO())
    output = docx.Document(io.BytesIO(through(folder, "a.docx", file.getvalue(), str)))
    assert output.element.xml == document.element.xml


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


def test_an_archive_that_unpacks_to_too_much_is_refused(folder, monkeypatch):
    monkeypatch.setattr("toushi.data.readers.archives.MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        through(folder, "a.docx", word_file())


def test_bad_input_is_named_with_its_place(folder):
    check_refusal(folder, "a.docx", "text", "no Word document")
