"""Repair a memory's match that differs only in capitals, a final mark, numbers or tags."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import regex
from babel import Locale, UnknownLocaleError

from toushi.data.languages import base_language
from toushi.messages import Message
from toushi.tasks.translate.inference.memory.tag_transfer import (
    ANY_TAG,
    OUTSIDE_TAGS,
    TAG,
    GuessWords,
    transfer_tags,
)
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.lexicon import IS_UNSPACED
from toushi.tasks.translate.pipeline.normalise import IS_CJK, from_cjk
from toushi.tasks.translate.pipeline.numbers import SWAP_SEPARATORS
from toushi.unicode_scripts import UNSPACED

MAX_CHARACTERS = 2000  # of a text whose match is repaired

# Not the digits of IPv4, 3rd or 5mg: what is right beside them may have to change too.
_DIGITS = r"(?<![\p{LC}\d])[0-9]++(?:[.,:][0-9]++)*+(?!\p{LC})"
_ANY_NUMBER = regex.compile(_DIGITS)
_NUMBER = regex.compile(OUTSIDE_TAGS + _DIGITS)
_MARKS = ".。!！?？:：;；,，…"
_FINAL_MARK = regex.compile(rf"(?P<mark>\s?(?<![{_MARKS}])[{_MARKS}]++|)(?P<tags>(?:{TAG})*)\Z")
_TO_CJK_MARK = str.maketrans("!?:;,", "！？：；，")
_CASED_WORD = regex.compile(rf"{OUTSIDE_TAGS}\p{{LC}}+")
_STARTS_CODE = regex.compile(r"(?<=[%{$_/\\.=&<@:#\d]|(?<!\p{L})-)")  # as in %s and -a
_FIRST_WORD = regex.compile(rf"(?:{TAG}|[\s\"'¿¡\p{{Pi}}\p{{Ps}}--[{{]])*+\K\p{{LC}}+", regex.V1)
_CASELESS = regex.compile(r"\p{Lo}")
_OTHER_PUNCTUATION = regex.compile(rf"[¡¿]|[\p{{Lo}}--[{UNSPACED}\p{{Hangul}}]]", regex.V1)

_CAPITALS = Message("doubt-capitals", "a capital may change the meaning")
_QUESTION = Message("doubt-question", "a question may need other words")
_FINAL = Message("doubt-final-mark", "the final mark may be wrong")
_PLURAL = Message("doubt-plural", "the words around the number may need another form")
_SEPARATORS = Message("doubt-separators", "the number may need other separators")
_CONVERTED = Message("doubt-converted", "it has a number that the source lacks")
_TAGS = Message("doubt-tags", "a tag may be in the wrong place")


class RepairedMatch(NamedTuple):
    target: str
    doubts: list[Message]  # why it could be wrong


def make_skeleton(text: str) -> str:
    """Return what two normalised texts share if one's translation can be repaired for the other."""
    if "<" in text:
        text = ANY_TAG.sub("", text)
    words = _ANY_NUMBER.sub("0", text).rstrip(_MARKS + " ").lower().split(" ")
    return " ".join(filter(None, words))


@dataclass(frozen=True)
class MatchRepairer:
    """Below, `target` translates `old`, and is changed to translate `new`."""

    conventions: Conventions
    language: str  # the target's, if it is known
    guess_words: GuessWords

    def repair(self, old: str, new: str, target: str) -> RepairedMatch | None:
        """Return None if it cannot be done, as when the target spells a changed number in words."""
        doubts = []
        for step in (self._replace_numbers, self._recase, self._replace_mark, self._replace_tags):
            repaired = step(old, new, target)
            if repaired is None:
                return None
            target = repaired.target
            doubts += repaired.doubts
        return RepairedMatch(target, [*dict.fromkeys(doubts)])

    def _replace_numbers(self, old: str, new: str, target: str) -> RepairedMatch | None:
        before, after, written = (_list_matches(_NUMBER, text) for text in (old, new, target))
        if before == after:
            return RepairedMatch(target, [])
        changes = dict(zip(before, after, strict=False))
        if [changes.get(number) for number in before] != after:  # "2 of 2" has become "1 of 2"
            return None
        counts = Counter(written)
        replacements = {}
        doubts = []
        for number, count in Counter(before).items():
            swaps = number not in counts or (self.conventions.swaps_separators and number.isdigit())
            spelled, changed = (
                x.translate(SWAP_SEPARATORS) if swaps else x for x in (number, changes[number])
            )
            replacements[spelled] = changed
            if changed == spelled:
                continue
            if counts[spelled] != count:
                return None
            doubts += self._doubt_number(number, changes[number], target)
        if counts.keys() - replacements.keys():  # such as kilometres beside the source's miles
            doubts.append(_CONVERTED)
        return RepairedMatch(_NUMBER.sub(lambda x: replacements.get(x[0], x[0]), target), doubts)

    def _doubt_number(self, old: str, new: str, target: str) -> list[Message]:
        if IS_UNSPACED.search(target):  # these languages have no plurals
            return []
        if regex.sub(r"\d", "", old) != regex.sub(r"\d", "", new):
            return [_SEPARATORS]
        follows_article = regex.search(r"\b[Aa]n? \d", target)  # a 7, but an 8
        return (
            [] if _have_same_plural(old, new, self.language) and not follows_article else [_PLURAL]
        )

    def _recase(self, old: str, new: str, target: str) -> RepairedMatch | None:
        old_words, new_words = ([*_CASED_WORD.finditer(text)] for text in (old, new))
        changes = [(a[0], b) for a, b in zip(old_words, new_words, strict=False) if a[0] != b[0]]
        if not changes:
            return RepairedMatch(target, [])
        if any(_STARTS_CODE.match(new, word.start()) for _, word in changes):
            return None
        doubts = [_CAPITALS] if len(new_words) == 1 else []  # May and may, US and us
        if _is_shouted(new):
            return RepairedMatch(_CASED_WORD.sub(lambda word: word[0].upper(), target), doubts)
        if _is_shouted(old):  # the target does not tell which of its capitals would stay
            return None if _list_matches(_CASED_WORD, target) else RepairedMatch(target, doubts)

        first = _FIRST_WORD.match(new)
        copied = set(_list_matches(_CASED_WORD, target))
        is_title = sum(word.start() > 0 for _, word in changes) > 1  # Save the File Now
        replacements = {}
        for before, word in changes:
            is_initial = before[1:] == word[0][1:]
            if is_initial and first and first.start() == word.start():
                target = self._recase_first_word(target, word[0][0].isupper())
                continue
            if before in copied:
                replacements[before] = word[0]
            elif not is_initial:  # "Open IT" is not "Open it"
                return None
            if not (is_initial and is_title):
                doubts.append(_CAPITALS)
        return RepairedMatch(
            _CASED_WORD.sub(lambda x: replacements.get(x[0], x[0]), target), doubts
        )

    def _recase_first_word(self, target: str, to_capital: bool) -> str:
        """A capital stays unless the word is known to do without: it may be a name's, or "I"."""
        word = _FIRST_WORD.match(target)
        if word is None or _CASELESS.search(target):
            return target
        if to_capital and word[0].islower():
            return target[: word.start()] + word[0].capitalize() + target[word.end() :]
        if not to_capital and word[0] in self.conventions.openers:
            return target[: word.start()] + word[0].lower() + target[word.end() :]
        return target

    def _replace_mark(self, old: str, new: str, target: str) -> RepairedMatch:
        before, after, ending = (_FINAL_MARK.search(text) for text in (old, new, target))
        mark = from_cjk(after["mark"]).strip()
        if from_cjk(before["mark"]).strip() == mark:
            return RepairedMatch(target, [])
        doubts = [_FINAL] if _OTHER_PUNCTUATION.search(target) else []
        if "?" in from_cjk(before["mark"] + mark + ending["mark"]):
            doubts = [_QUESTION]
        words = target[: ending.start()]
        if ending["mark"] == "." and regex.search(r"\.\p{L}\Z|\betc\Z", words):  # the U.S.
            words += "" if mark.startswith(".") else "."
        elif regex.search(rf"[{_MARKS}][\"”’»」）)]\Z", words) and mark == ".":
            mark = ""  # the quotation has it
        if IS_CJK.search(words) or self.conventions.cjk_target:
            mark = "。" if mark == "." else mark.translate(_TO_CJK_MARK)
        tags = ending["tags"]
        return RepairedMatch(words + mark + tags if after["tags"] else words + tags + mark, doubts)

    def _replace_tags(self, old: str, new: str, target: str) -> RepairedMatch:
        if not (ANY_TAG.search(old) or ANY_TAG.search(new)):
            return RepairedMatch(target, [])
        tagged, is_sure = transfer_tags(old, new, target, self.guess_words)
        return RepairedMatch(tagged, [] if is_sure else [_TAGS])


def _have_same_plural(first: str, second: str, language: str) -> bool:
    """Tell whether a noun has one form after both numbers: Polish has 3 pliki, but 5 plików."""
    with suppress(UnknownLocaleError, ValueError):
        rule = Locale.parse(base_language(language)).plural_form
        if first.isdigit() and second.isdigit():
            return bool(rule(int(first)) == rule(int(second)))
        return language.startswith("en")  # where only a plain 1 takes the singular
    return False


def _is_shouted(text: str) -> bool:
    words = "".join(_list_matches(_CASED_WORD, text))
    return len(words) > 1 and words.isupper() and not _CASELESS.search(text)


def _list_matches(pattern: regex.Pattern[str], text: str) -> list[str]:
    return [found[0] for found in pattern.finditer(text)]
