"""Numbers with a word for their scale, and numbers that stand for no value."""

import numpy as np
import pytest

TEMPERATURES = [round(12 + 9 * np.sin(day), 1) for day in range(40)]


def make_table(values):
    return "step,x\n" + "".join(f'{step},"{value}"\n' for step, value in enumerate(values))


def test_words_for_a_scale_multiply_the_number(read, capsys):
    cells = {"10.10万": 101_000, "9800": 9800, "1.2亿元": 120_000_000, "-3千": -3000}
    cells |= {"1,234.5 万": 12_345_000, "2万亿": 2e12, "３百萬": 3e6, "$1.5 Million": 1_500_000}
    assert read(make_table(cells)).values[:, 0].tolist() == [*cells.values()]
    assert "empty" not in capsys.readouterr().err


@pytest.mark.parametrize("cell", ["1万5", "10多万", "300K"])
def test_an_unclear_scale_is_named(read, capsys, cell):
    assert np.isnan(read(make_table([1, 2, cell, 4])).values[2, 0])
    assert f"line 4: '{cell}' in x is not a number" in capsys.readouterr().err


@pytest.mark.parametrize("code", [-9999999, -9999, -999.9, -99, 999.9, 99999, 32767, 9.96921e36])
def test_a_code_for_a_missing_value_is_named_and_counts_as_empty(read, capsys, code):
    values = np.array(TEMPERATURES)
    values[[7, 20]] = code
    series = read(make_table(values))
    values[[7, 20]] = np.nan
    np.testing.assert_equal(series.values[:, 0], values)
    assert f"line 9: {code} in x looks like a code" in capsys.readouterr().err


@pytest.mark.parametrize(
    "values",
    [
        [*range(900, 1100, 11)],
        [*range(-200, 200, 101)],
        [*range(9000, 12000, 111)],
        [1, 2, 3] * 9 + [99],
        [0] * 30 + [999],
    ],
)
def test_nines_among_their_like_are_values(read, capsys, values):
    assert read(make_table(values)).values[:, 0].tolist() == values
    assert capsys.readouterr().err == ""


def test_a_code_is_judged_within_its_series(read, capsys):
    rows = [f"small,{n},{9999 if n == 5 else n}\nlarge,{n},{9995 + n}\n" for n in range(20)]
    series = read("shop,step,x\n" + "".join(rows))
    assert np.flatnonzero(np.isnan(series.values)).tolist() == [5]
    assert "(series small), line 12: 9999 in x" in capsys.readouterr().err


def test_another_far_value_is_named_and_kept(read, capsys):
    values = [*TEMPERATURES, 123456]
    assert read(make_table(values)).values[:, 0].tolist() == values
    assert "line 42: 123456 in x is far from the other values" in capsys.readouterr().err


def test_a_history_of_nothing_but_codes_is_empty(read):
    assert np.isnan(read(make_table([-9999] * 5)).values).all()


def test_an_exchange_rate_is_not_a_month_and_a_year(read):
    rates = [6.2011, 6.2034, 6.1987, 6.2025, 6.2041, 6.1993]
    table = "rate,x\n" + "".join(f"{rate},{row % 2}\n" for row, rate in enumerate(rates))
    assert read(table).values[:, 0].tolist() == pytest.approx(rates)


def test_negative_numbers_as_accountants_write_them(read):
    cells = {"12.5": 12.5, "(3.78)": -3.78, "(¥1,200.50)": -1200.5, "4.5-": -4.5, "（2万）": -2e4}
    assert read(make_table(cells)).values[:, 0].tolist() == [*cells.values()]


@pytest.mark.parametrize(
    ("header", "row", "total"),
    [
        ("日期,销量", "2024-01-0{0},{0}", "合计,45"),
        ("shop,date,sales", "Total,2024-01-0{0},{0}", "Total,,45"),
    ],
)
def test_a_row_of_totals_is_named_and_left_out(read, capsys, header, row, total):
    series = read("\n".join([header, *map(row.format, range(1, 10)), total]))
    assert series.values[:, 0].tolist() == [*range(1, 10)]
    assert "left out, as totals: line 11" in capsys.readouterr().err


def test_series_whose_names_differ_only_in_case_get_a_notice(read, capsys):
    rows = [f"{shop},2024-01-0{day},{day}" for shop in ("north", "North") for day in range(1, 10)]
    assert len(read("\n".join(["shop,date,sales", *rows])).keys) == 2
    assert "'north' and 'North' are read as two series" in capsys.readouterr().err
