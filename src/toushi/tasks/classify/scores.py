"""How right a classifier's answers are, and how far its probabilities can be believed."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

THRESHOLDS = (0.5, 0.7, 0.9, 0.99)
MAX_CONFUSIONS = 15
MAX_TEMPERATURE = 10


def compute_metrics(truth: Sequence[str], answers: Sequence[str]) -> dict[str, float]:
    """Return accuracy and macro-F1, which weighs a rare class as much as a common one."""
    classes = score_by_class(truth, answers).values()
    return {
        "accuracy": sum(map(str.__eq__, truth, answers)) / len(truth),
        "macro_f1": sum(scores["f1"] for scores in classes) / len(classes),
    }


def score_by_class(truth: Sequence[str], answers: Sequence[str]) -> dict[str, dict[str, Any]]:
    counts = Counter(truth)
    given = Counter(answers)
    right = Counter(label for label, answer in zip(truth, answers, strict=True) if label == answer)
    return {
        label: {
            "precision": right[label] / max(given[label], 1),
            "recall": right[label] / max(counts[label], 1),
            "f1": 2 * right[label] / (counts[label] + given[label]),
            "count": counts[label],
        }
        for label in sorted(counts | given)
    }


def count_confusions(truth: Sequence[str], answers: Sequence[str]) -> list[tuple[str, str, int]]:
    wrong = Counter(pair for pair in zip(truth, answers, strict=True) if pair[0] != pair[1])
    return [(*pair, count) for pair, count in wrong.most_common(MAX_CONFUSIONS)]


def score_by_confidence(confidence: Tensor, is_right: Tensor) -> dict[str, dict[str, float]]:
    """Return the share of answers that each --min-confidence would leave, and their accuracy."""
    scores = {}
    for threshold in THRESHOLDS:
        kept = confidence >= threshold
        if kept.any():
            scores[str(threshold)] = {
                "answered": kept.double().mean().item(),
                "accuracy": is_right[kept].double().mean().item(),
            }
    return scores


def fit_temperature(logits: Tensor, targets: Tensor) -> float:
    """Return the divisor of the logits that makes the right answers likeliest (Guo et al., 2017).

    As Platt (1999) did, it takes one answer in n + 2 to be wrong. Otherwise a few examples, all
    of them right, would make it certain of everything.
    """
    choices = MAX_TEMPERATURE ** torch.linspace(-1, 1, 201)
    doubt = 1 / (len(targets) + 2)
    losses = [F.cross_entropy(logits / t, targets, label_smoothing=doubt) for t in choices]
    return round(choices[torch.stack(losses).argmin()].item(), 4)
