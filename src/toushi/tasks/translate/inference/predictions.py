"""Give translated lines their confidence, their notices and their alternatives."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any, get_args

import numpy as np

from toushi.decoding.search import Hypothesis
from toushi.models.outputs import Origin, Prediction
from toushi.models.text_writer import ranked_prediction
from toushi.tasks.translate.inference.confidence import (
    FEATURES,
    USUAL_WEIGHTS,
    ConfidenceWeights,
    compute_features,
    expected_chrf,
)
from toushi.tasks.translate.inference.fallback import WORD_FOR_WORD
from toushi.tasks.translate.inference.memory.recall import list_recalled
from toushi.tasks.translate.inference.notices import check_input_language, check_splitting
from toushi.tasks.translate.inference.search import SegmentResult
from toushi.tasks.translate.inference.translator import Line, Translator
from toushi.tasks.translate.pipeline.slots import remove_terms
from toushi.tasks.translate.preprocessor import Preprocessor

MAX_CONFIDENCE_IF_FAULTY = 0.2


def build_predictions(
    translator: Translator,
    texts: Sequence[str],
    lines: Sequence[Line],
    weights: ConfidenceWeights | None,
) -> list[Prediction]:
    """`lines` has the translation of each text."""
    results = [result for line in lines for result in line.results]
    features = compute_segment_features(results, translator.preprocessor)
    confidences = iter(expected_chrf(features, weights or USUAL_WEIGHTS).tolist())
    is_guessed = weights is None and translator.preprocessor.is_imported
    predictions = []
    for text, line in zip(texts, lines, strict=True):
        # A mean would let one sentence of nonsense hide in a good paragraph.
        confidence = min(islice(confidences, len(line.results)), default=1.0)
        predictions.append(_build_prediction(translator, text, line, confidence, is_guessed))
    return predictions


def compute_segment_features(
    results: Sequence[SegmentResult], preprocessor: Preprocessor
) -> np.ndarray:
    """Return (results, FEATURES)."""
    if not results:
        return np.zeros((0, FEATURES))
    vocabulary = preprocessor.vocabulary
    rarities = np.zeros(len(vocabulary))
    if preprocessor.statistics:
        rarities = preprocessor.statistics.rarities(vocabulary.pieces)
    outputs = [result.hypotheses[0] for result in results]
    strangeness = [result.strangeness for result in results]
    return compute_features(outputs, vocabulary.widths, rarities, strangeness)


def _build_prediction(
    translator: Translator, text: str, line: Line, confidence: float, is_guessed: bool
) -> Prediction:
    output = translator.join_output(line)
    language_notices = check_input_language(
        line.parts, [result.strangeness > 1 for result in line.results]
    )
    notices = language_notices + check_splitting(line.parts)
    of_segments = ([*result.input_notices, *result.output_notices] for result in line.results)
    notices += dict.fromkeys(chain.from_iterable(of_segments))
    faults = [fault.message for result in line.results for fault in result.faults]
    notices += dict.fromkeys(faults)
    if translator.glossary:
        notices += translator.glossary.check_endings(line.parts.spans)

    if not line.results:  # all of it was copied, or came from the memory
        confidence = 0.0 if language_notices else 1.0
    elif language_notices or faults:
        confidence = min(confidence, MAX_CONFIDENCE_IF_FAULTY)
    for recalled in list_recalled(line.parts):
        notices += recalled.notices
        confidence = min(confidence, recalled.confidence)
    details: dict[str, Any] = {"confidence": round(confidence, 4), "origin": _find_origin(line)}
    if translator.reviser.expected:
        details["checks_passed"] = line.passes_checks
    if is_guessed:
        details["confidence_calibrated"] = False
    if lexicon := translator.preprocessor.lexicon:
        sources = (remove_terms(segment.source) for segment in line.parts.segments)
        details["unknown_words"] = lexicon.find_unknown_words(" ".join(sources))
    if translator.memory:
        match = translator.memory.find_nearest(text)
        details["match"] = match._asdict() if match else None
    candidates = _rank_candidates(translator, line, output)
    return ranked_prediction(candidates, translator.search.n_best, notices, details)


def _find_origin(line: Line) -> Origin:
    """If a text's sentences have several origins, return the one that most needs a review."""
    origins = {recalled.origin for recalled in list_recalled(line.parts)}
    for result in line.results:
        origins.add("lexicon" if WORD_FOR_WORD in result.output_notices else "model")
    if any(span.kind == "term" for span in line.parts.spans):
        origins.add("glossary")
    return min(origins, key=get_args(Origin).index, default="copied")


def _rank_candidates(
    translator: Translator, line: Line, best: str
) -> list[tuple[str, float | None]]:
    """Return outputs with their scores. Each but the best differs from it in one segment.

    The search never scored a word-for-word draft, so an output that holds one has no score.
    """
    if not line.results:
        return [(best, 0.0)] if best else []
    leaders = [result.hypotheses[0] for result in line.results]
    total = sum(leader.score * _count_tokens(leader) for leader in leaders)
    count = sum(map(_count_tokens, leaders))
    drafts = {n for n, result in enumerate(line.results) if WORD_FOR_WORD in result.output_notices}
    candidates = [(best, None if drafts else total / count)]
    if not translator.search.n_best:
        return candidates

    scores = {}
    for segment, result in enumerate(line.results):
        leader, *others = result.hypotheses
        rest_total = total - leader.score * _count_tokens(leader)
        rest_count = count - _count_tokens(leader)
        for rank, other in enumerate(others, 1):
            tokens = _count_tokens(other)
            score = (rest_total + other.score * tokens) / (rest_count + tokens)
            scores[segment, rank] = min(score, total / count)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    for segment, rank in ranked[: 2 * translator.search.beam]:
        output = translator.join_output(line, segment, rank)
        candidates.append((output, None if drafts - {segment} else scores[segment, rank]))
    return candidates


def _count_tokens(hypothesis: Hypothesis) -> int:
    return len(hypothesis.tokens) + hypothesis.ended
