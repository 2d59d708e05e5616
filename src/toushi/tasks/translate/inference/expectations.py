"""Tell the checks what a run knows about its languages, and about the user's terms."""

from dataclasses import replace

from toushi.tasks.translate.inference.checks.amounts.languages import add_language
from toushi.tasks.translate.inference.checks.faults import Expectations
from toushi.tasks.translate.inference.glossary import Glossary
from toushi.tasks.translate.pipeline.spans import Span, SpanFinder
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.direction import Direction, find_direction


def guess_direction(preprocessor: Preprocessor, *, is_fine_tuned: bool) -> Direction:
    """Most tables name no language, and the checks need it to read numbers in words."""
    source, target = find_direction(preprocessor, is_fine_tuned=is_fine_tuned)
    if statistics := preprocessor.statistics:
        pieces = preprocessor.tokenizer.pieces
        source = add_language(source, pieces, statistics.source_counts)
        target = add_language(target, pieces, statistics.target_counts)
    return Direction(source, target)


def build_expectations(preprocessor: Preprocessor, direction: Direction) -> Expectations:
    conventions = preprocessor.conventions
    return Expectations(
        direction.source,
        direction.target,
        thousands=conventions.thousands,
        swaps_separators=conventions.swaps_separators,
    )


def add_terms(
    expected: Expectations, finder: SpanFinder, glossary: Glossary | None
) -> Expectations:
    """The finder has the patterns of `--keep`, and can tell that "file" is no term in --file."""

    def find_terms(text: str) -> list[Span]:
        spans = finder.find_candidates(text, glossary)
        return [span for span in spans if span.kind in ("term", "chosen")]

    return replace(expected, terms=find_terms) if glossary or finder.keep else expected
