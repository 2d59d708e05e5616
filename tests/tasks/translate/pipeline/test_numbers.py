from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from unicode_rbnf import RbnfEngine

from toushi.tasks.translate.pipeline.numbers import read_number, respell_amount


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3万", 30_000),
        ("3.5万", 35_000),
        ("3万5", 35_000),
        ("3万5千", 35_000),
        ("3万5000", 35_000),
        ("2千5百万", 25_000_000),
        ("1亿2000万", 120_000_000),
        ("1,200万", 12_000_000),
        ("3万亿", 3 * 10**12),
        ("1万2千亿", 12 * 10**11),
        ("2.5 million", 2_500_000),
        ("两万五", 25_000),
        ("三点五万", 35_000),
        ("百万", 10**6),
        ("٣万", 30_000),
    ],
)
def test_scales_are_multiplied_out(text, value):
    assert read_number(text) == value


@cache
def find_speller(language):
    return RbnfEngine.for_language(language)


@given(
    st.lists(st.sampled_from("00012589"), min_size=1, max_size=12), st.sampled_from(["zh", "yue"])
)
def test_chinese_numerals_are_read_as_unicode_spells_them(digits, language):
    value = int("".join(digits))
    assert read_number(find_speller(language).format_number(value).text) == value


def test_the_separators_are_the_targets():
    assert [respell_amount("1.23456万", mark) for mark in ",."] == ["12,345.6", "12.345,6"]


def test_the_low_end_of_a_range_cannot_be_read_with_the_high_ends_scale():
    assert respell_amount("3 to 5 million", ",", "万亿") == "300万–500万"
    assert respell_amount("500 to 3 million", ",", "万亿") == "500–3,000,000"
