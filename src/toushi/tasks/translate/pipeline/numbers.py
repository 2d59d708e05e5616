"""Numbers whose spelling differs between languages: 3万 is 30,000, and 3.5 may be 3,5."""

from decimal import Decimal

import regex

_UNITS = {"十": 1, "百": 2, "千": 3, "thousand": 3, "million": 6, "billion": 9}  # powers of ten
_UNITS |= dict.fromkeys("万萬만", 4) | dict.fromkeys("亿億억", 8)
_AMOUNT = r"[0-9]{1,12}(?:,[0-9]{3}){0,4}(?:\.[0-9]{1,6})?"
_TO = "[-–~～到至]"
# 百分点 is a percentage point, 千克 a kilogram, and in 3万五千 the number goes on.
_UNIT = "[十万萬만亿億억]|百(?![分帕])|千(?![克米瓦卡赫焦帕伏]|字节)"
SCALED_IN_CJK = (
    rf"(?:{_AMOUNT}{_TO})?(?>(?:{_AMOUNT}(?:{_UNIT}){{1,3}}){{1,4}}[0-9]{{0,4}})"
    r"(?![0-9零一二两三四五六七八九])"
)
SCALED_IN_ENGLISH = rf"{_AMOUNT}\ (?:thousand|million|billion)\b"
SWAP_SEPARATORS = str.maketrans(",.", ".,")
_SEPARATOR = regex.compile(r"[.,\s]")
_TERM = regex.compile(r"([0-9.]+)|([a-z]+|\S)")


def write_in_digits(scaled: str, thousands: str) -> str:
    """'1亿2000万' -> '120,000,000'."""
    if ends := regex.fullmatch(rf"({_AMOUNT}){_TO}(({_AMOUNT})(\D+).*)", scaled):
        low, high, amount, unit = (part.replace(",", "") for part in ends.groups())
        low += unit if float(low) < float(amount) else ""  # 3到5万, but 300到5万
        return f"{write_in_digits(low, thousands)}–{write_in_digits(high, thousands)}"
    terms: list[Decimal] = []
    scale = Decimal(10)
    for amount, unit in _TERM.findall(scaled.replace(",", "")):
        if amount:
            terms.append(Decimal(amount))
            continue
        scale = Decimal(10) ** _UNITS[unit]
        last = terms.pop()
        while terms and terms[-1] < scale:  # 万 multiplies all of 2千5百
            last += terms.pop()
        terms.append(last * scale)
    if regex.search(r"\D\d$", scaled):  # 3万5 is short for 3万5千
        terms[-1] *= scale / 10
    written = f"{sum(terms, Decimal()).normalize():,f}"
    if thousands == ".":
        return written.translate(SWAP_SEPARATORS)
    return written.replace(",", thousands)


def strip_separators(number: str) -> str:
    """Return what two spellings of one number share."""
    return number if number.isdecimal() else _SEPARATOR.sub("", number)
