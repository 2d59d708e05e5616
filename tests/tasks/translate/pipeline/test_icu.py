from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyicumessageformat import Parser

from toushi.tasks.translate.pipeline.icu import MAX_FORMS, parse_icu_message

FILES = "{n, plural, one {# file} other {# files}}"
WHO = "{g, select, female {She} other {They}}"


def format_message(text, **values):
    """What a program shows, with the English rules for plurals."""

    def format_nodes(nodes, count=None):
        return "".join(
            node if isinstance(node, str) else format_argument(node, count) for node in nodes
        )

    def format_argument(node, count):
        value = count if node.get("hash") else values[node["name"]]
        if "options" not in node:
            return str(value)
        count = value - node["offset"] if "offset" in node else None
        selectors = [f"={value}", value, "one" if count == 1 else "other", "other"]
        return format_nodes(
            next(node["options"][x] for x in selectors if x in node["options"]), count
        )

    return format_nodes(Parser().parse(text))


def rewrite(text, translate):
    message = parse_icu_message(text)
    return message.join(map(translate, message.texts))


def shout(text):
    return text.upper().replace("$D", "$d").replace("$S", "$s")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FILES, "{n, plural, one {# FILE} other {# FILES}}"),
        (
            f"{{name}} has {FILES}.\n",
            "{n, plural, one {{name} HAS # FILE.} other {{name} HAS # FILES.}}\n",
        ),
        ("{n,selectordinal,one{#st}other{#}}", "{n,selectordinal,one{#ST}other{#}}"),
        (
            "{n, plural, offset:1\n  =0 {nobody}\n  other {you and # more}\n}",
            "{n, plural, offset:1\n  =0 {NOBODY}\n  other {YOU AND # MORE}\n}",
        ),
        (
            "{a, plural, other {# cats}} and {b, plural, other {# dogs}}",
            "{a, plural, other {{b, plural, other {{a, number} CATS AND # DOGS}}}}",
        ),
        ("{g, select, other {it's {d, date, long}}}", "{g, select, other {IT'S {d, date, long}}}"),
        ("{n, plural, other {it''s '#'# '{'a'}'}}", "{n, plural, other {IT''S '#'# '{'A'}'}}"),
        # A document's tag may not be repeated.
        (f"<x1/>Open {FILES}", "<X1/>OPEN {n, plural, one {# FILE} other {# FILES}}"),
    ],
)
def test_each_branch_is_translated_and_the_syntax_stays(text, expected):
    assert rewrite(text, shout) == expected


def test_a_branch_is_a_whole_sentence_with_stand_ins():
    assert parse_icu_message(f"{WHO} sent {{name}} {FILES}.").texts == [
        f"{who} sent %1$s %2$d {files}." for who in ("She", "They") for files in ("file", "files")
    ]


@pytest.mark.parametrize(
    "text",
    ["{name} left", "{n, plural, one {# file", "'{n, plural, other {a}}'", f"Write `{FILES}`."],
)
def test_any_other_text_is_no_message(text):
    assert parse_icu_message(text) is None


def test_many_choices_are_not_multiplied():
    assert len(parse_icu_message(", ".join([FILES] * 2000)).texts) == 4000
    assert len(parse_icu_message(" or ".join([FILES] * 5)).texts) == 2**5 <= MAX_FORMS


TEXTS = st.sampled_from(["a ", "#", "''", "'{' ", "{name}", "%1$d", "it's ", "\n"])
HEADS = st.sampled_from(["n, plural,", "m, plural,", "m, plural, offset:1", "g, select,"])


def choices_of(messages):
    choice = st.builds("{{{} one {{{}}} other {{{}}}}}".format, HEADS, messages, messages)
    return st.lists(choice | TEXTS, max_size=3).map("".join)


@given(st.recursive(TEXTS, choices_of, max_leaves=8))
def test_a_program_shows_the_same_after_a_translation_that_changes_nothing(text):
    text = f"{text} {FILES}"
    written = rewrite(text, str)
    for n, m, g in product([1, 5], [1, 2], ["one", "x"]):
        values = {"n": n, "m": m, "g": g, "name": "Ann"}
        assert format_message(written, **values) == format_message(text, **values)


@given(st.lists(st.sampled_from([*"a'{}# ", "%1$d"])).map("".join))
def test_whatever_a_model_writes_is_shown_as_it_is(output):
    written = rewrite(FILES, lambda _: output)
    assert format_message(written, n=5) == output.replace("%1$d", "5")
