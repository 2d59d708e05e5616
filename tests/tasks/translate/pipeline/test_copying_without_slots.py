import pytest

from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.joining import find_lost_spans
from toushi.tasks.translate.pipeline.spans import SpanFinder


@pytest.mark.parametrize(
    ("source", "output", "lost"),
    [
        ("Move %s to %s", "Verschiebe %s", ["%s"]),
        ("Move %s to %s", "%s nach %s", []),
        ("Born in 1987", "19870 geboren", ["1987"]),
        ("It has 3 of 12,000", "drei von 12.000", []),
    ],
)
def test_a_span_counts_only_whole_and_as_often_as_the_source_has_it(source, output, lost):
    spans = SpanFinder(Conventions(["LATIN"], False), [*"%"]).find_kept(source)
    assert find_lost_spans(spans, output) == lost
