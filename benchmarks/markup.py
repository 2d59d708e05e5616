"""What a phrase in bold or in a link costs, and whether its tags end up around the right words.

The judge is a word aligner that has seen only sources and references. It pairs a phrase of each
source with one of its reference. Where an output has the latter once, the tags belong around it.
"""

import argparse
import random
import re
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

import pandas as pd
from common import read_pairs
from sacrebleu.metrics import BLEU

import toushi
from toushi.tasks.translate.fitting.aligner import align_words
from toushi.tasks.translate.inference.markup import restorer

STYLES = {
    "document": ("<g1>", "</g1>"),
    "html": ('<a href="a.html">', "</a>"),
    "bold": ("**", "**"),
    "link": ("[", "](https://example.org/a)"),
}
HAN = re.compile("[\u3400-\u9fff]")
WORD = re.compile(r"[\u3400-\u9fff]|(?<![^\s\u3400-\u9fff])[^\W\d_\u3400-\u9fff]+(?:'[a-z]+)?\b")
SURE = 0.4  # the probability of a link


class Phrase(NamedTuple):
    start: int  # in the source
    end: int
    translation: str  # in the reference


def choose_phrases(pairs, more_pairs):
    """Return a phrase for each pair, or None if the aligner is sure of none."""
    words = [[[*WORD.finditer(text)] for text in pair] for pair in [*pairs, *more_pairs]]
    usable = [number for number, sides in enumerate(words) if all(sides)]
    sides = ([[word[0] for word in words[n][side]] for n in usable] for side in (0, 1))
    links = dict(zip(usable, align_words(*sides), strict=True))
    generator = random.Random(0)
    chosen = []
    for number, (_, reference) in enumerate(pairs):
        by_size = list_phrases(*words[number], links.get(number, []), reference)
        sizes = [size for size in (1, 1, 1, 2, 3, 4) if by_size[size]]
        chosen.append(generator.choice(by_size[generator.choice(sizes)]) if sizes else None)
    return chosen


def list_phrases(source, target, links, reference):
    """Return the phrases that link only to each other, by their number of words.

    Chinese shows no words, so they are counted on the other side.
    """
    side = 1 if source and HAN.match(source[0][0]) else 0
    sure = {link[side] for link in links if link.probability > SURE}
    by_size = {size: [] for size in (1, 2, 3, 4)}
    for size, found in by_size.items():
        for first in sorted(sure & {last - size + 1 for last in sure}):
            inside = [link for link in links if first <= link[side] < first + size]
            rows, columns = ([link[n] for link in inside] for n in (0, 1))
            others = (x for x in links if x not in inside and x.probability > SURE)
            is_crossed = any(
                min(rows) <= x.source <= max(rows) or min(columns) <= x.target <= max(columns)
                for x in others
            )
            if not is_crossed and max(rows) - min(rows) + 1 < len(source):
                translation = reference[target[min(columns)].start() : target[max(columns)].end()]
                found.append(
                    Phrase(source[min(rows)].start(), source[max(rows)].end(), translation)
                )
    return by_size


def measure_overlap(output, phrase, opening, closing):
    """Return the share of characters that the marked and the right words have in common."""
    if HAN.search(phrase.translation):  # ** comes with spaces
        output = output.replace(f" {opening}", opening).replace(f"{closing} ", closing)
    rest, is_closed, after = output.rpartition(closing)
    before, _, inside = rest.rpartition(opening)
    pattern = rf"(?<![a-z]){re.escape(phrase.translation)}(?![a-z])"
    found = [*re.finditer(pattern, before + inside + after, re.IGNORECASE)]
    if len(found) != 1:
        return None
    right = {*range(*found[0].span())}
    marked = {*range(len(before), len(before + inside))} if is_closed else set()
    return len(right & marked) / len(right | marked)


def mark(text, start, end, opening, closing):
    return f"{text[:start]}{opening}{text[start:end]}{closing}{text[end:]}"


def unmark(text, opening, closing):
    before, _, after = text.rpartition(closing)
    return "".join(before.rsplit(opening, 1)) + after


def mark_same_place(output, source, phrase):
    """The simplest method: mark the words at the same relative place of a plain output."""
    words = [*WORD.finditer(output)] or [re.match("", output)]
    start, end = (place / len(source) * len(output) for place in phrase[:2])
    first = min(words, key=lambda word: abs(word.start() - start))
    last = min(words[words.index(first) :], key=lambda word: abs(word.end() - end))
    return mark(output, first.start(), last.end(), *STYLES["document"])


def score_outputs(outputs, cases, opening, closing):
    references = [reference for _, reference, _ in cases]
    stripped = [unmark(output, opening, closing) for output in outputs] if opening else outputs
    bleu = BLEU(tokenize="zh" if HAN.search("".join(references)) else "13a")
    figures = {"BLEU": bleu.corpus_score(stripped, [references]).score}
    if not opening:
        return figures
    pair = re.compile(f"{re.escape(opening)}.+{re.escape(closing)}")
    both = zip(outputs, cases, strict=True)
    overlaps = [measure_overlap(output, case[2], opening, closing) for output, case in both]
    judged = [overlap for overlap in overlaps if overlap is not None]
    return figures | {
        "in a pair, %": 100 * fmean(bool(pair.search(output)) for output in outputs),
        "judged": len(judged),
        "exact, %": 100 * fmean(overlap == 1 for overlap in judged),
        "half or more, %": 100 * fmean(overlap >= 0.5 for overlap in judged),
    }


def measure_style(run, cases, opening="", closing=""):
    sources = [mark(text, x.start, x.end, opening, closing) for text, _, x in cases]
    began = time.process_time()
    outputs = run.predict(sources)
    seconds = time.process_time() - began
    return outputs, score_outputs(outputs, cases, opening, closing) | {"CPU s": seconds}


def measure_methods(run, cases, styles):
    """Yield the name and the figures of each row of the table."""
    plain, figures = measure_style(run, cases)
    yield "plain", figures
    for name in styles:
        yield name, measure_style(run, cases, *STYLES[name])[1]

    tags = STYLES["document"]
    # An imported model has no lexicon. The judge is of the lexicon's kind, and may favour it.
    align = restorer.align_output

    def align_without_lexicon(source, output, parts, attention, preprocessor, finder):
        return align(source, output, parts, attention, replace(preprocessor, lexicon=None), finder)

    with patch.object(restorer, "align_output", align_without_lexicon):
        yield "document, placed without the lexicon", measure_style(run, cases, *tags)[1]
    outputs = [
        mark_same_place(y, x, phrase) for y, (x, _, phrase) in zip(plain, cases, strict=True)
    ]
    yield "document, at the same relative place", score_outputs(outputs, cases, *tags)
    with patch(f"{restorer.__package__}.pairs.find_pairs", return_value=[]):
        yield "document, with slots as in an export", measure_style(run, cases, *tags)[1]


def read_cases(test, train):
    pairs = [*zip(*read_pairs(test), strict=True)]
    phrases = choose_phrases(pairs, zip(*read_pairs(train), strict=True))
    return [(*pair, phrase) for pair, phrase in zip(pairs, phrases, strict=True) if phrase]


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("run", type=Path)
    arguments.add_argument("test", type=Path, help="a TSV file of sources and references")
    arguments.add_argument("train", type=Path, help="more such pairs, for the aligner")
    arguments.add_argument("--styles", nargs="+", choices=STYLES, default=STYLES)
    chosen = arguments.parse_args()
    run = toushi.load(chosen.run)
    cases = read_cases(chosen.test, chosen.train)
    run.predict([text for text, _, _ in cases[:50]])  # to warm up
    table = pd.DataFrame(dict(measure_methods(run, cases, chosen.styles))).T
    print(f"{len(cases)} sentences")
    print(table.to_string(float_format="%.1f", na_rep=""))
