"""Read the TMX file in which a server keeps corrections, and choose the languages to write."""

import sys
from collections.abc import Sequence
from pathlib import Path

from toushi.data.contexts import Context, TextInContext
from toushi.data.readers.skips import Skips
from toushi.tasks.translate.fitting.copies import TextPair
from toushi.tasks.translate.reading.bitexts.collection import Bitext, match_codes, sample_languages
from toushi.tasks.translate.reading.bitexts.unit import UNNAMED_PAIR, language_code
from toushi.tasks.translate.reading.direction import Direction
from toushi.tasks.translate.reading.glossary_and_memory import choose_languages


def read_correction_file(
    path: Path | None, direction: Direction, languages: Sequence[str]
) -> tuple[list[str], list[TextPair]]:
    """Return the codes of source and target, and every pair, however long it is.

    A file that has pairs keeps its own codes. `languages` come before the run's.
    """
    if languages:
        sides = zip(direction, map(language_code, languages), strict=True)
        direction = Direction(*(side._replace(language=code) for side, code in sides))
    codes = [x.language or unnamed for x, unnamed in zip(direction, UNNAMED_PAIR, strict=True)]
    if codes[0] == codes[1]:  # as in a run that corrects grammar
        codes[1] += "-x-target"
    if path is None:
        return codes, []
    found = [*sample_languages(path)]
    names = codes
    # The server's own file is never refused, whatever scripts its few corrections are in.
    if not {*codes} <= {*found} and (chosen := choose_languages(path, direction, None)):
        names = chosen.split(",")
        codes = match_codes(names, found)
    rows = Bitext(path, names, None).rows(Skips(str(path)), longest=sys.maxsize)
    return codes, [
        (TextInContext(source, Context(label)), target) for _, (source, target, _, label) in rows
    ]
