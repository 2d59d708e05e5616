"""Times as people write them. Each table counts 0, 1, 2, ... from its oldest row."""

import numpy as np
import pandas as pd
import pytest

import toushi
from toushi import InputError

CHINESE = ["", *"一二三四五六七八九十", "十一", "十二"]
ORDINALS = ["", "1st", "2nd", "3rd", "4th"]


def make_table(header, times, newest_first=True):
    rows = [f"{time},{value}\n" for value, time in enumerate(times)]
    return f"{header},x\n" + "".join(rows[::-1] if newest_first else rows)


def check_series(series, count, following):
    assert series.columns == ["x"]
    assert series.values[:, 0].tolist() == list(range(count))
    assert series.grid.labels(np.array([count])) == [following]


def count_excel_days(date):
    return 45292 + (date - pd.Timestamp("2024-01-01")) / pd.Timedelta(days=1)  # as Excel shows it


SPELLINGS = {
    "QS": [
        lambda d: f"{d.year}年第{d.quarter}季度",
        lambda d: f"{d.year}年第{CHINESE[d.quarter]}季度",
        lambda d: f"{d.year}年{CHINESE[d.quarter]}季度",
        lambda d: f"{d.year}年Q{d.quarter}",
        lambda d: f"{d.year} q{d.quarter}",
        lambda d: f"Q{d.quarter} {d.year}",
        lambda d: f"Q{d.quarter}'{d:%y}",
        lambda d: f"{d.quarter}Q{d:%y}",
        lambda d: f"{d:%y}Q{d.quarter}",
        lambda d: f"FY{d:%y} Q{d.quarter}",
        lambda d: f"{ORDINALS[d.quarter]} quarter of {d.year}",
        lambda d: f"{d.year}.{d.quarter}",
    ],
    "MS": [
        lambda d: f"{d.year}年{d.month}月份",
        lambda d: f"{d.year} 年 {d.month} 月",
        lambda d: f"{d:%y}年{d.month}月",
        lambda d: f"二〇二{CHINESE[d.year % 10]}年{CHINESE[d.month]}月",
        lambda d: f"２０２{d.year % 10}年{d:%m}月",
        lambda d: f"{d:%YM%m}",
        lambda d: f"{d:%Y %b}",
        lambda d: f"{d:%b. %Y}".replace("Sep", "Sept"),
        lambda d: f"{d:%B %Y}".upper(),
        lambda d: f"{d:%b-%y}",
        lambda d: f"{d:%Y%m}",
        lambda d: f"{d:%Y.%m}",
        lambda d: f"{d.month}.{d.year}",
        lambda d: f"{d.year}.{d.month}",
        lambda d: f"{d.year}.{d.month}".rstrip("0"),  # October, as a spreadsheet saves it
        lambda d: f"{d:%Y.%m}".rstrip("0"),
    ],
    "W-MON": [
        lambda d: f"{d:%G-W%V}",
        lambda d: f"{d:%G}年第{d.week}周",
        lambda d: f"Week {d.week} {d:%G}",
        lambda d: f"{d:%G%V}",
        lambda d: f"{d:%G}.{d.week}".rstrip("0"),
    ],
    "2QS-JAN": [
        lambda d: f"{d.year}年{'上下'[d.month > 6]}半年",
        lambda d: f"H{1 + (d.month > 6)} {d.year}",
    ],
    "YS": [lambda d: f"{d.year}年度", lambda d: f"{d.year}年", lambda d: f"FY{d.year}"],
    "D": [
        lambda d: f"{d.year}年{d.month}月{d.day}日 星期{'一二三四五六日'[d.day_of_week]}",
        lambda d: f"{d:%Y-%m-%d}（周{'一二三四五六日'[d.day_of_week]}）",
        lambda d: f"{d:%Y%m%d}",
        lambda d: f"{d:%Y.%m.%d}",
        lambda d: f"{d:%d-%b-%y}",
    ],
    "h": [
        lambda d: f"{d.year}年{d.month}月{d.day}日{d.hour}时",
        lambda d: f"{d:%Y/%m/%d} {'上下'[d.hour > 11]}午 {d:%I}:00:00",
        lambda d: f"{d:%Y%m%d%H}",
    ],
}


@pytest.mark.parametrize(
    ("frequency", "spell"),
    [
        pytest.param(frequency, spell, id=spell(pd.Timestamp("2024-10-07")))
        for frequency, spellings in SPELLINGS.items()
        for spell in spellings
    ],
)
def test_a_newest_first_table_is_read_in_any_spelling(read, frequency, spell):
    *dates, following = pd.date_range(end="2025-01-06", periods=31, freq=frequency)
    label = str(following) if frequency == "h" else f"{following:%Y-%m-%d}"
    check_series(read(make_table("统计期", map(spell, dates))), 30, label)


@pytest.mark.parametrize("spelling", ["第{}周", "Day {}"])
def test_counted_steps_are_numbers(read, spelling):
    check_series(read(make_table("when", map(spelling.format, range(1, 13)))), 12, 13)


@pytest.mark.parametrize(
    ("header", "frequency", "spell"),
    [
        ("年,月", "MS", lambda d: f"{d.year},{d.month}"),
        ("年份,时间", "MS", lambda d: f"{d.year}年,{d.month}月"),
        ("Month,Year", "MS", lambda d: f"{d:%B,%Y}"),
        ("year,quarter,month", "MS", lambda d: f"{d.year},{d.quarter},{d.month}"),
        ("年度,季度", "QS", lambda d: f"{d.year},第{CHINESE[d.quarter]}季度"),
        ("year,period", "QS", lambda d: f"{d.year},Q{d.quarter}"),
        ("year,week", "W-MON", lambda d: f"{d:%G,%V}"),
        ("季度", "QS", lambda d: f"{d.year}{d.quarter}"),
        ("Quarter", "QS", lambda d: f"{d.year}-0{d.quarter}"),
        ("年,月,日", "D", lambda d: f"{d.year},{d.month},{d.day}"),
        ("year,month,day,hour", "h", lambda d: f"{d.year},{d.month},{d.day},{d.hour}"),
        ("year,month,day,time", "h", lambda d: f"{d:%Y,%m,%d,%H:%M}"),
        ("date,hour", "h", lambda d: f"{d:%Y-%m-%d},{d.hour}"),
        ("date,year,month,day", "D", lambda d: f"{d:%Y-%m-%d,%Y,%m,%d}"),
        ("index,date", "D", lambda d: f"{-d.day_of_year},{d:%Y%m%d}"),
    ],
)
def test_a_time_whose_units_are_in_the_header(read, header, frequency, spell):
    *dates, following = pd.date_range(end="2024-10-07", periods=31, freq=frequency)
    label = str(following) if frequency == "h" else f"{following:%Y-%m-%d}"
    columns = ["x"] if header.startswith("index") else None
    check_series(read(make_table(header, map(spell, dates)), columns=columns), 30, label)


@pytest.mark.parametrize("header", ["年,月", "年月"])
def test_a_long_table_of_months_as_numbers(read, header):
    months = pd.date_range("2023-01", "2024-11", freq="MS")
    mark = "," if "," in header else "."
    cells = [f"{d.year}{mark}{d.month}" for d in months]
    cells = [cell.rstrip("0") if mark == "." else cell for cell in cells]
    rows = [f"{shop},{cell},{n}\n" for shop in "甲乙" for n, cell in enumerate(cells)]
    series = read(f"门店,{header},x\n" + "".join(rows))
    assert series.keys == [("甲",), ("乙",)]
    assert series.values[:, 0].tolist() == [*range(23)] * 2
    assert series.grid.labels(np.array([23])) == ["2024-12-01"]


@pytest.mark.parametrize(
    ("name", "frequency", "following"),
    [
        ("日期", "MS", "2024-10-01"),
        ("time", "D", "2024-10-07"),
        ("date", "h", "2024-10-07 00:00:00"),
    ],
)
def test_excels_serial_dates(read, capsys, name, frequency, following):
    dates = pd.date_range(end="2024-10-07", periods=31, freq=frequency)[:-1]
    numbers = [f"{count_excel_days(date):.10g}" for date in dates]
    check_series(read(make_table(name, numbers)), 30, following)
    assert f"Excel's number for {dates[-1]:%Y-%m-%d}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "numbers", "following"),
    [
        ("step", range(45000, 45030), 45030),
        ("time", range(45000, 46800, 60), 46800),
        ("year", range(1995, 2025), 2025),
        ("time", [f"{2022 + n / 10:g}" for n in range(30)], 2025),
        ("time", [f"{2017.5 + n / 4:.2f}" for n in range(30)], 2025),
    ],
)
def test_other_numbers_stay_numbers(read, name, numbers, following):
    check_series(read(make_table(name, numbers)), 30, following)


def test_a_run_that_learned_from_plain_numbers_keeps_them(read):
    table = make_table("date", range(45000, 45030))
    check_series(read(table, time_column="date", is_familiar=True), 30, 45030)


@pytest.mark.parametrize(
    ("header", "times", "message"),
    [
        (
            "a",
            [f"2024年{m}月{x}旬" for m in (1, 2) for x in "上中下"],
            "line 2: the column a looks",
        ),
        ("a", [f"2024年1-{m}月" for m in range(2, 9)], "'2024年1-8月' cannot be read"),
        ("a", [f"12月{day}日" for day in range(1, 9)], "with the year"),
        ("a", [f"12/{day}" for day in range(1, 9)], "with the year"),
        ("a", ["Jan24", "Feb24", "Apr24"], "looks like times"),
        ("日期", ["1.30", "1.31", "2.1", "2.2"], "2.2 in 日期 looks like a date without its whole"),
        ("日期", [200130, 200131, 200201, 200202], "--time-format '%y%m%d'"),
        ("month", [2311, 2312, 2401, 2402], "--time-format '%y%m'"),
        ("a", ["Jan", "Feb", "Mar", "Apr"], "with the year"),
        ("a", ["janvier 2024", "février 2024", "avril 2024"], "looks like times"),
        ("a", [f"20{y}/{y + 1}" for y in range(15, 24)], "looks like times"),
        ("a", [f"10:{minute}" for minute in range(10, 20)], "looks like times"),
        ("month", [*range(1, 13)] * 3, "the column month looks like times"),
        (",a", [f"{9 - day},12月{day}日" for day in range(1, 9)], "looks like times"),
        ("年,a", [f"{y},{m}月上旬" for y in (2023, 2024) for m in range(1, 6)], "looks like times"),
        ("a", [f"2024年第{q}季度" for q in range(1, 6)], "line 2: '2024年第5季度' is not a time"),
        ("年,月", [",1", ",2", "2024,3", "2024,4", "2024,5"], "line 5: 年 is empty"),
        ("月份", [f"2024.{m}" for m in (3, 1, 5, 12, 1, 7)], r"2024\.1 could also be 2024\.10"),
    ],
)
def test_times_that_cannot_be_read_are_refused(read, header, times, message):
    with pytest.raises(InputError, match=message):
        read(make_table(header, times))


@pytest.mark.parametrize("cell", ["INV-2024-{}", "batch {}", "we may order {} more", "S{}"])
def test_other_text_is_left_out(read, cell):
    series = read(make_table("note", map(cell.format, range(10)), newest_first=False))
    assert (series.time_column, series.values[:, 0].tolist()) == (None, [*range(10)])


def test_a_format_describes_the_cells_as_they_are_written(read):
    table = make_table("a", [f"{month}月/2024年" for month in range(1, 7)])
    check_series(read(table, time_column="a", time_format="%m月/%Y年"), 6, "2024-07-01")


@pytest.mark.parametrize("newest_first", [False, True])
def test_dates_give_the_order_even_without_the_spacing(read, newest_first):
    table = make_table("date", ["2024-01-01", "2024-01-02", "2024-01-09"], newest_first)
    assert read(table, time_column="none").values[:, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("start", "end", "following"),
    [
        ("2023-07-01", "2024-01-10", "2024-01-11 05:00:00"),
        ("2023-01-01", "2023-07-10", "2023-07-11 04:00:00"),
        ("2023-11-04", "2023-11-06", "2023-11-07 05:00:00"),
    ],
)
def test_a_forecast_goes_on_from_the_last_rows_hour(read, start, end, following):
    times = pd.date_range(start, end, tz="America/New_York").tz_convert(None)
    check_series(read(make_table("time", times)), len(times), following)


@pytest.mark.parametrize(
    ("frequency", "row", "year"),
    [
        ("MS", 5, 2204),
        ("MS", 5, 2023),  # which the series has already
        ("MS", 29, 2042),
        ("MS", 0, 2012),
        ("W-MON", 9, 2014),
        ("B", 9, 2025),
        ("YS", 9, 2104),
    ],
)
def test_a_mistyped_year_is_named_with_its_series_and_line(read, frequency, row, year):
    dates = pd.date_range(end="2024-12-31", periods=30, freq=frequency)
    rows = [[shop, f"{date:%Y-%m-%d}", "1"] for shop in ("east", "north", "west") for date in dates]
    typed = rows[30 + row][1] = f"{year}{dates[row]:-%m-%d}"
    with pytest.raises(InputError, match=rf"\(series north\), line {32 + row}: {typed} is far"):
        read("shop,date,x\n" + "\n".join(map(",".join, rows)))


@pytest.mark.parametrize(("typed", "message"), [("2204", "2204 is far"), ("2O04", "'2O04' is not")])
def test_a_mistyped_year_among_plain_years(read, typed, message):
    rows = [f"{shop},{year},1\n" for shop in "ab" for year in range(2000, 2020)]
    rows[24] = f"b,{typed},1\n"
    with pytest.raises(InputError, match=rf"\(series b\), line 26: {message}"):
        read("shop,year,x\n" + "".join(rows))


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_series_with_long_gaps_are_not_mistyped(read, is_shuffled):
    months = pd.date_range("2010-01", periods=120, freq="MS")
    table = pd.DataFrame([(f"s{n}", d, 1) for n in range(100) for d in months])
    table = table.set_axis(["item", "date", "x"], axis=1).sample(frac=0.2, random_state=0)
    series = read((table if is_shuffled else table.sort_index()).to_csv(index=False))
    assert np.nansum(series.values) == len(table)


def test_training_and_predicting_read_years_and_months_alike(tmp_path):
    months = pd.date_range("2018-01", "2024-12", freq="MS")
    data = tmp_path / "a.csv"
    data.write_text(make_table("年,月", [f"{d.year},{d.month}" for d in months]), "utf-8")
    toushi.train("forecast", data, out=tmp_path / "run", steps=1, horizon=2)
    (rows,) = toushi.load(tmp_path / "run").predict([data])
    assert rows == [
        {"年-月": "2025-01-01", "x": pytest.approx(84, abs=1)},
        {"年-月": "2025-02-01", "x": pytest.approx(85, abs=1)},
    ]
