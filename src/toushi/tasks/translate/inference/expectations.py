"""Tell the checks what a run knows about its languages, and about the user's terms."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from statistics import median

from toushi.messages import listed, say
from toushi.tasks.translate.inference.checks import CHECK_NAMES, CHECKS
from toushi.tasks.translate.inference.checks.amounts.languages import add_language
from toushi.tasks.translate.inference.checks.faults import Check, Expectations
from toushi.tasks.translate.inference.checks.length import measure_length
from toushi.tasks.translate.inference.glossary import Glossary
from toushi.tasks.translate.pipeline.normalise import flatten, normalise
from toushi.tasks.translate.pipeline.spans import Span, SpanFinder
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.direction import Direction, find_direction
from toushi.tasks.translate.reading.pairs import Pair

MIN_PAIRS = 20
MIN_FAILURES = 5
MAX_SHARE_OF_ALL = 0.3
MAX_SHARE_OF_CONCERNED = 0.8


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
        length_ratio=preprocessor.letter_ratio,
        thousands=conventions.thousands,
        swaps_separators=conventions.swaps_separators,
        skipped=preprocessor.skipped_checks,
    )


def fit_checks(
    preprocessor: Preprocessor, direction: Direction, pairs: Sequence[Pair]
) -> Preprocessor:
    """Learn the usual length from the references, and leave out each check that they fail.

    A run may correct grammar, remove markup or convert units. The checks must not undo that.
    """
    if len(pairs) < MIN_PAIRS or not preprocessor.conventions.prose:
        return preprocessor
    texts = [(flatten(normalise(pair.source)), pair.target) for pair in pairs]
    ratio = median((measure_length(b) + 1) / (measure_length(a) + 1) for a, b in texts)
    fitted = replace(preprocessor, letter_ratio=round(ratio, 3))
    expected = build_expectations(fitted, direction)
    skipped = [name for name, check in CHECKS.items() if _is_unsuited(check, texts, expected)]
    if skipped:
        say(
            "checks-skipped",
            "These checks of a translation are off, since the validation references "
            "often fail them: {names}.",
            names=listed(CHECK_NAMES[name] for name in skipped),
        )
    return replace(fitted, skipped_checks=skipped)


def _is_unsuited(check: Check, texts: Sequence[tuple[str, str]], expected: Expectations) -> bool:
    """Tell whether many references fail it, or most of those that have something to keep."""
    failed = [any(check(source, target, expected)) for source, target in texts]
    if sum(failed) < MIN_FAILURES:
        return False
    has_something_to_keep = (any(check(source, "", expected)) for source, _ in texts)
    concerned = [*compress(failed, has_something_to_keep)]
    fails_most = sum(concerned) >= max(MIN_FAILURES, MAX_SHARE_OF_CONCERNED * len(concerned))
    return fails_most or sum(failed) > MAX_SHARE_OF_ALL * len(texts)


def add_terms(
    expected: Expectations, finder: SpanFinder, glossary: Glossary | None
) -> Expectations:
    """The finder has the patterns of `--keep`, and can tell that "file" is no term in --file."""

    def find_terms(text: str) -> list[Span]:
        spans = finder.find_candidates(text, glossary)
        return [span for span in spans if span.kind in ("term", "chosen")]

    return replace(expected, terms=find_terms) if glossary or finder.keep else expected
