"""The tables in a classifier's report: each class, the confusions, and labels that look wrong."""

from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor

from toushi.console import printable, shorten
from toushi.tasks.classify import linear, scores
from toushi.tasks.classify.labelled import Texts
from toushi.tasks.exhibits import Listing, ReportSections

SUSPECTS = 30
SURE = 0.7


def report_tables(
    train: Texts, valid: Texts, answers: list[str], confidence: Tensor
) -> ReportSections:
    truth = [row.label for row in valid]
    classes = sorted(scores.by_class(truth, answers).items(), key=lambda item: item[1]["f1"])
    judged = sorted(zip(confidence.tolist(), valid, answers, strict=True), reverse=True)
    wrong = [
        (x.text, x.label, answer, p) for p, x, answer in judged if x.label != answer and p > SURE
    ]
    some = linear.affordable(train)
    doubts = linear.doubted([(row.text, row.label) for row in some])
    doubted = [(some[index].place, some[index].label, better) for index, better in doubts]
    return ReportSections(
        [
            _listing(
                "classes", "label precision recall f1 count", ((x, *s.values()) for x, s in classes)
            ),
            _listing("confusions", "label answer count", scores.confusions(truth, answers)),
            _listing("valid_suspects", "text label answer probability", wrong[:SUSPECTS]),
            _listing("train_suspects", "place label answer", doubted[:SUSPECTS]),
        ]
    )


def _listing(title: str, header: str, rows: Iterable[Sequence[Any]]) -> Listing:
    cells = [[printable(shorten(first, 300)), *others] for first, *others in rows]
    return Listing(title, header.split(), cells)
