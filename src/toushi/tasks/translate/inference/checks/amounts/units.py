"""The units that the check knows. Symbols hold in every language; words, in English and Chinese."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Unit(NamedTuple):
    """The first of each list is the one to write."""

    symbols: list[str]
    english: list[str]  # in the plural
    chinese: list[str]

    @property
    def name(self) -> str:
        return self.english[0]


def _read_table(table: str) -> list[Unit]:
    rows = (line.split("|") for line in table.strip().splitlines())
    return [Unit(*(re.findall(r"[^, ][^,]*[^, ]|[^, ]", cell) for cell in row)) for row in rows]


CURRENCIES = _read_table("""
    $, US$, USD   | dollars, US dollars, bucks   | 美元, 美金, 美圆, 块美元, 块美金
    HK$, HKD      | Hong Kong dollars            | 港元, 港币
    CNY, RMB, ¥, ￥ | yuan, renminbi             | 元, 块钱, 元钱, 元人民币, 人民币, 块
    JPY, ¥, ￥     | yen                          | 日元, 日圆, 日圓, 日币, 円
    €, EUR        | euros                        | 欧元
    £, GBP        | pounds sterling, pounds      | 英镑, 镑
    ¢             | cents                        | 美分, 分钱
""")
MEASURES = _read_table("""
    %             | percent, per cent            | %
    °             | degrees                      | 度
    °C, ℃         | degrees Celsius, degrees centigrade, Celsius | 摄氏度
    °F, ℉         | degrees Fahrenheit, Fahrenheit | 华氏度
    km            | kilometers, kilometres       | 公里, 千米
    m             | meters, metres               | 米, 公尺
    cm            | centimeters, centimetres     | 厘米, 公分
    mm            | millimeters, millimetres     | 毫米
    mi            | miles                        | 英里, 哩
    yd            | yards                        | 码
    ft            | feet, foot                   | 英尺, 呎
                  | inches                       | 英寸, 吋, 寸
    km², km2      | square kilometers, square kilometres | 平方公里, 平方千米
    m², m2, ㎡     | square meters, square metres | 平方米, 平米, 平方公尺
    m³, m3        | cubic meters, cubic metres   | 立方米
                  | hectares                     | 公顷
                  | acres                        | 英亩
                  | mu                           | 亩
                  | tons, tonnes                 | 吨, 公吨
    kg            | kilograms, kilos             | 公斤, 千克
    g             | grams                        | 克, 公克
    mg            | milligrams                   | 毫克
    µg, μg        | micrograms                   | 微克
                  | jin, catties                 | 斤
    lb, lbs       | pounds                       | 磅
    oz            | ounces                       | 盎司
    L             | liters, litres               | 升, 公升
    ml, mL        | milliliters, millilitres     | 毫升
                  | gallons                      | 加仑
    V             | volts                        | 伏, 伏特
    W             | watts                        | 瓦, 瓦特
    kW            | kilowatts                    | 千瓦
""")
DURATIONS = _read_table("""
                  | years                        | 年
                  | years old, years of age, years older, years younger | 岁, 周岁
                  | months                       | 个月
                  | weeks                        | 周, 个星期, 星期, 个礼拜, 礼拜
                  | days                         | 天, 日
    h             | hours                        | 小时, 个小时, 个钟头, 钟头
    min           | minutes                      | 分钟, 分
    s, sec        | seconds                      | 秒, 秒钟
    ms            | milliseconds                 | 毫秒
                  | times                        | 次, 遍, 回, 倍
""")
UNITS = CURRENCIES + MEASURES + DURATIONS

# These stand before the number.
PREFIXES = {symbol: symbol for symbol in ("US$", "HK$", *"$¥￥€£")}
PREFIXES |= {"USD ": "USD", "RMB ": "RMB", "EUR ": "EUR", "人民币": "元"}
PREFIXES |= {"百分之": "%", "摄氏": "°C", "华氏": "°F"}

# These start as a unit does, and are none.
NOT_UNITS = ("年级", "年代", "周年", "分之", "元素", "元组", "元运算", "克拉", "日本", "回事")
# These are units only sometimes. 三块 may be three pieces, and 九十分 a score.
VAGUE = (*"块分日回码寸", "pound", "pounds")

NO_UNIT = ""
# What else a word may be translated as: 十岁 may be "ten".
_MAY_BE_LEFT_OUT = (*"块分日次遍回倍码寸岁", "years old", "year old", "years of age")
_ALSO = dict.fromkeys(_MAY_BE_LEFT_OUT, NO_UNIT)
_ALSO |= dict.fromkeys(("度", "°", "degrees", "degree"), "degrees Celsius")

# A numeral before one of these counts something.
MEASURE_WORDS = (
    "个位名只条张本件台辆架艘座栋间层楼页片粒颗枚支根把双对套份杯瓶碗盒箱包袋滴头匹棵朵封首篇部场节课"
    "门种类家所口人句行列排号步票点章趟期届级项道顿餐晚夜站路"
)


def to_singular(name: str) -> str:
    irregular = {"feet": "foot", "inches": "inch"}
    return irregular.get(name) or re.sub(r"(?<!Celsiu)s\b", "", name, count=1)


def _index_units(units: Iterable[Unit]) -> dict[str, list[Unit]]:
    index: dict[str, list[Unit]] = {}
    for unit in units:
        english = [*unit.english, *map(to_singular, unit.english)]
        for spelling in dict.fromkeys([*unit.symbols, *english, *unit.chinese]):
            index.setdefault(spelling, []).append(unit)
    return index


BY_SPELLING = _index_units(UNITS)  # "pounds" and ¥ have two units each
_PLURALS = {name for unit in UNITS for name in unit.english}
SINGULARS = {*map(to_singular, _PLURALS)} - _PLURALS
SYMBOLS = {symbol for unit in UNITS for symbol in unit.symbols}


# An amount in one of these is never a manner of speaking, as "one day" and 一度 are.
EXACT = {unit.name for unit in CURRENCIES + MEASURES} - {"percent", "degrees"}
_HAVE_OTHER_MEANINGS = {*SYMBOLS, *VAGUE, "foot", "yard", "cent", "升", "元", "分钱"}
EXACT_WORD = "|".join(  # a pattern
    spelling
    for spelling, units in BY_SPELLING.items()
    if units[0].name in EXACT and spelling not in _HAVE_OTHER_MEANINGS
)


def find_meanings(spelling: str) -> frozenset[str]:
    """Return the names of all the units that may stand for this one in a translation."""
    names = frozenset(unit.name for unit in BY_SPELLING[spelling])
    return names | {_ALSO[spelling]} if spelling in _ALSO else names
