import numpy as np
import pandas as pd
import pytest

from toushi import InputError
from toushi.tasks import settings_for
from toushi.tasks.forecast.fitting.seasons import find_period
from toushi.tasks.forecast.inputs import read_new_series
from toushi.tasks.forecast.reading.reader import Layout, read_series


def timed(times):
    return "time,x\n" + "".join(f"{time},{value}\n" for value, time in enumerate(times))


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ([1600000000, 1600000060, 1600000120], 1600000180),
        ([0.1, 0.2, 0.3], 0.4),
        (["1949-10", "1949-11", "1949-12"], "1950-01-01"),
        (["Oct 1949", "Nov 1949", "Dec 1949"], "1950-01-01"),
        ([202110, 202111, 202112], "2022-01-01"),
        (["2020Q2", "2020Q3", "2020Q4"], "2021-01-01"),
        (["2023-11-30", "2023-12-31", "2024-01-31"], "2024-02-29"),
        (["2021年3月4日", "2021年3月5日", "2021年3月6日"], "2021-03-07"),
        (["2021/3/4", "2021/3/5", "2021/3/6"], "2021-03-07"),
        (["11/03/2021", "12/03/2021", "13/03/2021"], "2021-03-14"),
        (["3/11/21", "3/12/21", "3/13/21"], "2021-03-14"),
        (
            ["2021-03-28T00:00+01:00", "2021-03-28T01:00+01:00", "2021-03-28T03:00+02:00"],
            "2021-03-28 04:00:00+02:00",
        ),
        (
            ["2021-03-27T00:00+01:00", "2021-03-28T00:00+01:00", "2021-03-29T00:00+02:00"],
            "2021-03-30",
        ),
        (pd.bdate_range(end="2021-03-05", periods=15).date, "2021-03-08"),
    ],
)
def test_times_as_people_write_them(read, times, following):
    series = read(timed(times))
    assert series.values[:, 0].tolist() == list(range(len(times)))
    assert series.grid.labels(np.array([len(times)])) == [following]


@pytest.mark.parametrize(
    "text",
    [
        "date,a,b\n2021-03-04,1.5,1200\n2021-03-05,-2,7\n",
        "date,a,b\n2021-03-05,-2,7\n2021-03-04,1.5,1200\n",
        "\ufeffMy sales;;\r\n\r\ndate;a;b\r\n2021-03-04;1,5;1.200\r\n;;\r\n\r\n2021-03-05;-2;7\r\n",
        "date,a,b\n2021-03-04,１．５,１，２００\n2021-03-05,－２,7\n",
        "date;a;b\n2021-03-04;１，５;１．２００\n2021-03-05;－２;7\n",
        'a, note, b, date\n1.5,fine,"$1,200",2021-03-04\n−2,poor,$7,2021-03-05\n',
        "date\ta\tb\n2021-03-04\t1.5\t1200\n\ufeffdate\ta\tb\n2021-03-05\t-2\t7",
    ],
)
def test_files_as_spreadsheets_save_them(read, text):
    series = read(text)
    assert (series.time_column, series.columns) == ("date", ["a", "b"])
    assert series.values.tolist() == [[1.5, 1200], [-2, 7]]


def test_a_superscript_is_not_a_digit(read, capsys):
    np.testing.assert_equal(read(timed([1, 2]) + "3,10²\n").values[:, 0], [0, 1, np.nan])
    assert "'10²' in x is not a number" in capsys.readouterr().err


def test_time_and_the_header_may_be_absent(read):
    series = read("5,1\n3,2\n4,9\n")
    assert (series.time_column, series.values.shape) == (None, (3, 2))


def test_gaps_duplicates_empty_cells_and_text_are_reported(read, capsys):
    rows = ["1,1,a", "2,2,b", "2,4,c", "3,,d", "4,oops,e", "7,7,f", "8,8,g"]
    series = read("step,x,note\n" + "\n".join(rows))
    np.testing.assert_equal(series.values[:, 0], [1, 3, np.nan, np.nan, np.nan, np.nan, 7, 8])
    notices = capsys.readouterr().err
    for notice in [
        "note holds text",
        "line 6: 'oops'",
        "2 empty cells",
        "1 duplicate time",
        "2 rows missing",
    ]:
        assert notice in notices


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (timed(["03/04/2021", "04/04/2021", "05/04/2021"]), "--time-format '%m/%d/%Y' or"),
        (timed(["2021-03-04", "2021-03-05", "03/06/2021"]), "line 4: '03/06/2021' is not a time"),
        (timed(["2021-03-04", "2021-03-05", "2021-03-06", "2201-03-07"]), "line 5: 2201-03-07"),
        (timed([1, 2, 3, 4.5, 5.5, 6.5, 7, 8]), "line 5: the times are not evenly spaced"),
        (timed(["2021-03-04", "2021-03-04", "2021-03-05", "2021-03-05"]), "repeat a time"),
        ("t;x\n1;1,234\n2;5,678\n", "--decimal"),
        ("t,x\n1,2\n2,3\n3,1,5\n4,4\n", "line 4: more than 2 cells"),
        ("a,b\nc,d\n", "no rows of numbers"),
        (timed(range(300)).encode() + "你好,1\n".encode("gbk"), "line 302: this is not UTF-8"),
    ],
)
def test_what_is_unclear_is_refused_with_its_remedy(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_flags_settle_what_is_unclear(read):
    series = read("t;x\n03/04/2021;1,234\n04/04/2021;2\n", time_format="%d/%m/%Y", decimal=",")
    assert (series.grid.describe(), series.values[0, 0]) == ("every day", 1.234)


@pytest.mark.parametrize("period", [1, 5, 37])
def test_a_cycle_is_found_under_a_trend_and_noise(read, period):
    rows = np.arange(600)
    values = (
        np.sin(2 * np.pi * rows / period) + rows / 50 + np.random.default_rng(0).normal(0, 0.1, 600)
    )
    assert find_period(read("x\n" + "\n".join(map(str, values)))) == period


@pytest.mark.parametrize("top", ['"Sales\nby\nmonth",\ntime,sold\n', 'time,"sold\n(units)"\n'])
def test_a_line_break_in_a_title_or_a_header_costs_no_row(tmp_path, top):
    (tmp_path / "a.csv").write_text(top + "1,10\n2,20\n3,30\n4,40\n")
    assert read_series(tmp_path / "a.csv", Layout())[0].values[:, 0].tolist() == [10, 20, 30, 40]


def test_a_flag_may_list_columns_with_a_full_width_comma(tmp_path):
    rows = [f"{step},1,2,3" for step in range(9)]
    (tmp_path / "a.csv").write_text("\n".join(["step,价格,销量（件，累计）,库存", *rows]), "utf-8")
    settings = settings_for("forecast", "train", {})
    series, _ = read_new_series(tmp_path / "a.csv", "库存，销量（件，累计）", settings, None)
    assert series.columns == ["库存", "销量（件，累计）"]
