"""Run the examples that stand beside each pattern."""

from functools import cache

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from toushi.tasks.translate.pipeline.patterns.search import (
    PATTERNS,
    PLAIN_TEXT,
    SPAN,
    SPAN_IN_PLAIN_TEXT,
    join_patterns,
)


def search(pattern, text):
    return [(found.span(), found.lastgroup) for found in pattern.finditer(text)]


def remove_marks(example):
    """Return the example's text, and the place of its span."""
    text = example.replace("⟦", "").replace("⟧", "")
    return text, (example.index("⟦"), example.index("⟧") - 1) if "⟦" in example else (0, len(text))


@pytest.mark.parametrize("one", PATTERNS, ids=lambda one: ascii(one.examples[0]))
def test_a_pattern_finds_its_examples_and_nothing_in_its_counter_examples(one):
    alone = regex.compile(join_patterns([one]), regex.V1)
    for text, place in map(remove_marks, one.examples):
        assert (place, one.kind) in search(alone, text), text
        assert (place, one.kind) in search(SPAN, text), f"another pattern takes {text}"
    for text in one.counter_examples:
        assert search(alone, text) == [], text


@cache
def compile_without_shortcuts():
    return regex.compile(rf"(?!\s|(?<=[a-z])[a-z])(?:{join_patterns(PATTERNS)})", regex.V1)


FRAGMENTS = [*"aB我万三 ,.:'-。/%5", " mg", "零下", "ab", "Ab ", " million", "30", ". ", "www"]
EXAMPLES = [remove_marks(example)[0] for one in PATTERNS for example in one.examples]


def check_shortcuts(text):
    expected = search(compile_without_shortcuts(), text)
    assert search(SPAN, text) == expected
    if PLAIN_TEXT.fullmatch(text):
        assert search(SPAN_IN_PLAIN_TEXT, text) == expected


def test_the_shortcuts_pass_over_no_example():
    for example in EXAMPLES:
        check_shortcuts(example)
        check_shortcuts(f"Use {example} now.")


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
def test_the_shortcuts_change_no_match(text):
    check_shortcuts(text)
