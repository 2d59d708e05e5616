"""Ten times the input takes ten times the work. benchmarks/growth.py measures it in seconds."""

from toushi.documents import open_document
from toushi.documents.inline import Inline, Markup


def open_text(path, content):
    path.write_text(content, "utf-8")
    return open_document(path)


def test_a_closing_finds_its_opening_without_a_search():
    class Name(int):
        __hash__ = int.__hash__

        def __eq__(self, other):
            comparisons.append(other)
            return int(self) == int(other)

    comparisons = []
    openings = [Markup("open", "", Name(n)) for n in range(500)]
    closings = [Markup("close", "", Name(n)) for n in reversed(range(500))]
    assert Inline([*openings, "a", *closings]).text.endswith("</g1></g0>")
    assert len(comparisons) < 10 * 500


def test_a_tag_that_never_ends_makes_no_segments(tmp_path):
    (segment,) = open_text(tmp_path / "a.html", "a <b " * 500).segments
    assert segment.text == "a"


def test_elements_are_not_read_by_recursion(tmp_path):
    document = open_text(tmp_path / "a.html", "<object>a " * 1500 + "</object>" * 1500)
    output = document.render([segment.text.replace("a", "b") for segment in document.segments])
    (block,) = document.read_blocks(output.content)
    assert block.text.split() == ["b"] * 1500
