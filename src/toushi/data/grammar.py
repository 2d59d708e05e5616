"""A small synthetic Chinese-English grammar, for trying toushi with no download.

It has things that word-for-word lookup gets wrong: measure words, plurals, verb agreement,
negation, questions, and times and places that move to the other end of the sentence.
"""

from collections.abc import Iterator
from itertools import product

SUBJECTS = {"我": "I", "你": "you", "他": "he", "她": "she", "我们": "we", "他们": "they"}
SINGULAR = {"他", "她"}
NUMBERS = {"一": "a", "两": "two", "三": "three", "四": "four", "五": "five"}
COLOURS = {"": "", "黑色的": "black ", "白色的": "white ", "红色的": "red "}
THINGS = [  # measure word, noun, English
    ("只", "猫", "cat"),
    ("只", "狗", "dog"),
    ("只", "鸟", "bird"),
    ("匹", "马", "horse"),
    ("本", "书", "book"),
    ("辆", "车", "car"),
    ("支", "笔", "pen"),
    ("张", "桌子", "table"),
]
OWNING = [("有", "have", "has"), ("想要", "want", "wants"), ("买了", "bought", "bought")]
ACTIVITIES = [
    ("吃苹果", "eat", "apples"),
    ("吃米饭", "eat", "rice"),
    ("吃面条", "eat", "noodles"),
    ("喝茶", "drink", "tea"),
    ("喝咖啡", "drink", "coffee"),
    ("看书", "read", "books"),
    ("写信", "write", "letters"),
    ("学中文", "learn", "Chinese"),
]
FEELINGS = {"爱": "love", "喜欢": "like", "想": "want"}
TIMES = {"今天": "today", "明天": "tomorrow", "今晚": "tonight"}
PLACES = {"": "", "在家": " at home", "在学校": " at school", "在北京": " in Beijing"}


def sentence_pairs() -> list[tuple[str, str]]:
    """Return every (Chinese, English) pair of the grammar, each once."""
    pairs = [pair for subject in SUBJECTS for pair in _sentences_about(subject)]
    return [(chinese, english[0].upper() + english[1:]) for chinese, english in pairs]


def _sentences_about(subject: str) -> Iterator[tuple[str, str]]:
    who = SUBJECTS[subject]
    singular = subject in SINGULAR
    s = "s" if singular else ""
    do = "does" if singular else "do"
    for (verb, plain, third), number, colour, (measure, noun, thing) in product(
        OWNING, NUMBERS, COLOURS, THINGS
    ):
        things = f"{NUMBERS[number]} {COLOURS[colour]}{thing}{'' if number == '一' else 's'}"
        chinese = f"{subject}{verb}{number}{measure}{colour}{noun}。"
        yield chinese, f"{who} {third if singular else plain} {things}."
    for place, (activity, verb, what) in product(PLACES, ACTIVITIES):
        doing = f"{verb} {what}{PLACES[place]}"
        for feeling, feel in FEELINGS.items():
            yield f"{subject}{feeling}{place}{activity}。", f"{who} {feel}{s} to {doing}."
            yield f"{subject}不{feeling}{place}{activity}。", f"{who} {do} not {feel} to {doing}."
            yield f"{subject}{feeling}{place}{activity}吗？", f"{do} {who} {feel} to {doing}?"
        for time, when in TIMES.items():
            yield f"{subject}{time}会{place}{activity}。", f"{who} will {doing} {when}."
