"""The usual names of the columns that a task needs."""

Role = frozenset[str]  # the header names by which one needed column is known


def role(names: str) -> Role:
    return frozenset(names.split())


SOURCE = role("source src input original 原文 源语言 源文 源文本 源术语")
TARGET = role(
    "target tgt trg output translation translated reference "
    "译文 目标语言 翻译 目标文本 目标术语 译名"
)
LABEL = role("label class category target 标签 类别")
TEXT = role("text sentence review input 文本 句子")
KEY = role("id key identifier")
OTHER_NAMES = KEY | role("index no text sentence label 序号 编号")
