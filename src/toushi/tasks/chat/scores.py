"""Score answers against those of the conversations.

A comparison of two runs resamples the counts behind chrF. sacrebleu has no public way to give
them, so they are counted here, and tested against its scores.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from sacrebleu.metrics import CHRF
from sacrebleu.metrics.helpers import extract_all_char_ngrams

from toushi.models.outputs import Metrics
from toushi.tasks.chat.conversations import Conversation


def score_answers(outputs: Sequence[str], asked: Sequence[Conversation]) -> Metrics:
    outputs = [text.strip() for text in outputs]
    answers = [one.answer.strip() for one in asked]
    return {
        "chrf": CHRF().corpus_score(outputs, [answers]).score,
        "exact_match": sum(map(str.__eq__, outputs, answers)) / len(answers),
    }


def count_character_ngrams(output: str, reference: str) -> list[int]:
    """Return three counts for each n: the n-grams in the output, in the reference, and in both."""
    output_ngrams = extract_all_char_ngrams(output, CHRF.CHAR_ORDER)
    reference_ngrams = extract_all_char_ngrams(reference, CHRF.CHAR_ORDER)
    counts = []
    for written, expected in zip(output_ngrams, reference_ngrams, strict=True):
        in_output = written.total() if expected else 0  # the reference is shorter than n
        counts += [in_output, expected.total(), (written & expected).total()]
    return counts


def compute_chrf(counts: ArrayLike) -> float:
    """Return chrF from the counts of one answer, or from their sums over many."""
    in_output, in_reference, in_both = np.reshape(counts, (-1, 3)).T
    if not in_both.any():
        return 0.0
    used = (in_output > 0) & (in_reference > 0)
    precision = np.mean(in_both[used] / in_output[used])
    recall = np.mean(in_both[used] / in_reference[used])
    weight = CHRF.BETA**2
    return float(100 * (1 + weight) * precision * recall / (weight * precision + recall))
