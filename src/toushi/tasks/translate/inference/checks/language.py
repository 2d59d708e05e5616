"""No part of an output is left in the source's language."""

from collections.abc import Iterator

import regex

from toushi.console import shorten
from toushi.data.readers.column_contents import HAN, KANA, LATIN, letter_script
from toushi.messages import Message
from toushi.tasks.translate.inference.checks.faults import Expectations, Fault
from toushi.unicode_scripts import UNSPACED

# Any language borrows a word or a name. So it takes several words, and none with a capital.
MIN_WORDS = 4
MIN_WORDS_IN_OTHER_SCRIPT = 3
_WORD = rf"[[\p{{Ll}}\p{{Lo}}\p{{M}}]--[{UNSPACED}]]++"
_WORDS = regex.compile(rf"(?<![\w'’-]){_WORD}(?: {_WORD})++", regex.V1)
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}][[\p{L}\p{M}]--\p{Latin}]*", regex.V1)


def check_language(source: str, output: str, expected: Expectations) -> Iterator[Fault]:
    left = _find_source_script(output, expected) or _find_copied_words(source, output, expected)
    if left:
        yield Fault(
            Message("left-untranslated", "'{text}' is left untranslated", text=shorten(left, 40))
        )


def _find_source_script(output: str, expected: Expectations) -> str:
    """Return the first word in a script that only sources have. Latin is borrowed everywhere."""
    if output.isascii():
        return ""
    own = expected.source.scripts - expected.target.scripts - {LATIN}
    if not expected.target.scripts:  # such a target is only known not to be Chinese or Japanese
        own &= {HAN, KANA}
    words = _NOT_LATIN.findall(output) if own else []
    return next((word for word in words if letter_script(word[0]) in own), "")


def _find_copied_words(source: str, output: str, expected: Expectations) -> str:
    scripts = expected.target.scripts
    is_other_script = scripts and scripts.isdisjoint(expected.source.scripts)
    size = MIN_WORDS_IN_OTHER_SCRIPT if is_other_script else MIN_WORDS
    for run in _WORDS.findall(source):
        words = run.split()
        for start in range(len(words) - size + 1):
            if (phrase := " ".join(words[start : start + size])) in output:
                return phrase
    return ""
