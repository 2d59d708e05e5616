import re

import pysubs2
from hypothesis import given, settings
from mock_documents import (
    check_interface,
    check_only_letters_change,
    check_refusal,
    check_the_rest_stays,
    mixes_of,
    segments_of,
    through,
)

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
        *("<x/><g>a sentence that wraps</g> over two lines", "- one speaker", "- another")
    ]
    output = through(folder, "a.srt", SRT, lambda x: re.sub("[a-z ]{4,}", "汉字，汉字", x)).decode()
    before, after = (pysubs2.SSAFile.from_string(x.replace("\r", "")) for x in (SRT, output))
    assert [(x.start, x.end, x.text.count("\\N")) for x in after] == [
        (x.start, x.end, 1) for x in before
    ]
    assert "\n，" not in output
    assert output.count("\r\n") == SRT.count("\n")


def test_bad_input_is_named_with_its_place(folder):
    check_refusal(folder, "a.srt", "1\n00:01 -> 00:02\nx", "line 2: not a timing")
    check_refusal(folder, "a.vtt", SRT, "starts with WEBVTT")
