import pytest

from toushi.tasks.translate.pipeline.numbers import write_in_digits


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
    ],
)
def test_units_are_multiplied_out(text, value):
    assert write_in_digits(text, "") == str(value)


def test_the_separators_are_the_targets():
    assert [write_in_digits("1.23456万", mark) for mark in ",."] == ["12,345.6", "12.345,6"]
