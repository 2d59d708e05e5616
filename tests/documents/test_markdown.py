import re

import lxml.html
import pytest
from hypothesis import given, settings
from markdown_it import MarkdownIt
from mock_documents import (
    check_interface,
    check_lost_markup_is_named,
    check_only_letters_change,
    check_refusal,
    check_the_rest_stays,
    mixes_of,
    segments_of,
    through,
)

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


def test_places_are_unique_and_rendering_is_repeatable(folder):
    check_interface(folder, "a.md", MARKDOWN)


@settings(max_examples=25)
@given(mixes_of(MARKDOWN))
def test_any_mix_of_lines_comes_back_equal_and_else_changes_only_letters(folder, text):
    check_only_letters_change(folder, "a.md", text)


def test_the_words_change_and_the_rest_stays(folder):
    check_the_rest_stays(folder, "a.md", MARKDOWN)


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


def test_a_translation_that_would_break_its_segment_is_named(folder):
    check_lost_markup_is_named(folder, "a.md", "a *b*")


def test_bad_input_is_named_with_its_place(folder):
    check_refusal(folder, "a.md", "é\n".encode("latin-1"), "line 1: this is not UTF-8")
