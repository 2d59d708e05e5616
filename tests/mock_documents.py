"""Mock translators, and the checks that every format of document must pass."""

import re

import pytest
from hypothesis import strategies as st

from toushi import InputError
from toushi.documents import open_document
from toushi.documents.accounting import render_and_account

CHINESE = {"cat": "猫", "dog": "狗", "old": "旧", "red": "红", "see": "看"}


def shouted(text):
    return re.sub(r"</?[gx]\d+/?>|%\w|([a-z])", lambda x: x[0].upper() if x[1] else x[0], text)


def in_chinese(text):
    """Write a character for each word, and no spaces. Reverse the words and tags at each level."""
    levels = [[]]
    for token in re.findall(r"</?g\d+>|<x\d+/>|[^\W\d_]+|\S", text):
        if re.match(r"<g\d", token):
            levels.append([token])
        elif re.match(r"</g\d", token):
            opening, *inside = levels.pop()
            levels[-1].append(opening + "".join(reversed(inside)) + token)
        else:
            unknown = "字" if token.isalpha() else token
            levels[-1].append(CHINESE.get(token.lower(), unknown))
    return "".join(reversed(levels[0]))


def account_for(folder, name, content, translator=in_chinese):
    """Check that the structure holds. Return the text that is left, with its reasons."""
    document = opened(folder, name, content)
    account = render_and_account(document, [translator(x.text) for x in document.segments], "zh")
    assert (account.rendering.refused, account.rendering.notices, account.damaged) == ([], [], [])
    return [(left.place, left.text, str(left.reason)) for left in account.left]


def through(folder, name, content, translator=shouted):
    document = opened(folder, name, content)
    translations = [translator(segment.text) for segment in document.segments]
    return document.render(translations, "zh-cn").content


def segments_of(folder, name, content):
    (folder / name).write_bytes(content.encode())
    return [re.sub(r"\d+(?=/?>)", "", x.text) for x in open_document(folder / name).segments]


def opened(folder, name, content):
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_document(path)


def check_interface(folder, name, content):
    """Places are unique, and a rendering does not depend on those before it."""
    document = opened(folder, name, content)
    texts = [segment.text for segment in document.segments]
    assert len({segment.place for segment in document.segments}) == len(texts) > 0
    first = document.render([*map(shouted, texts)], "de", from_memory={0})
    assert document.render(texts, "zh-cn").content == through(folder, name, content, str)
    assert document.render([*map(shouted, texts)], "de", from_memory={0}) == first
    assert document.segments == opened(folder, name, content).segments


def mixes_of(sample, kept=1):
    """A strategy: the first `kept` lines of a sample, and then any of its lines."""
    lines = sample.splitlines(keepends=True)
    mixes = st.lists(st.sampled_from(lines[1:]), max_size=12)
    return mixes.map(lambda mix: "".join(lines[:kept] + mix))


def check_only_letters_change(folder, name, text):
    assert through(folder, name, text, str) == text.encode()
    words = (re.findall(r"[a-z]+", x.lower()) for x in (through(folder, name, text).decode(), text))
    assert set(next(words)) - {"amp", "lt", "gt"} == set(next(words)) - {"amp", "lt", "gt"}


def check_the_rest_stays(folder, name, sample):
    output = through(folder, name, sample).decode()
    assert output != sample
    assert output.count("stays") == sample.count("stays")
    assert output[0] == sample[0]


def check_lost_markup_is_named(folder, name, content):
    document = opened(folder, name, content)
    rendering = document.render(["no markup"] * len(document.segments))
    assert rendering.refused[0] == document.segments[0].place


def check_refusal(folder, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        through(folder, name, content)


WORDS = st.lists(st.text('ab 猫,.&<>"\\', min_size=1, max_size=8), min_size=1, max_size=5)
