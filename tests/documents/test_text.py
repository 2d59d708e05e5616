from hypothesis import given, settings
from mock_documents import (
    check_interface,
    check_only_letters_change,
    check_refusal,
    check_the_rest_stays,
    mixes_of,
    opened,
    segments_of,
    through,
)

from toushi.documents.accounting import render_and_account

TEXT = f"  a title\r\n\r\n{'a long line ' * 5}that is\r\n  wrapped here.\r\napple\r\npear\tfruit"


def test_places_are_unique_and_rendering_is_repeatable(folder):
    check_interface(folder, "a.txt", TEXT)


@settings(max_examples=25)
@given(mixes_of(TEXT))
def test_any_mix_of_lines_comes_back_equal_and_else_changes_only_letters(folder, text):
    check_only_letters_change(folder, "a.txt", text)


def test_the_words_change_and_the_rest_stays(folder):
    check_the_rest_stays(folder, "a.txt", TEXT)


def test_plain_text_joins_only_the_lines_that_were_wrapped(folder):
    title, wrapped, *others = segments_of(folder, "a.txt", TEXT)
    assert (title, others) == ("a title", ["apple", "pear\tfruit"])
    assert wrapped.endswith("that is wrapped here.")
    assert through(folder, "a.txt", TEXT).count(b"\r\n") == TEXT.count("\n")


def test_a_line_whose_translation_is_empty_keeps_its_source(folder):
    account = render_and_account(opened(folder, "a.txt", TEXT), ["题", "长", "", "梨"])
    assert account.rendering.content.decode() == "  题\r\n\r\n长\r\napple\r\n梨"
    assert account.left == [("line 5", "apple", "its translation is empty")]


def test_bad_input_is_named_with_its_place(folder):
    check_refusal(folder, "a.pdf", "%PDF", r"does not know this format.*\.md.*\.docx")
