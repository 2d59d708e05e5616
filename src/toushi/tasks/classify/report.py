"""The tables in a classifier's report: each class, the confusions, and labels that look wrong."""

from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor

from toushi.console import printable, shorten
from toushi.tasks.classify import linear, scores
from toushi.tasks.classify.labelled import LabelledTexts
from toushi.tasks.exhibits import Listing, ReportSections

MAX_SUSPECTS = 30
MIN_SUSPECT_CONFIDENCE = 0.7


def make_report_tables(
    train: LabelledTexts, valid: LabelledTexts, answers: list[str], confidence: Tensor
) -> ReportSections:
    truth = [row.label for row in valid]
    by_class = scores.score_by_class(truth, answers)
    worst_first = sorted(by_class, key=lambda label: by_class[label]["f1"])
    classes = [(label, *by_class[label].values()) for label in worst_first]
    confusions = scores.count_confusions(truth, answers)
    valid_suspects = _find_sure_mistakes(valid, answers, confidence)[:MAX_SUSPECTS]
    train_suspects = _find_doubtful_rows(train)[:MAX_SUSPECTS]
    listings = [
        _make_listing("classes", "label precision recall f1 count", classes),
        _make_listing("confusions", "label answer count", confusions),
        _make_listing("valid_suspects", "text label answer probability", valid_suspects),
        _make_listing("train_suspects", "place label answer", train_suspects),
    ]
    return ReportSections(listings)


def _find_sure_mistakes(
    valid: LabelledTexts, answers: list[str], confidence: Tensor
) -> list[tuple[str, str, str, float]]:
    surest_first = sorted(zip(confidence.tolist(), valid, answers, strict=True), reverse=True)
    return [
        (row.text, row.label, answer, probability)
        for probability, row, answer in surest_first
        if row.label != answer and probability > MIN_SUSPECT_CONFIDENCE
    ]


def _find_doubtful_rows(train: LabelledTexts) -> list[tuple[str, str, str]]:
    rows = linear.sample_texts(train)
    doubts = linear.find_doubtful_labels([(row.text, row.label) for row in rows])
    return [(rows[index].place, rows[index].label, better) for index, better in doubts]


def _make_listing(title: str, header: str, rows: Iterable[Sequence[Any]]) -> Listing:
    cells = [[printable(shorten(first, 300)), *others] for first, *others in rows]
    return Listing(title, header.split(), cells)
