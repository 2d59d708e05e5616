"""What the name of a column says about it: its language, or that it holds only notes."""

import re
from collections.abc import Sequence

from toushi.data.languages import base_language

# Each line has a language's code, and then its other names.
_LANGUAGE_NAMES = """
zh cn cmn zho chi chinese 中文 汉语 漢語 中
zh-hans chs 简体中文 简体 简中
zh-hant cht 繁体中文 繁體中文 繁体 繁體 繁中
en eng english 英文 英语 英語 英
ja jp jpn japanese 日文 日语 日本語
ko kor korean 韩文 韩语 한국어
de deu german deutsch 德文 德语
fr fra french français 法文 法语
es spa spanish español 西班牙文 西班牙语
pt portuguese português 葡萄牙文 葡萄牙语
it italian italiano 意大利文 意大利语
ru rus russian русский 俄文 俄语
ar arabic 阿拉伯文 阿拉伯语
th thai 泰文 泰语
vi vietnamese 越南文 越南语
cs czech
hi hindi
nl dutch
pl polish
sv swedish
tr turkish
uk ukrainian
"""
_CODES = {name: line.split()[0] for line in _LANGUAGE_NAMES.split("\n") for name in line.split()}
_TRADITIONAL = {"hant", "tw", "hk", "mo", "traditional", "繁体", "繁體"}
_SIMPLIFIED = {"hans", "cn", "sg", "simplified", "简体"}
_KIND_OF_TEXT = r"(?:text|sentence|string|segment|term|word|phrase)s?|术语|词条|词汇|文本|句子"
# These words may stand beside a language's name, as in "English term" and 中文名称.
_BESIDE_A_LANGUAGE = re.compile(
    rf"\b(?:{_KIND_OF_TEXT}|name|source|target|translation)\b|"
    r"术语|词条|词汇|文本|句子|名称|单词|原文|译文|翻译|译名|名"
)
_NOTES = re.compile(
    r"\b(?:id|key|no|pos|part of speech|definition|description|notes?|comments?|context|example|"
    r"domain|status|pinyin)\b|序号|编号|词性|定义|说明|备注|注释|语境|例句|领域|状态|拼音|音标"
)


def column_language(name: str) -> str:
    """Return 'zh' for 中文术语, 'zh-cn' for zh_CN, and '' for a name that is not a language's."""
    name = name.casefold()
    if name.endswith(tuple(".!?。！？")):  # "Hi." is a sentence, and not Hindi
        return ""
    words = re.findall(r"\w+", _BESIDE_A_LANGUAGE.sub(" ", name.replace("_", " ")))
    if words and words[0] in _CODES and re.fullmatch(r"[a-z]{2,3}([-_][a-z0-9]+)+", name):
        return "-".join([_CODES[words[0]], *words[1:]])
    codes = [_CODES[word] for word in words if word in _CODES]
    others = {word for word in words if word not in _CODES}
    if not codes or len({*map(base_language, codes)}) > 1:
        return ""
    if codes[0].startswith("zh") and others and others <= _TRADITIONAL:
        return "zh-hant"
    if codes[0].startswith("zh") and others and others <= _SIMPLIFIED:
        return "zh-hans"
    return "" if others - {"us", "gb", "br"} else max(codes, key=len)


def written_language(code: str) -> str:
    """Return a code without its region. Chinese keeps its script: zh-TW gives 'zh-hant'."""
    base, *details = re.split("[-_@.]", code.casefold())
    base = _CODES.get(base, base)
    if base == "zh" and "hans" not in details and _TRADITIONAL.intersection(details):
        return "zh-hant"
    if base == "zh" and _SIMPLIFIED.intersection(details):
        return "zh-hans"
    return base


def is_same_language(first: str, second: str) -> bool:
    """Tell whether text in one serves for the other: en-GB for en-US, but no zh-TW for zh-CN."""
    shorter, longer = sorted((written_language(first), written_language(second)), key=len)
    return shorter in (longer, base_language(longer))


def bare_name(name: str) -> str:
    """Return 'source' for source_text, "source term" and "source (en)"."""
    return re.sub(rf"(?:[ _-](?:{_KIND_OF_TEXT}))?(?: ?[(（][^(（]*[)）])?$", "", name)


def names_notes(name: str) -> bool:
    """Tell whether a column of this name describes the texts beside it."""
    return bool(_NOTES.search(name.replace("_", " ").replace("-", " ")))


def are_languages(names: Sequence[str]) -> bool:
    """Tell whether each name is a language's code, such as en or zh-CN."""
    return bool(names) and all(
        column_language(base_language(n)) and len(base_language(n)) < 4 and n.isascii()
        for n in names
    )
