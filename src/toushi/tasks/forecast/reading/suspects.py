"""Find the single cells that would spoil a forecast: a mistyped time, or a code for "no value"."""

import numpy as np
import pandas as pd

from toushi.errors import InputError
from toushi.messages import Message, counted
from toushi.tasks.forecast.grid import DAY
from toushi.tasks.forecast.reading.numeric_dates import Locate

# Instruments and databases write nines or eights, or the limit of a type, where they have no value.
_REPEATED_DIGITS = [
    float(digit * count + decimals)
    for digit, shortest in (("9", 2), ("8", 4))
    for count in range(shortest, 16)
    for decimals in ("", "." + digit, "." + digit * 2, "." + digit * 3)
]
_INTEGER_LIMITS = [2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1, 2.0**63]
_SMALLEST_FLOAT_CODE = 1e20
_FAR_RANGES = 100  # a value this many ranges outside its series gets a notice
_FAR_STEPS = 12  # a time this many steps outside its series may be mistyped


def refuse_mistyped_time(
    ticks: np.ndarray, table: pd.DataFrame, locate: Locate, *, are_dates: bool
) -> None:
    """Refuse a time far from where its row stands. `table` has each row's `owner` and `time`."""
    rows = pd.DataFrame({"owner": table["owner"], "tick": ticks}, table.index)
    ordered = rows.drop_duplicates().sort_values(["owner", "tick"])
    before = ordered.groupby("owner")["tick"].diff()
    if before.count() < 3:
        return
    step = before.quantile(0.4)
    year = 360 * DAY if are_dates else _FAR_STEPS * step
    # Without a calendar, only the length of a series says what is far.
    least_gap = year if are_dates else step * ordered.groupby("owner")["tick"].transform("size")
    least_gap = np.maximum(least_gap, _FAR_STEPS * step)
    lines = _find_misplaced_rows(rows, step, year) or _find_lone_ends(ordered, before, least_gap)
    if lines:
        raise InputError(
            "time-far-from-neighbours",
            "{place}: {time} is far from the times of the rows around it. Fix the time if it is "
            "mistyped, or remove the row.",
            place=locate(lines[0]),
            time=table["time"][lines[0]],
        )


def _find_misplaced_rows(rows: pd.DataFrame, step: float, distance: float) -> list[int]:
    """Return the lines that stand in an ordered file where one time is missing, with another."""
    by_owner = rows.groupby("owner")["tick"]
    above = by_owner.shift(1)
    below = by_owner.shift(-1)
    if abs(np.sign(rows["tick"] - above).mean()) < 0.6:  # the rows are not in order
        return []
    has_hole = ((above - below).abs() / step).between(1.5, 4.5)  # a weekend makes it 4 days
    is_far = np.minimum((rows["tick"] - above).abs(), (rows["tick"] - below).abs()) > distance / 2
    is_between = (rows["tick"] - above) * (rows["tick"] - below) <= 0
    for line in rows.index[has_hole & is_far & ~is_between][:20]:
        own = rows["tick"][rows["owner"] == rows["owner"][line]]
        if not own.between(*sorted([above[line], below[line]]), inclusive="neither").any():
            return [line]
    return []


def _find_lone_ends(
    ordered: pd.DataFrame, before: pd.Series, least: pd.Series | float
) -> list[int]:
    """Return the lines at an end of a series, after a gap unlike any other in the table."""
    after = before.shift(-1)
    is_first = before.isna() & after.shift(-1).notna()
    is_last = after.isna() & before.shift(1).notna()
    is_inner_gap = before.shift(1).notna() & after.notna()
    usual = np.nan_to_num(before[is_inner_gap].max())
    gaps = before.where(is_last, after.where(is_first))
    return sorted(ordered.index[(gaps > least) & (gaps > 3 * usual)])


def mask_missing_codes(
    values: pd.DataFrame, owners: np.ndarray, locate: Locate
) -> tuple[pd.DataFrame, list[Message]]:
    """Return the values without codes such as -9999. A code is unlike the rest of its series."""
    sizes = values.abs()
    is_code = sizes.isin(_REPEATED_DIGITS + _INTEGER_LIMITS) | (sizes >= _SMALLEST_FLOAT_CODE)
    is_code &= ~values.isin([x for x in _REPEATED_DIGITS if x < 100])  # a price, or a percentage
    if not is_code.any(axis=None):
        return values, []
    others = values.mask(is_code).groupby(owners)
    low = others.transform("min")
    high = others.transform("max")
    count = others.transform("count")
    size = np.maximum(low.abs(), high.abs())
    is_below = (values < low - (high - low)) & ((values < -2 * size) | (low >= 0))
    is_below |= (values <= -999) & ~(low < 0)  # even if the series has nothing else
    is_above = ((values > 5 * size) & (count >= 10)) | (values > 100 * size)
    is_code &= is_below | (is_above & (size > 0))
    total = int(is_code.to_numpy().sum())
    if not total:
        return values, []
    line, name = _first_cell(is_code)
    notice = Message(
        "missing-value-code",
        "{place}: {value:.15g} in {column} looks like a code for a missing value. It counts as "
        "empty ({cells} in all)",
        place=locate(line),
        value=values[name][line],
        column=name,
        cells=counted(total, "such cell"),
    )
    return values.mask(is_code), [notice]


def describe_far_value(values: pd.DataFrame, owners: np.ndarray, locate: Locate) -> list[Message]:
    """Return a notice of the first value far outside its series. It may be true, so it stays."""
    by_owner = values.groupby(owners)
    low = by_owner.quantile(0.01, interpolation="higher").to_numpy()
    high = by_owner.quantile(0.99, interpolation="lower").to_numpy()
    is_known = (high > low) & (by_owner.count().to_numpy() >= 10)
    margin = np.where(is_known, _FAR_RANGES * (high - low), np.inf)
    is_far = (values < (low - margin)[owners]) | (values > (high + margin)[owners])
    if not is_far.any(axis=None):
        return []
    line, name = _first_cell(is_far)
    notice = Message(
        "value-far-from-others",
        "{place}: {value:.15g} in {column} is far from the other values, and may spoil the "
        "forecast. If it is a mistake, leave the cell empty",
        place=locate(line),
        value=values[name][line],
        column=name,
    )
    return [notice]


def _first_cell(marks: pd.DataFrame) -> tuple[int, str]:
    line = marks.any(axis=1).idxmax()
    return line, marks.loc[line].idxmax()
