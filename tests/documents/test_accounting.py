"""The accounting, on a toy format whose segmenter and renderer are careless on purpose."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toushi.documents.accounting import (
    CHANGED,
    EMPTY,
    MAX_RETRIES,
    MAX_SECOND_CHANCES,
    REFUSED,
    UNSEEN,
    render_and_account,
    report_account,
)
from toushi.documents.base import CODE, Block, Left
from toushi.documents.inline import Inline, Markup
from toushi.documents.splicing import Passage, TextDocument, join_items
from toushi.documents.survey import MISSED


def read_toy_blocks(text):
    """A semicolon ends a block, {this} is code, [this] is unseen, and ! hides all the rest."""
    for number, block in enumerate(text.partition("!")[0].split(";"), 1):
        code = [Left(words, CODE) for words in re.findall(r"\{(.*?)\}", block)]
        yield Block(f"block {number}", re.sub(r"\{.*?\}|\[.*?\]", "", block), "*" in block, code)


def toy(source, render=join_items):
    """Its segmenter overlooks capitals at the start of a block."""
    passages = []
    for found in re.finditer(r"[a-z][^;]*", source):
        parts = re.split(r"(\{.*?\})", found[0])
        items = [Markup("alone", part) if n % 2 else part for n, part in enumerate(parts)]
        passages.append(Passage(*found.span(), Inline(items), render))
    return TextDocument(source, passages, "", read_toy_blocks)


def test_text_that_no_segment_reaches_is_listed_and_a_name_that_stays_is_not(capsys):
    account = render_and_account(toy("NOTE: one {x y} two; 12; paris"), ["二<x1/>一", "paris"])
    assert account.rendering == ("NOTE: 二{x y}一; 12; paris".encode(), [], [])
    assert account.left == [("block 1", "NOTE:", MISSED), ("block 1", "x y", CODE)]
    report_account(account)
    assert 'in 1 place (code): block 1. The first is "x y".' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("translation", "reason"),
    [("二;三", REFUSED), ("二!", REFUSED), ("!二", REFUSED), ("二<x9/>", REFUSED), (" ", EMPTY)],
)
def test_only_the_translation_that_breaks_the_file_keeps_its_source(translation, reason):
    account = render_and_account(toy("one;two;three;four"), ["一", translation, "三", "四"])
    assert account.rendering == ("一;two;三;四".encode(), ["line 1 (2)"], [])
    assert (account.left, account.damaged) == ([("line 1 (2)", "two", reason)], [])


def test_a_block_that_is_added_does_not_hide_one_that_is_lost():
    document = toy("one;two;three;four;five;six")
    account = render_and_account(document, ["一;壹", "二", "三", "四", "五!", "六"])
    assert account.rendering.content.decode() == "one;二;三;四;five;六"


@pytest.mark.parametrize(("translation", "notice"), [("*二*", CHANGED), ("二[三]", UNSEEN)])
def test_a_lesser_fault_is_written_with_a_notice(translation, notice):
    account = render_and_account(toy("one;two"), ["一", translation])
    assert account.rendering == (f"一;{translation}".encode(), [], [("line 1 (2)", notice)])


def test_a_translation_that_was_never_written_is_listed():
    account = render_and_account(toy("one", lambda items: items[0].replace("一", "one")), ["一"])
    assert account.left == [("line 1", "one", REFUSED)]


def test_damage_that_no_translation_caused_is_named():
    document = toy("one;TWO")
    document.apply_edits = lambda edits, language: "one;*TWO"
    assert render_and_account(document, ["one"]).damaged == ["block 2"]


@settings(max_examples=30)
@given(st.lists(st.text("一二;!", min_size=1, max_size=3), min_size=1, max_size=30))
def test_any_translations_are_accounted_for_in_few_renderings(translations):
    source = ";".join("a" * (n + 1) for n in range(len(translations)))
    document, renderings = toy(source), []
    render = document.render
    document.render = lambda *arguments: renderings.append(1) or render(*arguments)
    account = render_and_account(document, translations)
    blocks = [*read_toy_blocks(account.rendering.content.decode())]
    assert len(blocks) == len(translations) or account.damaged
    assert {x.text for x in blocks if "a" in x.text} <= {x.text for x in account.left}
    assert len(renderings) <= MAX_RETRIES + MAX_SECOND_CHANCES + 2
