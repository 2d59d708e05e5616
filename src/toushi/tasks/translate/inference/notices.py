"""Find what is plainly wrong with an input. `checks/` does that for its translation."""

from toushi.messages import Message
from toushi.tasks.translate.pipeline.segmenter import Parts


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
