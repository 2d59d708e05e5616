"""Fit on validation data what training cannot: the confidence, and when to give the draft."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toushi.messages import warn
from toushi.tasks.translate.inference.confidence import ConfidenceWeights, fit_weights
from toushi.tasks.translate.inference.fallback import can_fall_back, fall_back
from toushi.tasks.translate.inference.predictions import compute_segment_features
from toushi.tasks.translate.inference.translator import Line, Translator
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.pairs import Pair
from toushi.tasks.translate.scores import score_translations, sentence_chrfs

DRAFT_SHARES = (0.15, 0.3, 0.5, 0.75, 1.0)  # of the segments: the choices that are tried
MIN_GAIN = 0.5  # in BLEU and chrF together; less may be chance
MIN_PAIRS_FOR_FALLBACK = 20


class Calibration(NamedTuple):
    confidence_weights: ConfidenceWeights | None = None
    min_model_score: float | None = None


def calibrate(translator: Translator, pairs: Sequence[Pair]) -> Calibration:
    """The translator must not fall back yet. Pairs that need no model are left out."""
    translated = zip(translator.translate_lines([x.source for x in pairs]), pairs, strict=True)
    searched = [(line, pair.target) for line, pair in translated if line.results]
    if not searched:
        return Calibration()
    lines = [line for line, _ in searched]
    references = [reference for _, reference in searched]
    min_score = None
    if can_fall_back(translator.preprocessor) and len(lines) >= MIN_PAIRS_FOR_FALLBACK:
        min_score = _choose_min_score(translator, lines, references)
    if min_score is not None:
        lines = _with_drafts(translator, lines, min_score)
    chrfs = sentence_chrfs(zip(map(translator.join_output, lines), references, strict=True))
    features = _compute_line_features(lines, translator.preprocessor)
    return Calibration(fit_weights(features, np.array(chrfs) / 100), min_score)


def _compute_line_features(lines: Sequence[Line], preprocessor: Preprocessor) -> np.ndarray:
    """A reference is for a whole line, so take the mean over its segments, by their lengths."""
    results = [result for line in lines for result in line.results]
    features = compute_segment_features(results, preprocessor)
    lengths = np.array([len(result.ids) for result in results])
    owners = np.repeat(np.arange(len(lines)), [len(line.results) for line in lines])
    totals = np.zeros((len(lines), features.shape[1]))
    np.add.at(totals, owners, features * lengths[:, None])
    return totals / totals[:, :1]  # the first feature is 1, so its total is the length


def _choose_min_score(
    translator: Translator, lines: Sequence[Line], references: Sequence[str]
) -> float | None:
    """Give the draft more and more of the least sure segments, while the scores rise."""

    def rate(min_score: float) -> float:
        outputs = [*map(translator.join_output, _with_drafts(translator, lines, min_score))]
        return sum(score_translations(outputs, references).metrics.values())

    scores = [result.hypotheses[0].score for line in lines for result in line.results]
    alone = best = rate(-math.inf)
    chosen = None
    for share in DRAFT_SHARES:
        min_score = round(float(np.quantile(scores, share)), 4) if share < 1 else 0.0
        rating = rate(min_score)
        if rating < best - MIN_GAIN:
            break
        if rating > max(best, alone + MIN_GAIN):
            best = rating
            chosen = share, min_score
    if chosen is None:
        return None
    warn(
        "draft-for-unsure",
        "A word-for-word draft beats the model on the {share:.0%} of validation sentences that it "
        "is least sure of, so such sentences get that draft. More pairs or more time would help.",
        share=chosen[0],
    )
    return chosen[1]


def _with_drafts(translator: Translator, lines: Sequence[Line], min_score: float) -> list[Line]:
    preprocessor = translator.preprocessor
    return [
        line._replace(results=[fall_back(x, preprocessor, min_score) for x in line.results])
        for line in lines
    ]
