"""Link each word of a finished translation to the places of the source that it translates.

The model's tokens spell nearly the same texts as the user's source and output. A diff finds where
each token is, so this file need not know what the pipeline changed.
"""

import codecs
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from toushi.tasks.translate.fitting.copies import Place
from toushi.tasks.translate.inference.markup.attention import Attention, Sentence
from toushi.tasks.translate.inference.markup.pairs import find_places_in_spans
from toushi.tasks.translate.pipeline.lexicon import WORD, Lexicon
from toushi.tasks.translate.pipeline.normalise import IN_A_WORD, fold_case, from_cjk
from toushi.tasks.translate.pipeline.slots import HINT, MATCH, SLOTS, TERM
from toushi.tasks.translate.pipeline.spans import Span, SpanFinder
from toushi.tasks.translate.pipeline.stand_ins import NO_STAND_INS, StandIns
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.unicode_scripts import UNSPACED

# How much each counts, where the attention counts 1.
COPY_WEIGHT = 2.0  # the source has the same word
LEXICON_WEIGHT = 0.6  # the source has a word with this translation
MAX_UNSPACED_WORD = 4  # characters

_INDIVISIBLE = regex.compile(rf"{IN_A_WORD}+(?:['’-]{IN_A_WORD}+)*|(\p{{P}})\1+|\X", regex.V1)
_UNSPACED_RUN = regex.compile(f"[{UNSPACED}]{{2,}}")
_QUOTATION_MARK = regex.compile(r"[\p{Quotation_Mark}`]")
_FINAL_MARK = regex.compile(r"\p{Sentence_Terminal}+")


class Translated(NamedTuple):
    sentence: Sentence
    spans: Sequence[Span] = ()  # which its slots stand for
    stand_ins: StandIns = NO_STAND_INS


class Link(NamedTuple):
    start: int  # in the source
    end: int
    weight: float


class OutputUnit(NamedTuple):
    """A word, a span or a punctuation mark of the output. No tag may go inside it."""

    start: int
    end: int
    is_word: bool
    links: list[Link]
    sentence_start: int  # in the source
    sentence_end: int


class _Token(NamedTuple):
    """A token of the output, or a character that was copied."""

    text: str
    first: int  # the number of its sentence's first source token
    weights: list[float]  # of that sentence's source tokens


def align_output(
    source: str,
    output: str,
    parts: Iterable[Translated | str],
    attention: Attention,
    preprocessor: Preprocessor,
    finder: SpanFinder,
) -> list[OutputUnit]:
    """`parts` has, in order, the sentences that were translated and the text that was copied."""
    source_tokens, tokens = _spell_parts(parts, attention, preprocessor)
    if not tokens:
        return []
    places = [*zip(*_locate_tokens(source_tokens, source), strict=True)]
    starts, ends = _locate_tokens([token.text for token in tokens], output)
    ignored = {"", " ", *preprocessor.conventions.language_codes}
    linker = _Linker(source, finder, preprocessor.lexicon)
    units = []
    for start, end in _split_units(output, finder, preprocessor.lexicon):
        first = min(bisect_right(ends, start), len(tokens) - 1)
        own = tokens[first : max(bisect_left(starts, end), first + 1)]
        attended = [
            Link(*places[number], weight)
            for token in own
            for number, weight in enumerate(token.weights, token.first)
            if source_tokens[number] not in ignored
        ] or [Link(*places[own[0].first], 1.0)]
        text = output[start:end]
        links = linker.link_unit(text, attended)
        units.append(
            OutputUnit(start, end, has_word(text), links, attended[0].start, attended[-1].end)
        )
    return units


class _Linker:
    """Adds to the attention what the source's own words and their translations tell."""

    def __init__(self, source: str, finder: SpanFinder, lexicon: Lexicon | None) -> None:
        self.source = source
        self.copies: dict[str, list[Place]] = defaultdict(list)
        for start, end in _split_units(source, finder, None):
            self.copies[_to_key(source[start:end])].append((start, end))
        self.translations: dict[str, list[Place]] = defaultdict(list)
        for found in lexicon.find_words(source) if lexicon else ():
            for word in WORD.findall(found.translation.lower()):
                self.translations[word].append((found.start, found.end))

    def link_unit(self, text: str, attended: Sequence[Link]) -> list[Link]:
        """`attended` has the attention to each token of the sentence's source, in order."""
        links = _share_out(COPY_WEIGHT, self.copies[_to_key(text)], attended)
        if not has_word(text):  # a mark that the source lacks translates nothing
            return links
        links += _scale([x for x in attended if has_word(self.source[x.start : x.end])], 1.0)
        words = WORD.findall(text.lower())
        for word in words:
            links += _share_out(LEXICON_WEIGHT / len(words), self.translations[word], attended)
        return links


def has_word(text: str) -> bool:
    return any(map(str.isalnum, text))


def weigh_links(links: Iterable[Link], start: int, end: int) -> float:
    """Return the weight that the links give to this part of the source."""
    return sum(
        link.weight * (min(link.end, end) - max(link.start, start)) / (link.end - link.start)
        for link in links
        if max(link.start, start) < min(link.end, end)
    )


def _spell_parts(
    parts: Iterable[Translated | str], attention: Attention, preprocessor: Preprocessor
) -> tuple[list[str], list[_Token]]:
    """Return the text of each source token, and the tokens of the output."""
    source_tokens: list[str] = []
    tokens: list[_Token] = []
    for part in parts:
        first = len(source_tokens)
        if isinstance(part, str):
            tokens += [_Token(text, number, [1.0]) for number, text in enumerate(part, first)]
            source_tokens += part
            continue
        spans = dict(zip(SLOTS, part.spans, strict=False))
        spelt = (_spell_ids(ids, preprocessor) for ids in part.sentence)
        source, target = map(part.stand_ins.restore_tokens, spelt)
        instruction = len(preprocessor.tokenizer.prefix_ids)  # it is not the user's text
        source[:instruction] = [""] * instruction
        source_tokens += _show_source(source, spans)
        for text, weights in zip(target, attention[part.sentence], strict=True):
            if text in spans and text in source:  # a slot stands for itself
                is_same = [float(token == text) for token in source]
                tokens.append(_Token(spans[text].text, first, is_same))
            elif text:
                tokens.append(_Token(text, first, weights.tolist()))
    return source_tokens, tokens


def _spell_ids(ids: Sequence[int], preprocessor: Preprocessor) -> list[str]:
    """Of the tokens that spell a character in bytes, the last one gets it."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    return [decoder.decode(preprocessor.tokenizer.piece_bytes[index]) for index in ids]


def _show_source(tokens: Sequence[str], spans: dict[str, Span]) -> Iterator[str]:
    """Yield what each token is in the user's text: a slot is its span, and a hint is nothing."""
    is_hidden = False  # a term's slot stands for its words too, and a match is not the user's
    for place, text in enumerate(tokens):
        if text == MATCH:
            yield from [""] * (len(tokens) - place)
            return
        is_hidden = text == TERM or (is_hidden and text not in spans)
        if text in spans:
            yield spans[text].original
        else:
            yield "" if is_hidden or HINT.match(text) else text


def _locate_tokens(tokens: Sequence[str], text: str) -> tuple[list[int], list[int]]:
    """Return where each token starts and ends in `text`, without its leading space."""
    spelt, text = map(fold_case, ("".join(tokens), text))
    blocks = Levenshtein.opcodes(spelt, text, score_hint=len(text) // 16).as_matching_blocks()
    anchors = [(0, 0), *((x.a + size, x.b + size) for x in blocks for size in (0, x.size))]
    in_spelt, in_text = np.array(anchors).T
    ends = np.array([*accumulate(map(len, tokens))])
    starts = ends - [len(token.lstrip(" ") or token) for token in tokens]
    # A little way inside the token, so that text which only `text` has stays outside.
    starts = np.floor(np.interp(starts + 1e-3, in_spelt, in_text))
    ends = np.ceil(np.interp(ends - 1e-3, in_spelt, in_text))
    return starts.astype(int).tolist(), ends.astype(int).tolist()


def _split_units(text: str, finder: SpanFinder, lexicon: Lexicon | None) -> list[Place]:
    """A script without spaces shows no words, so they are taken from the lexicon's translations."""
    cuts = {found.end() for found in _INDIVISIBLE.finditer(text)}
    cuts -= find_places_in_spans(text, finder)
    known = lexicon.translations if lexicon else ()
    for run in _UNSPACED_RUN.finditer(text):
        start = run.start()
        while start < run.end():
            ends = range(min(start + MAX_UNSPACED_WORD, run.end()), start, -1)
            end = next((end for end in ends if text[start:end] in known), start + 1)
            cuts.difference_update(range(start + 1, end))
            start = end
    return [(start, end) for start, end in pairwise([0, *sorted(cuts)]) if text[start:end] != " "]


def _share_out(total: float, places: Sequence[Place], attended: Sequence[Link]) -> list[Link]:
    """Share `total` out among those places that are in the sentence, as the attention does."""
    first, last = (bisect_left(places, (x,)) for x in (attended[0].start, attended[-1].end))
    links = [Link(*place, weigh_links(attended, *place) + 1e-9) for place in places[first:last]]
    return _scale(links, total)


def _scale(links: Sequence[Link], total: float) -> list[Link]:
    factor = total / (sum(link.weight for link in links) or 1)
    return [Link(start, end, weight * factor) for start, end, weight in links]


def _to_key(text: str) -> str:
    """Give one form to the marks that differ between languages."""
    return _FINAL_MARK.sub(".", _QUOTATION_MARK.sub('"', from_cjk(text).strip(" ").lower()))
