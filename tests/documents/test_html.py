import lxml.html
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_documents import (
    account_for,
    check_interface,
    check_only_letters_change,
    check_the_rest_stays,
    in_chinese,
    mixes_of,
    opened,
    segments_of,
    through,
)

HTML = """<!DOCTYPE html>
<html><head><title>A title</title><style>p { color: red }</style>
<script>if (a < b) say("<p>stays</p>")</script></head>
<body><!-- stays --><nav><a href="/">home</a> <a href=/b>about</a></nav>
<P class='x'>Some <b>bold <i>and</i></b>
   wrapped &amp; <code>stays</code> text<br>with <img alt="a cat" src=stays.png> &lt;g1&gt;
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
        *("A title", "home", "about"),
        "Some <g>bold <g>and</g></g> wrapped & <x/> text<x/>with <x/> <x/>",
        *("a cat", "one", "two <x/>"),
    ]
    output = through(folder, "a.html", HTML, lambda text: f"{text} <u>&")
    trees = [lxml.html.fromstring(text) for text in (HTML, output)]
    assert [(x.tag, x.keys()) for x in trees[0].iter()] == [
        (x.tag, x.keys()) for x in trees[1].iter()
    ]


def test_a_page_that_names_another_charset_stays_readable_in_it(folder):
    output = through(folder, "a.html", '<meta charset="iso-8859-1"><p>cat</p>', lambda _: "猫")
    assert lxml.html.fromstring(output).text_content() == "猫"


def translate(folder, page, translator=in_chinese):
    return through(folder, "a.html", page, translator).decode()


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('see <img ALT = "cat" src=cat>', '<img ALT = "猫" src=cat>看'),
        ("<a title=cat href=cat>dog</a>", '<a title="猫" href=cat>狗</a>'),
        ("<input placeholder='cat' value=cat>", "<input placeholder='猫' value=cat>"),
        ('<input type=Submit value="see">', '<input type=Submit value="看">'),
        ('<meta name=description content="cat">', '<meta name=description content="猫">'),
        ('<meta name=author content="cat"><link title=cat>', None),
        ('<p translate=no><img alt="cat">', None),
        ('<textarea aria-label="cat">cat</textarea>', '<textarea aria-label="猫">cat</textarea>'),
        ('\r\n<p\r\ntitle="cat">\r\n😀 dog\r\n', '\r\n<p\r\ntitle="猫">\r\n狗😀\r\n'),
    ],
)
def test_attributes_that_a_reader_sees_are_translated(folder, page, expected):
    assert translate(folder, page) == (expected or page)


@pytest.mark.parametrize("value", ["cat", "'cat'", '"cat"'])
def test_a_translation_cannot_leave_its_attribute(folder, value):
    text = "a\" b='c' > &amp;"
    output = translate(folder, f"<img alt={value}>", lambda _: text)
    assert lxml.html.fromstring(output).items() == [("alt", text)]


@pytest.mark.parametrize(
    ("page", "texts"),
    [
        ("我喜欢<ruby>猫<rt>māo</rt></ruby>。", ["我喜欢猫。"]),
        ("<ruby>猫<rp>(<rt>māo<rp>)</ruby>很好", ["猫很好"]),
        ("trans&shy;la<wbr>tion", ["translation"]),
        ("Press <button>Save</button> now", ["Press <g>Save</g> now"]),
        ("<button>Save</button><button>Quit</button>", ["Save", "Quit"]),
        ("<b>Read</b> <a>this</a> <i>now</i>", ["<g>Read</g> <g>this</g> <g>now</g>"]),
        ("Show <select><option>ten<option>all</select> rows", ["Show <x/> rows", "ten", "all"]),
        ("Click <svg><title>Star</title><path/></svg> now", ["Click <x/> now", "Star"]),
        ("<a id=a></a>One <i class=icon></i> two<br>", ["One <x/> two"]),
        ("Use <your-name> here", ["Use <x/> here"]),
        ("<p translate=no>One <b translate=yes>two</b>", ["two"]),
        ("Hi {{ a > b }}!{% if a > b %}Yes{% endif %}", ["Hi <x/>!", "Yes"]),
    ],
)
def test_a_sentence_stays_whole(folder, page, texts):
    assert segments_of(folder, "a.html", page) == texts


@pytest.mark.parametrize(
    ("page", "texts"),
    [
        ("<p>Tom &amp", ["Tom &"]),
        ("<p>One</p><![ endif]><p>Two</p>", ["One", "Two"]),
        ("<p>One<!-->Two<!-- a --!>Three<?b>", ["One<x/>Two<x/>Three"]),
        ("<p><![if !lists]>a.<![endif]>One", ["a.", "One"]),
        ("<p>One</p><!-- <p>Hidden</p>", ["One"]),
        ("<p>One</p><script>never(closed", ["One"]),
        ("<p>One <b title='never closed", ["One"]),
        ("<p>Use <code>ls</p><p>Two</p>", ["Use", "Two"]),
        ("<div>Use <code>ls<p>Two</p></div>Three", ["Use", "Two", "Three"]),
        ("<pre><b><pre></i></pre></b>Code</pre>Two", ["Two"]),
        ("<table><tr translate=no><td>One<tr><td>Two</table>", ["Two"]),
        ("<title>a <b> c</title>", ["a <b> c"]),
        ('<title/><script src="a"/><style>p {}</style><p>One', ["One"]),  # XHTML
        ('<script src="a"/>run()</script>One', ["One"]),
    ],
)
def test_faulty_html_is_read_as_a_browser_reads_it(folder, page, texts):
    assert segments_of(folder, "a.html", page) == texts


def test_ruby_readings_are_removed_with_their_words(folder):
    page = "<p>我喜欢<ruby>猫<rt>māo</rt></ruby>。</p>"
    assert translate(folder, page, lambda _: "I like cats.") == "<p>I like cats.</p>"


def test_a_tag_without_a_partner_does_not_move(folder):
    assert translate(folder, "<b>cat <i>dog</b> see</i>") == "<b>猫 <i>狗</b> 看</i>"


@pytest.mark.parametrize(
    ("page", "language", "text", "expected"),
    [
        ("<html lang=en xml:lang='en'>a", "zh_CN", "b", "<html lang=zh-CN xml:lang='zh-CN'>b"),
        ("<html lang=en>a", "", "b", '<html lang="">b'),
        (
            '<p lang="ar" dir="rtl">ب<p dir=auto>ب',
            "en",
            "b",
            '<p lang="en" dir="ltr">b<p dir=auto>b',
        ),
        ("<html lang=de><body>ä", "ar", "ب", '<html lang=ar dir="rtl"><body>ب'),
        (
            "<p lang=en>a <q lang=fr>oui</q>",
            "de",
            "<g2>oui</g2> b",
            "<p lang=de><q lang=fr>oui</q> b",
        ),
        ("a<p lang=fr translate=no>oui", "de", "b", "b<p lang=fr translate=no>oui"),
    ],
)
def test_changed_text_declares_its_language(folder, page, language, text, expected):
    document = opened(folder, "a.html", page)
    assert document.render([text] * len(document.segments), language).content.decode() == expected


def test_the_plain_reader_lists_what_stays(folder):
    page = """<title>cat</title><script>hidden</script>
<p>see <code>ls <b>dir</b></code> and {{ name }}
<p class=notranslate><img alt=dog>
<textarea placeholder=see>draft</textarea>"""
    assert account_for(folder, "a.html", page) == [
        ("line 2", "ls dir", "code"),
        ("line 2", "{{ name }}", "a template's code"),
        ("line 3", "dog see draft", "marked as not to be translated"),
    ]


@pytest.mark.parametrize(
    "changed", ["<p>a b<li>c", "<p>a <b>b</b><p>c", "<p>a <b id=x>b</b><li>c", "<p>a <b>b</b> c"]
)
def test_the_plain_reader_sees_a_change_of_structure(folder, changed):
    document = opened(folder, "a.html", "<p>a <b>b</b><li>c")
    source, reordered, damaged = (
        [block.structure for block in document.read_blocks(content)]
        for content in (document.original, b"<p><b>x</b>y<li>z", changed.encode())
    )
    assert source == reordered != damaged


SOUP = """cat |dog|, |\r\n|<b>|</b>|<i>|</i>|<a href=x title="see">red</a>|<a href=y>|</a>|<p>|</p>
|<div>|</div>|<li>|<table><tr><td>|</table>|<code>|</code>|<code>ls</code>|<br>|<img alt=cat>
|<!-- c -->|<ruby>cat<rt>ka</rt></ruby>|<button>see</button>|<span translate=no>|</span>
|<span translate=yes>|<svg><text>old</text></svg>|<select><option>old</select>
|<script>a<b</script>|&amp;|<pre>| < """


@settings(max_examples=60)
@given(st.lists(st.sampled_from(SOUP.split("|")), max_size=10).map("".join))
def test_any_soup_of_tags_keeps_its_structure_and_no_word_is_missed(folder, page):
    reasons = {reason for *_, reason in account_for(folder, "a.html", page)}
    assert reasons <= {"code", "marked as not to be translated"}
