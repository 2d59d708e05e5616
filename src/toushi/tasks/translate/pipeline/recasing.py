"""Give a text the letter case of the training sources, but for its code and its acronyms."""

import regex

from .slots import mask_spans, replace_places
from .spans import Span, SpanFinder, Terms

_TWO_CAPITALS = regex.compile(r"\p{Lu}\p{Lu}")


def recase(text: str, finder: SpanFinder, glossary: Terms | None = None) -> str:
    case = finder.conventions.case
    if case == "mixed" and not _TWO_CAPITALS.search(text):
        return text
    if case == "lower" and text.islower():
        return text
    spans = finder.find_candidates(text, glossary)
    code = [span for span in spans if span.kind not in ("capitals", "emphasis")]
    if case != "mixed":  # the sources have only one
        if case == "lower" and not text.isupper():
            code = [span for span in spans if span.kind != "emphasis"]
        convert = str.lower if case == "lower" else str.upper
        return replace_places(text, [(a, b, convert(text[a:b])) for a, b in _find_gaps(code, text)])
    if finder.casing.is_shouted(mask_spans(text, code)):
        places = _find_gaps(code, text)
    else:
        stressed = (x for x in spans if x.kind == "emphasis" and not finder.is_copied(x))
        places = [(span.start, span.end) for span in stressed]
    return replace_places(
        text, [(a, b, finder.casing.to_ordinary_case(text, a, b)) for a, b in places]
    )


def _find_gaps(spans: list[Span], text: str) -> list[tuple[int, int]]:
    starts = [0, *(x.end for x in spans)]
    ends = [*(x.start for x in spans), len(text)]
    return list(zip(starts, ends, strict=True))
