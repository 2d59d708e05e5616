"""Rewrite times as people spell them, in Chinese and English, in the ISO form that pandas reads."""

import re
import unicodedata
from datetime import date
from typing import Literal

import pandas as pd

Unit = Literal["year", "half", "quarter", "month", "week", "day", "hour", "minute", "second"]

CELLS_TO_JUDGE_BY = 100
_LONGEST_TIME = 60  # characters
_MONTHS = "january february march april may june july august september october november december"
_WORDS = {
    word: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for word in (name, name[:3], "sept" if number == 9 else name)
} | {"first": 1, "second": 2, "third": 3, "fourth": 4, "上": 1, "下": 2}
_MONTH_NAME = "|".join(word for word in _WORDS if word[:3] in _MONTHS and word.isascii())
_ORDINAL = r"\d(?:st|nd|rd|th)?|first|second|third|fourth"
_CHINESE_DIGITS = str.maketrans("〇○零一二三四五六七八九", "000123456789")

# Each pattern is one unit with its number, such as Q4. The number is the only group that matches.
_PATTERNS: dict[Unit, str] = {
    "year": r"(?:[fc]y ?)?(\d{4}) ?(?:年度|年末|年底|年|财年)?|(?:[fc]y ?|')?(\d\d)(?:年|财年)?",
    "half": rf"[hs]([12])|([12])h|([上下])半年|({_ORDINAL}) half",
    "quarter": rf"(?:q|qtr\.?|quarter) ?0?(\d)|第? ?(\d) ?季度?末?|({_ORDINAL}) ?(?:q|qtr|quarter)",
    "month": rf"m(\d\d?)|(\d\d?) ?月[份末底]?|({_MONTH_NAME})\.?",
    "week": r"(?:w|wk|cw|week) ?(\d\d?)|第? ?(\d\d?) ?[周週]",
    "day": r"(\d\d?) ?[日号]",
    "hour": r"(\d\d?) ?[时点]",
    "minute": r"(\d\d?) ?分",
    "second": r"(\d\d?) ?秒",
}
_MONTHS_IN: dict[Unit, int] = {"half": 6, "quarter": 3, "month": 1}
_PERIODS = [
    (unit, re.compile(order.format(f"(?P<year>{_PATTERNS['year']})", f"(?P<part>{pattern})")))
    for unit, pattern in _PATTERNS.items()
    if unit in (*_MONTHS_IN, "week")
    for order in ("{0}[-/._, ]*{1}", "{1}(?:[-/._, ]*| of ){0}")
]
_DAY_AND_MONTH = re.compile(rf"\d\d[-/. ]*({_MONTH_NAME})\.?|({_MONTH_NAME})[/. ]*\d\d")
_COUNT = re.compile(r"(?:day|week|month|year|hour|period|step) ?(\d+)|第(\d+)(?:[天日周期年]|个月)")
_WEEKDAY = re.compile(r"\(?(?:星期|周)[一二三四五六日天]\)?")
_CHINESE_DATE = re.compile(r"(\d{4}|\d\d) ?年 ?(\d\d?) ?月 ?(\d\d?) ?[日号]?")
_CHINESE_CLOCK = re.compile(r"(\d\d?)[时点](?:(\d\d?)分?(?:(\d\d?)秒?)?)?$")
_HALF_DAY = re.compile(r" ?([上下])午 ?(\d\d?)")
_ENGLISH_TIME_WORD = rf"{_MONTH_NAME}|quarter|week|spring|summer|autumn|fall|winter"
_TIME_WORD = (
    rf"[年月日号季周週旬]|(?<![a-z])(?:{_ENGLISH_TIME_WORD})(?![a-z])"
    r"|(?<![a-z])(?:[qhw]|fy|wk) ?\d|\dq|\d:\d\d"
)


def respell_times(cells: pd.Series) -> pd.Series:
    """Return the cells with each period as its first day. Unknown spellings stay as they are."""
    cells = cells.str.strip()
    if all(_respell_time(cell) == cell for cell in cells.head(CELLS_TO_JUDGE_BY)):
        return cells  # millions of ISO times need not be read one by one
    return cells.map(_respell_time)


def read_unit(cell: str, unit: Unit, *, bare: bool = True) -> int | None:
    """Return 4 for the quarter `Q4` or `第四季度`. If `bare`, the cell may be a number alone."""
    text = _normalize(cell[:_LONGEST_TIME]).removesuffix(".0")
    if re.fullmatch(r"\d+", text):
        return int(text) if bare else None
    found = re.fullmatch(_PATTERNS[unit], text)
    if not found:
        return None
    number = next(filter(None, found.groups()))
    return _WORDS.get(number) or int(number.rstrip("stndrh"))


def resembles_time(cell: str) -> bool:
    """Return whether a person would take the cell for a time, even if its spelling is unknown."""
    text = _normalize(cell[:_LONGEST_TIME])
    if re.search(_TIME_WORD, text):
        other_letters = re.findall(r"[^\W\d_]", re.sub(_TIME_WORD, "", text))
        has_number = re.search(rf"\d|{_MONTH_NAME}", text)
        return bool(has_number) and len(other_letters) <= 4
    # A year beside numbers, or beside one word, such as a month in another language.
    year = r"(19|20)\d\d"
    forms = rf"{year}[-/.–~_ ][-\d/.–~_ ]+|[-\d/. ]+[-/. ]{year}|[\d. ]*[^\W\d_]{{3,}}\.? {year}"
    return bool(re.fullmatch(forms, text))


def _respell_time(cell: str) -> str:
    if len(cell) > _LONGEST_TIME:
        return cell
    text = _normalize(cell)
    if count := _COUNT.fullmatch(text):
        return count[1] or count[2]
    year = None if text.isdecimal() else read_unit(text, "year", bare=False)
    if year is not None:
        return f"{_add_century(year)}-01-01" if not text.endswith(".0") else cell
    for unit, pattern in _PERIODS:
        found = pattern.fullmatch(text)
        if found and not _DAY_AND_MONTH.fullmatch(text):
            return _first_day(found["year"], found["part"], unit) or cell
    if cell.isascii():
        return cell
    text = _CHINESE_DATE.sub(lambda x: f"{_add_century(int(x[1]))}-{x[2]}-{x[3]} ", text)
    text = _HALF_DAY.sub(lambda x: f" {int(x[2]) % 12 + 12 * (x[1] == '下')}", text)
    text = _CHINESE_CLOCK.sub(lambda x: ":".join(f"{n:0>2}" for n in x.groups("0")), text)
    return " ".join(text.upper().split())


def _first_day(year_text: str, part_text: str, unit: Unit) -> str | None:
    year = _add_century(read_unit(year_text, "year") or 0)
    number = read_unit(part_text, unit) or 0
    try:
        if unit == "week":
            return date.fromisocalendar(year, number, 1).isoformat()
        return date(year, (number - 1) * _MONTHS_IN[unit] + 1, 1).isoformat()
    except ValueError:  # such as a fifth quarter
        return None


def _add_century(year: int) -> int:
    """Two digits mean 1969 to 2068, as they do for strptime's %y."""
    return year if year >= 100 else year + (1900 if year >= 69 else 2000)


def _normalize(cell: str) -> str:
    """Return the text in lower case, with ASCII digits, and without a Chinese weekday."""
    text = unicodedata.normalize("NFKC", cell).lower().replace("’", "'")
    text = _WEEKDAY.sub("", text).translate(_CHINESE_DIGITS)
    return re.sub(r"(\d?)十(\d?)", lambda x: (x[1] or "1") + (x[2] or "0"), text).strip()
