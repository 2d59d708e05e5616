import re

import lxml.html
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from mock_documents import (
    account_for,
    check_interface,
    check_lost_markup_is_named,
    check_only_letters_change,
    check_refusal,
    check_the_rest_stays,
    in_chinese,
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

[label]: https://x.org/stays "a title"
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
    assert [(x.tag, x.keys()) for x in after.iter()] == [(x.tag, x.keys()) for x in before.iter()]
    assert [link for _, _, link, _ in after.iterlinks()] == [x[2] for x in before.iterlinks()]
    unchanged = set(re.findall(r"[a-z]{2,}", after.text_content()))
    assert unchanged == {"code", "anchor", "https", "org", "ctrl", "note", "print", "stays", "too"}


@pytest.mark.parametrize(
    ("source", "translation", "html"),
    [
        ("a _b_ c", "甲<g2>乙</g2>丙", "甲 <em>乙</em> 丙"),
        ("**a:** c", "<g0>甲：</g0>丙", "<strong>甲：</strong> 丙"),
        ("a **b** c", "x<g2> y </g2>z", "x <strong>y</strong> z"),
        ("**a** **b**", "<g0>旧</g0><g4>红</g4>", "<strong>旧</strong> <strong>红</strong>"),
        ("a **b**", "甲<g2></g2>", "甲<strong></strong>"),
        ("`a` b `c`", "<x0/><x4/>乙", "<code>a</code> <code>c</code>乙"),
        ("a [b](c)", "x!<g2>y</g2>", 'x!<a href="c">y</a>'),
        ("a\\\nb", "x<x1/>- y", "x<br />\n- y"),
        ("a\\\nb", "x y<x1/>", "x y<br>"),
        ("a<!-- b -->c", "<x1/>*x*", " <!-- b -->*x*"),
        ("a", "x\n\n# y", "x # y"),
        ("a", "\\* &copy;", "\\* &amp;copy;"),
        ("a b", "1. *x* [y](z)", "1. *x* [y](z)"),
        ("a *b*", "a tag is lost", "a <em>b</em>"),
    ],
)
def test_a_translation_cannot_make_or_break_markdown(folder, source, translation, html):
    output = through(folder, "a.md", source, lambda _: translation).decode()
    assert MarkdownIt().render(output) == f"<p>{html}</p>\n"


def test_escapes_and_entities_are_text_and_keep_their_spelling(folder):
    source = r"in C:\Users a\_b it&#39;s &lt;c&gt;"
    assert segments_of(folder, "a.md", source) == [r"in C:\Users a_b it's <c>"]
    assert translate(folder, source, str.upper) == r"IN C:\USERS A\_B IT'S &lt;C&gt;"


def test_a_translation_that_would_break_its_segment_is_named(folder):
    check_lost_markup_is_named(folder, "a.md", "a *b*")


def test_bad_input_is_named_with_its_place(folder):
    check_refusal(folder, "a.md", "é\n".encode("latin-1"), "line 1: this is not UTF-8")


def translate(folder, source, translator=in_chinese):
    return through(folder, "a.md", source, translator).decode()


@pytest.mark.parametrize(
    "layout",
    [
        "".join(f"{'  ' * depth}- {{0}}\n" for depth in range(12)) + "\n{0}",
        "> [!note]\n> {0}\n\n> [!TIP]- {0}\r\n> {0}",
        "::: tip {0}\n{0}\n:::\n{0}\n:::note[{0}]\n:::{{cat}}",
        '!!! note "{0}"\n    {0}\n\n    - {0}\n\n=== "{0}"\n\n    {0}\n\n{0}\n\n    cat',
        "{0}[^a]\n\n[^a]: {0}\n[^b]: {0}\n\n    {0}",
        "{0}\n: {0}\n: {0}",
        "- [ ] {0}\n- [x] {0}\n\n# {0} {{#cat}}\n\n[TOC]",
        "{0}\n{{{{< highlight sh >}}}}\ncat\n\n# cat\n{{{{< /highlight >}}}}\n{0}",
        "{{% highlight sh %}}\ncat\n{{% endhighlight %}}\n{{% if cat %}}\n{0}\n{{% endif %}}",
        '{{{{% note cat="cat" %}}}}\n{0}\n{{{{% /note %}}}}',
        "{0}\n$$\ncat\n- cat\n$$\n{0}\n\n$$\n\ncat\n\n$$\n\\begin{{align}}\ncat\n\\end{{align}}",
        "![{0}](cat \"{0}\")\n\n[{0}](<cat> ({0}))\n\n[cat]: cat\n  '{0}'",
        '> <div title="{0}">\n> {0}\n> </div>\n\n- <p>{0}</p>',
        '<img alt="{0}">\n{0}\n\n| {0} | <ul><li>{0}<li>{0}</ul> |\n|-|-|',
        '<div translate="no">\n\ncat\n\n</div>\n\n{0}',
        "[{0}](a) | [{0}](b)",
        "---\r\ncat: cat\r\n---\r\n{0}",
    ],
)
def test_only_the_words_of_each_construct_change(folder, layout):
    assert translate(folder, layout.format("see cat")) == layout.format("猫看")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('see ![cat](a "dog"){width=1}', '![猫](a "狗"){width=1}看'),
        ("see [cat] ![cat][]\n\n[cat]: a", "![猫][cat][猫][cat]看\n\n[cat]: a"),
        ("> see `a\n> b`\n> cat", "> 猫`a\n> b`看"),
        ('see <span translate="no">*cat*</span>', '<span translate="no">*cat*</span>看'),
        ("see <ruby>cat<rt>ka</rt></ruby>", "猫看"),
        ("see {{< ref cat >}} \\(cat_1\\)", "\\(cat_1\\){{< ref cat >}}看"),
        ("see <code> cat\n\ndog", "看 <code> cat\n\n狗"),
    ],
)
def test_markup_moves_with_all_that_it_holds(folder, source, expected):
    assert translate(folder, source) == expected


def test_a_bare_address_does_not_run_into_chinese(folder):
    output = translate(folder, "See https://x.org/a_b.", lambda _: "见https://x.org/a_b。*注*")
    assert output == r"见https://x.org/a_b 。\*注\*"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("# Old cat!\n[see](#old-cat)", "# !猫旧\n[看](#猫旧)"),
        ("# Cat\n# cat\n[see](#cat-1) [dog](#dog)", "# 猫\n# 猫\n[看](#猫-1) [狗](#dog)"),
        (
            "<h2>Cat</h2>\n\n[a]: <#cat>\n<a href='#cat'>",
            "<h2>猫</h2>\n\n[a]: <#猫>\n<a href='#猫'>",
        ),
        ("# Cat {#cat}\n[see](#cat)", "# 猫 {#cat}\n[看](#cat)"),
        ("# 书\n[see](#%E4%B9%A6) `[a](#书)`", "# 字\n`[a](#书)`[看](#字)"),
    ],
)
def test_a_link_follows_its_heading(folder, source, expected):
    assert translate(folder, source) == expected
    account_for(folder, "a.md", source)


def test_the_plain_reader_lists_what_stays(folder):
    source = "---\ntitle: cat\n---\n\n- see $x$\n  <https://x.org>\n\n```\nls\n```\n{{< dog >}}"
    assert account_for(folder, "a.md", source) == [
        ("line 1", "title: cat", "front matter"),
        ("line 5", "$x$", "a formula"),
        ("line 5", "https://x.org", "an address"),
        ("line 8", "ls", "code"),
        ("line 11", "{{< dog >}}", "a template's code"),
    ]


SOUP = """cat ¦dog¦, ¦"¦\r\n¦\n\n¦  \n¦**old**¦*red*¦_red_ ¦~~old~~¦**a _b_ c**¦ `ls` ¦.
¦![cat *dog*](u)¦[see](#cat)¦\n# cat\n¦\n- ¦\n1. ¦\n> ¦\n\n| a | b |\n|-|-|\n| ¦ | ¦\\*¦&lt;¦!
¦[see](u "cat")¦#¦-¦<b>old</b>¦<br>¦<!-- c -->¦<img alt="cat">¦\n<div>¦</div>"""


@settings(max_examples=50)
@given(st.lists(st.sampled_from(SOUP.split("¦")), max_size=10).map("".join))
def test_any_soup_of_marks_renders_to_the_same_elements_and_no_word_is_missed(folder, source):
    assert {reason for *_, reason in account_for(folder, "a.md", source)} <= {"code"}
    render = MarkdownIt().enable(["table", "strikethrough"]).render
    before, after = (re.findall(r"</?\w+", render(x)) for x in (source, translate(folder, source)))
    assert sorted(after) == sorted(before)
