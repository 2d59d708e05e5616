"""Numbers whose spelling differs between languages: 3万 and 三万 are 30,000, and 3.5 may be 3,5."""

import re
from decimal import Decimal

SCALES = {"十": 1, "百": 2, "千": 3}  # powers of ten
SCALES |= dict.fromkeys("万萬만", 4) | dict.fromkeys("亿億억", 8)
SCALES |= {"k": 3, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
SWAP_SEPARATORS = str.maketrans(",.", ".,")

# The parts of a number, for patterns that both `re` and `regex` can read.
IN_DIGITS = r"[0-9]{1,12}(?:,[0-9]{3}){0,4}(?:\.[0-9]{1,6})?"
HAN_DIGIT = "[一二两兩三四五六七八九]"
# 百分点 is a percentage point, and 千克 a kilogram. But 两万五千米 is 25,000 metres.
HAN_SCALE = (
    "(?:[十万萬만亿億억]|百(?!分[点點比之]|帕)|千(?![克米瓦卡赫焦帕伏]|字节)|(?<=[万萬].)千)"
)
IDIOM = (
    "十[万萬](?:火急|八千里|分)|三百六十行|一千零一夜|.千[万萬][别別不要]"  # these count nothing
)
ENGLISH_SCALE = r"(?:thousand|million|billion|trillion)\b"

_HAN_TO_DIGITS = str.maketrans("〇零一二两兩三四五六七八九点點", "0012223456789..", ",多余餘")
_LONE_SCALE = re.compile("^(?=[百千万萬亿億])|(?<![0-9])(?=十)")  # 十五 is 一十五
_TERM = re.compile(r"([\d.]+)|([a-z]+|\S)")
_LAST_SCALES = re.compile(r"(?:[十百千]?[万萬만亿億억]{1,2}|[百千]|[a-z]+)$")
_RANGE = re.compile(r"(.+?) ?(?:[-–~～到至]|to|and|or) ?([0-9一二两兩三四五六七八九十].*)")
_MINUS = re.compile("^(?:[-−]|零下)")
_SEPARATOR = re.compile(r"[.,\s]")


def read_number(text: str) -> Decimal:
    """Return the value of '1亿2000万', '三百五十' or '2.5 million'."""
    text = _LONE_SCALE.sub("1", text.translate(_HAN_TO_DIGITS))
    terms: list[Decimal] = []
    scale = Decimal(10)
    for digits, word in _TERM.findall(text):
        if digits:
            terms.append(Decimal(digits))
            continue
        scale = Decimal(10) ** SCALES[word]
        last = terms.pop()
        while terms and terms[-1] < scale:  # 万 multiplies all of 2千5百
            last += terms.pop()
        terms.append(last * scale)
    if re.search(r"[^0-9.][0-9]$", text):  # 3万5 is short for 3万5千
        terms[-1] *= scale / 10
    return sum(terms, Decimal())


def share_scale(low: Decimal, high: Decimal, high_text: str) -> Decimal:
    """Return the low end of a range: 3 million in "3 to 5 million", but 300 in 300到5万."""
    found = _LAST_SCALES.search(high_text)
    scales = found[0] if found else ""
    for start in range(len(scales)):  # 3到5百万 shares 百万, and 三百到五百万 only 万
        if scales[start:] in SCALES or not scales.isascii():
            scaled = low * read_number("1" + scales[start:])
            if scaled < high:
                return scaled
    return low


def write_number(value: Decimal, thousands: str, myriads: str = "") -> str:
    """`myriads` has the target's characters for 10,000 and 100,000,000, if it counts in those."""
    for character in reversed(myriads):
        count = value.scaleb(-SCALES[character]).normalize()
        if abs(count) >= 1 and count * 100 == int(count * 100):
            return f"{count:f}{character}"
    written = f"{value.normalize():,f}"
    if thousands == ".":
        return written.translate(SWAP_SEPARATORS)
    return written.replace(",", thousands)


def respell_amount(text: str, thousands: str, myriads: str = "") -> str:
    """'3到5万' -> '30,000–50,000', '10多万' -> '100,000+' and '零下五' -> '-5'."""
    unsigned = _MINUS.sub("", text)
    ends = _RANGE.fullmatch(unsigned)
    values = [*map(read_number, ends.groups() if ends else [unsigned])]
    if ends:
        values[0] = share_scale(values[0], values[1], ends[2])
        if write_number(values[0], thousands, myriads)[-1].isdigit():
            myriads = ""  # 37–300万 would be read as 37万 to 300万
    sign = "" if unsigned == text else "-"
    more = "+" if re.search("[多余餘]", text) else ""
    return sign + "–".join(write_number(value, thousands, myriads) for value in values) + more


def strip_separators(number: str) -> str:
    """Return what two spellings of one number share."""
    return number if number.isdecimal() else _SEPARATOR.sub("", number)
