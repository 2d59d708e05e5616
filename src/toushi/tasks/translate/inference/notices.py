"""Find what is plainly wrong with an input. `checks/` does that for its translation."""

from collections.abc import Sequence
from itertools import compress

from toushi.console import shorten
from toushi.messages import Message
from toushi.tasks.translate.pipeline.parts import Parts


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


def check_input_language(parts: Parts, are_strange: Sequence[bool]) -> list[str]:
    """`are_strange` tells for each segment whether it is unlike the training data."""
    if parts.foreign:
        return [
            Message(
                "foreign-input", "the input is not in the language that this run translates from"
            )
        ]
    if are_strange and all(are_strange):
        return [
            Message(
                "strange-input",
                "the input is unlike the training data, and may be in another language",
            )
        ]
    return [
        Message(
            "strange-sentence",
            "'{sentence}' is unlike the training data, and may be in another language",
            sentence=shorten(segment.text, 40),
        )
        for segment in compress(parts.segments, are_strange)
    ]
