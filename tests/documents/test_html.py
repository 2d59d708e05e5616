import lxml.html
from hypothesis import given, settings
from mock_documents import (
    check_interface,
    check_only_letters_change,
    check_the_rest_stays,
    mixes_of,
    segments_of,
    through,
)

HTML = """<!DOCTYPE html>
<html lang=en><head><title>A title</title><style>p { color: red }</style>
<script>if (a < b) say("<p>stays</p>")</script></head>
<body><!-- stays --><nav><a href="/">home</a> <a href=/b>about</a></nav>
<P class='x'>Some <b>bold <i>and</i></b>
   wrapped &amp; <code>stays</code> text<br>with <img alt="stays" src=a.png> &lt;g1&gt;
<p translate="no">stays <span>too</span></p><pre>stays</pre>
<ul><li translate=no>stays<li>one<li>two <span class=notranslate>stays</span></ul></body></html>
"""


def test_places_are_unique_and_rendering_is_repeatable(folder):
    check_interface(folder, "a.html", HTML)


@settings(max_examples=25)
@given(mixes_of(HTML))
def test_any_mix_of_lines_comes_back_equal_and_else_changes_only_letters(folder, text):
    check_only_letters_change(folder, "a.html", text)


def test_the_words_change_and_the_rest_stays(folder):
    check_the_rest_stays(folder, "a.html", HTML)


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


def test_a_page_that_names_another_charset_stays_readable_in_it(folder):
    output = through(folder, "a.html", '<meta charset="iso-8859-1"><p>cat</p>', lambda _: "猫")
    assert lxml.html.fromstring(output).text_content() == "猫"
