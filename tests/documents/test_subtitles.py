import re

import pysubs2
import pytest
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

from toushi.documents.accounting import CHANGED, render_and_account

SRT = """7\r
00:00:01,000 --> 00:00:02,500 X1:1\r
{\\an8}<i>a sentence that\r
wraps</i> over two lines\r
\r
8\r
00:00:03,000 --> 00:00:04,000\r
- one speaker\r
- another\r
"""


VTT = """\ufeffWEBVTT - stays

NOTE stays

STYLE
::cue { color: red }

stays
00:01.000 --> 00:02.000 align:start
<v Stays>salt &amp; <00:01.500>pepper
"""


def test_places_are_unique_and_rendering_is_repeatable(folder):
    check_interface(folder, "a.srt", SRT)
    check_interface(folder, "a.vtt", VTT)


@settings(max_examples=25)
@given(mixes_of(SRT, kept=2))
def test_any_mix_of_srt_lines_comes_back_equal_and_else_changes_only_letters(folder, text):
    check_only_letters_change(folder, "a.srt", text)


def test_the_srt_words_change_and_the_rest_stays(folder):
    check_the_rest_stays(folder, "a.srt", SRT)


@settings(max_examples=25)
@given(mixes_of(VTT))
def test_any_mix_of_vtt_lines_comes_back_equal_and_else_changes_only_letters(folder, text):
    check_only_letters_change(folder, "a.vtt", text)


def test_the_vtt_words_change_and_the_rest_stays(folder):
    check_the_rest_stays(folder, "a.vtt", VTT)


def test_a_wrapped_cue_is_one_sentence_and_is_wrapped_again(folder):
    assert segments_of(folder, "a.srt", SRT) == [
        *("<g>a sentence that wraps</g> over two lines", "one speaker", "another")
    ]
    output = through(folder, "a.srt", SRT, lambda x: re.sub("[a-z ]{4,}", "汉字，汉字", x)).decode()
    before, after = (pysubs2.SSAFile.from_string(x.replace("\r", "")) for x in (SRT, output))
    assert [(x.start, x.end, x.text.count("\\N")) for x in after] == [
        (x.start, x.end, 1) for x in before
    ]
    assert "\n，" not in output
    assert output.count("\r\n") == SRT.count("\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-你是谁？\n-我是老师。", "-X\n-X"),
        ("－你是谁？\n－我是老师。", "－X\n－X"),
        ("-你是谁 -我是老师", "-X -X"),
        ("-你是谁？-我是老师。", "-X-X"),
        ("- Who? - Me - I think.", "- X - X"),
        ("Who?\n- Me.", "X\n- X"),
        ("<i>- Who?</i>\n<i>- Me.</i> ", "<i>- X</i>\n<i>- X</i> "),
        ("{\\an8}-Who?\n-5 men.", "{\\an8}-X\n-X"),
        ("It is\n-5 outside", "X"),
        ("<v Ann>Who?</v>\n<v Bob>Me.", "<v Ann>X</v>\n<v Bob>X"),
        (" \nHello", " \nX"),
        ("10:30 -> lunch", "X"),
        ("1\n10:30 -> 11:00 lunch", "X"),
    ],
)
@pytest.mark.parametrize(
    ("name", "start", "end"),
    [("a.srt", "", "\r\n"), ("a.srt", "", "\r"), ("a.vtt", "WEBVTT\n\n", "\n")],
)
def test_each_speaker_keeps_a_dash_and_a_line(folder, name, start, end, text, expected):
    frame = start + "1\n00:01.000 --> 00:02.000\n{}\n\n2\n00:03.000 --> 00:04.000\n♪\n"
    document = opened(folder, name, frame.format(text).replace("\n", end))
    account = render_and_account(document, ["X"] * len(document.segments))
    assert account == ((frame.format(expected).replace("\n", end).encode(), [], []), [], [])


def test_text_after_a_blank_line_is_translated_in_srt_and_listed_in_vtt(folder):
    cue = "00:01.000 --> 00:02.000\none\n\ntwo\n"
    assert through(folder, "a.srt", cue) == cue.upper().encode()
    account = render_and_account(opened(folder, "a.vtt", f"{VTT}\n{cue}"), ["a<x1/>b", "一"])
    assert account.left == [("cue at 00:01.000", "two", "outside every cue")]


def test_a_translation_cannot_add_a_cue_or_a_style_unnoticed(folder):
    timing = "00:00:09,000 --> 00:00:10,000"
    document = opened(folder, "a.srt", SRT.replace("- one", "one").replace("{", "\r\n{"))
    rendering = render_and_account(document, [document.segments[0].text, timing, "<b>二"]).rendering
    assert (rendering.refused, timing.encode() in rendering.content) == (["line 9"], False)
    assert ("line 10", CHANGED) in rendering.notices


def test_bad_input_is_named_with_its_place(folder):
    check_refusal(folder, "a.srt", "1\n00:01 -> 00:02\nx", "line 2: not a timing")
    check_refusal(folder, "a.vtt", SRT, "starts with WEBVTT")
