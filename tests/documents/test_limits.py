"""A document past a limit is refused before it fills the memory."""

import zipfile

import pytest

from toushi.documents import FORMATS, open_document
from toushi.documents.limits import LIMITS
from toushi.errors import InputError


def write_word_file(path, text, picture=b""):
    body = f'<w:document xmlns:w="w"><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:document>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("word/document.xml", body)
        archive.writestr("word/media/image1.png", picture)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("text", "message"),
    [("a" * (2**20 + 1), "1 MiB"), ("<x/>\n" * 101, "100 ")],
    ids=["size", "marks"],
)
def test_each_format_has_both_limits(tmp_path, monkeypatch, format, text, message):
    monkeypatch.setitem(LIMITS, format, LIMITS[format]._replace(mebibytes=1, marks=100))
    path = tmp_path / f"a{FORMATS[format][0]}"
    if format == "word":
        write_word_file(path, text)
    else:
        path.write_text(text)
    with pytest.raises(InputError, match=f"{path.name} is over the limit of {message}"):
        open_document(path)


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_a_document_at_the_limit_opens(tmp_path, monkeypatch, end):
    monkeypatch.setitem(LIMITS, "text", LIMITS["text"]._replace(marks=100))
    (tmp_path / "a.txt").write_bytes((b"Line" + end) * 100)
    assert len(open_document(tmp_path / "a.txt").segments) == 100


def test_the_pictures_of_a_word_file_are_not_its_text(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "word", LIMITS["word"]._replace(mebibytes=1, marks=100))
    write_word_file(tmp_path / "a.docx", "Hello", picture=b"<" * 2**21)
    assert [segment.text for segment in open_document(tmp_path / "a.docx").segments] == ["Hello"]


@pytest.mark.parametrize(
    "content", ["|a" * 20 + "\n" + "|-" * 20 + "\n" + "a\n" * 30, "> - > - a\n\n" * 100]
)
def test_markdown_whose_few_marks_make_many_blocks_is_refused(tmp_path, monkeypatch, content):
    monkeypatch.setattr("toushi.documents.markdown.syntax.MAX_MARKDOWN_TOKENS", 1000)
    (tmp_path / "a.md").write_text(content)
    with pytest.raises(InputError, match=r"a\.md is over the limit of about 250 blocks"):
        open_document(tmp_path / "a.md")


@pytest.mark.parametrize("mark", ["- ", "> > "])
def test_markdown_that_is_nested_too_deep_is_refused(tmp_path, mark):
    (tmp_path / "a.md").write_text(f"{mark * 50}a\n\nb")
    assert len(open_document(tmp_path / "a.md").segments) == 2
    (tmp_path / "a.md").write_text(f"a\n\n{mark * 51}b")
    with pytest.raises(InputError, match=r"a\.md, line 3: .* more than 50 deep"):
        open_document(tmp_path / "a.md")
