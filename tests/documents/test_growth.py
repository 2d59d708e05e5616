"""Ten times the input takes ten times the work. benchmarks/growth.py measures it in seconds."""

from html.parser import HTMLParser

import pytest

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


def test_a_tag_that_never_ends_is_searched_once(tmp_path, monkeypatch):
    searches, parse = [], HTMLParser.parse_starttag
    monkeypatch.setattr(HTMLParser, "parse_starttag", lambda *x: searches.append(x) or parse(*x))
    (segment,) = open_text(tmp_path / "a.html", "a <b " * 500).segments
    assert segment.text == ("a <b " * 500).strip()
    assert len(searches) == 1


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("<p>Tom &amp", ["Tom &"]),
        ("<p>One</p><![endif]--><p>Two</p>", ["One", "Two"]),
        ("<p>One</p><!-- <p>Hidden</p>", ["One"]),
        ("<p>One</p><script>never(closed", ["One"]),
        ("<pre><b><pre></i></pre></b>Code</pre>Two", ["Two"]),
    ],
)
def test_unfinished_html_is_read_as_a_browser_reads_it(tmp_path, content, texts):
    assert [segment.text for segment in open_text(tmp_path / "a.html", content).segments] == texts
