"""Numbers and times. All but `NUMBER` are written so that `re` can read them too."""

from toushi.unicode_scripts import CJK

from ..numbers import ENGLISH_SCALE, HAN_DIGIT, HAN_SCALE, IDIOM, IN_DIGITS
from .base import SpanPattern
from .placeholders import PRINTF

KINDS_WITH_SYMBOLS = ("money", "measure")  # these get the hint of a name, which needs no unit
NUMBER_KINDS = ("digit", "number", "decimal", "time", "scaled")  # the kinds that are numbers
HAN_STARTS = "零一二两兩三四五六七八九十"  # the Chinese characters that can start a span

_MINUS = "(?:(?<![A-Za-z0-9%°万萬亿億)-])[-−])?"  # but not a hyphen, or the dash of a range
_DASH = "[-–~～]"

_HAN_COUNT = f"{HAN_DIGIT}(?:[点點][零一二三四五六七八九]{{1,6}})?"
_SCALED_IN_CJK = (
    f"(?>(?:(?:{IN_DIGITS} ?|{_HAN_COUNT}|(?=十))(?:[多余餘]?{HAN_SCALE}){{1,3}}零?){{1,8}}"
    "(?:[0-9]{1,4}|[一二三四五六七八九])?[多余餘]?)"
)
# Numerals under 100 are left to the model, which has seen them, and knows the idioms they are in.
_IS_LARGE = f"(?=[0-9]|[{HAN_STARTS}点點]{{1,9}}[多余餘]?[百千万萬亿億])"
_STARTS_A_NUMERAL = f"(?<![{HAN_STARTS}百千万萬亿億几幾数數第之期周週拜统統唯])"  # not 星期五
SCALED_IN_CJK = SpanPattern(
    "scaled",
    f"(?:{_MINUS}(?=[0-9])|{_STARTS_A_NUMERAL})(?!{IDIOM})"
    f"(?:(?:{IN_DIGITS}|[{HAN_STARTS[1:]}][{HAN_STARTS}百千]{{0,6}})(?:{_DASH}|[到至]))?"  # a range
    f"{_IS_LARGE}{_SCALED_IN_CJK}(?![0-9{HAN_STARTS}几幾])",
    examples=[
        *("3万", "-3万", "20 亿", "1亿2000万", "3万五千", "10多万", "3到5万", "三到五万"),
        *("⟦两万⟧元", "三百五十", "一千零五", "三点五万", "⟦三百多⟧人", "⟦两万五千⟧米"),
    ],
    counter_examples=["3千克", "2百分点", "三十五", "两三万", "几十万", "千万别去", "十万火急"],
)
SCALED_IN_ENGLISH = SpanPattern(
    "scaled",
    f"{_MINUS}(?:{IN_DIGITS}(?: ?{_DASH} ?| to | or | and ))?{IN_DIGITS} {ENGLISH_SCALE}",
    examples=["3.5 million", "3 to 5 million", "3-5 billion", "between ⟦3 and 5 million⟧"],
    counter_examples=["3 millionaires"],
)
BELOW_ZERO = SpanPattern(
    "scaled",
    f"零下(?>{IN_DIGITS}|{HAN_DIGIT}?十{HAN_DIGIT}?|{_HAN_COUNT})(?![{HAN_STARTS}百几幾点點到至])",
    examples=["⟦零下5⟧度", "⟦零下二十五⟧度"],
    counter_examples=["零下十几度"],
)

_DECIMAL = "(?>[0-9]{1,12}(?:[.,][0-9]{1,6}){0,5})"
_NUMBER_OR_RANGE = f"{_DECIMAL}(?:{_DASH}{_DECIMAL})?+"
MONEY = SpanPattern(
    "money",
    f"{_MINUS}[$€£¥￥₹₩]{_NUMBER_OR_RANGE}(?:k|m|bn)?+"
    f"(?![A-Za-z0-9]|{HAN_SCALE}|(?: (?:to|or|and) {_DECIMAL})? {ENGLISH_SCALE})",
    examples=["$37", "€1.250,50", "-£5", "$3-5", "$40k"],
    counter_examples=["$3 million", "$3 to 5 million", "¥3万"],
)
# Symbols in capitals, such as MB, are kept as names.
_SYMBOL = "°[CF]?|[℃℉]|[kcmµμn]?m[²³]?(?:/[sh])?|[kmµμ]?g|m[lL]|ms|[kMG]?Hz|kWh?|mAh|mph|lbs?|oz|ft"
MEASURE = SpanPattern(
    "measure",
    f"{_MINUS}{_NUMBER_OR_RANGE}(?: ?(?:{_SYMBOL})|k)(?![A-Za-zÀ-ÿ0-9_'’]|\\.[a-z])",
    examples=["-20°C", "25 m²", "5 mg", "40k", "2.5kg", "3-5 km", "90 km/h", "45°"],
    counter_examples=["5 men", "2 mètres", "4 k"],
)

TIME = SpanPattern(
    "time",
    "[0-9]{1,2}(?::[0-9]{2}){1,2}(?![0-9])",
    examples=["14:35", "9:05:59"],
    counter_examples=["1:100"],
)
# `SpanFinder` gives the kind "digit" to one of one digit, and "decimal" to one with a separator.
NUMBER = SpanPattern(
    "number",
    rf"(?:(?<=^|[\s({CJK}])(?<![万萬亿億])[-+−])?"  # a sign, but not a hyphen after a word
    r"\d+(?:[.,:/–-]\d+)*"
    rf"(?:(?!{PRINTF.pattern}|%%)%)?",  # a percent sign, if it starts no placeholder
    examples=["1987", "-3.5", "1,250.5", "2021-03-04", "⟦50%⟧off", "mid-⟦1990⟧s"],
)

AMOUNTS = [SCALED_IN_CJK, SCALED_IN_ENGLISH, BELOW_ZERO, MONEY, MEASURE, TIME, NUMBER]
