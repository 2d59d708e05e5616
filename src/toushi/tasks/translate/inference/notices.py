"""Find what is plainly wrong with an input or its translation. Each check returns notices."""

from collections.abc import Sequence
from itertools import pairwise

from toushi.console import shorten
from toushi.decoding.search import Hypothesis
from toushi.messages import Message
from toushi.models.outputs import note_cut_off
from toushi.tasks.translate.fitting.statistics import CorpusStatistics
from toushi.tasks.translate.pipeline.joining import find_lost_spans
from toushi.tasks.translate.pipeline.segmenter import Parts

USUAL_LENGTH_RATIO = 0.7  # for a run that has no statistics


def check_input_length(tokens: int, limit: int, has_more: bool) -> list[str]:
    """`has_more` means that only the start of the input was counted."""
    if tokens <= limit:
        return []
    if has_more:
        return [
            Message(
                "long-source-cut",
                "the input was cut from over {tokens:,} tokens to {limit}",
                tokens=tokens,
                limit=limit,
            )
        ]
    return [
        Message(
            "source-cut",
            "the input was cut from {tokens:,} tokens to {limit}",
            tokens=tokens,
            limit=limit,
        )
    ]


def check_splitting(parts: Parts) -> list[str]:
    if not any(segment.forced for segment in parts.segments):
        return []
    return [
        Message("cut-in-mid-clause", "the input was cut into parts in mid-clause, to fit the model")
    ]


def check_language(parts: Parts, is_strange: bool) -> list[str]:
    if parts.foreign:
        return [
            Message(
                "foreign-input", "the input is not in the language that this run translates from"
            )
        ]
    if is_strange:
        return [
            Message(
                "strange-input",
                "the input is unlike the training data, and may be in another language",
            )
        ]
    return []


def check_output(
    output: Hypothesis, source: Sequence[int], statistics: CorpusStatistics | None
) -> list[str]:
    if not output.ended:
        return [note_cut_off(len(output.tokens))]
    if repeats_itself(output.tokens, source):
        return [Message("output-repeats", "the output repeats itself")]
    ratio = statistics.ratio if statistics else USUAL_LENGTH_RATIO
    if len(output.tokens) + 1 < 0.4 * ratio * len(source):
        return [Message("output-too-short", "the output is far too short for its input")]
    return []


def check_copies(parts: Parts, output: str) -> list[str]:
    """Check the output of a model without slots, which has to copy the spans by itself."""
    lost = find_lost_spans(parts.spans, output)
    if not lost:
        return []
    return [
        Message(
            "spans-lost",
            "the output has lost what it should copy: {spans}",
            spans=shorten(", ".join(lost)),
        )
    ]


def repeats_itself(output: Sequence[int], source: Sequence[int]) -> bool:
    if len(output) < 6:
        return False
    return _distinct_bigram_share(output) < 0.6 * _distinct_bigram_share(source)


def _distinct_bigram_share(ids: Sequence[int]) -> float:
    return len(set(pairwise(ids))) / (len(ids) - 1) if len(ids) > 1 else 1.0
