"""Read what a translator may learn from besides its pairs: --dictionary and --monolingual."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from toushi.config.options import Settings
from toushi.data.readers.text import read_row_lines
from toushi.data.sampling import sample
from toushi.errors import InputError
from toushi.messages import Message
from toushi.paths import user_path
from toushi.tasks.translate.fitting.copies import TextPair
from toushi.tasks.translate.pipeline.normalise import flatten, normalise
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.direction import find_direction
from toushi.tasks.translate.reading.glossary_and_memory import read_terms, requiring_utf8

MAX_MONOLINGUAL_LINES = 100_000
_NOTE = re.compile(r"[(（][^()（）]{0,100}[)）]")  # as in "run (v.)"
_SEPARATOR = re.compile("[;；|、，]|, | / ")  # between the translations in one cell


class Extras(NamedTuple):
    dictionary: Sequence[TextPair] = ()
    monolingual: Sequence[str] = ()


NO_EXTRAS = Extras()


def read_extras(preprocessor: Preprocessor, settings: Settings) -> Extras:
    monolingual = []
    if settings.monolingual:
        monolingual = _read_monolingual(user_path(settings.monolingual), settings.encoding)
    return Extras(_read_dictionary(preprocessor, settings), monolingual)


def _read_dictionary(preprocessor: Preprocessor, settings: Settings) -> list[TextPair]:
    if not settings.dictionary:
        return []
    direction = find_direction(preprocessor, is_fine_tuned=bool(settings.init))
    with requiring_utf8(Message("dictionary-noun", "dictionary")):
        terms = read_terms(user_path(settings.dictionary), direction)
    entries = []
    for word, cell in terms:
        word = _tidy(flatten(_NOTE.sub(" ", word)))
        translations = map(_tidy, _SEPARATOR.split(_NOTE.sub(" ", cell)))
        entries += [(word, translation) for translation in translations if word and translation]
    return entries


def _read_monolingual(path: Path, encoding: str | None) -> list[str]:
    """Return the lines that have text, or a sample of them."""
    lines = (line for line in read_row_lines(path, encoding) if line.strip())
    chosen = [_tidy(line) for line in sample(lines, MAX_MONOLINGUAL_LINES)]
    if not chosen:
        raise InputError(
            "monolingual-empty",
            "{path} is empty. Give text in the target language, a sentence on each line.",
            path=path,
        )
    return [*dict.fromkeys(chosen)]


def _tidy(text: str) -> str:
    return " ".join(normalise(text).split())
