"""The pieces of the homework, and how a file did on them."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from toushi.messages import Message, join_lines

# Each piece's name in the student's file, and its file of checks. A piece uses only earlier ones.
PIECES = {
    "attention": "attention",
    "causal_mask": "causal_mask",
    "split_heads": "split_heads",
    "layer_norm": "layer_norm",
    "padding_mask": "padding_mask",
    "positional_encoding": "positional_encoding",
    "MultiHeadAttention": "multi_head_attention",
    "FeedForward": "feed_forward",
    "EncoderLayer": "encoder_layer",
    "DecoderLayer": "decoder_layer",
    "Transformer": "transformer",
    "translation_loss": "translation_loss",
    "greedy_decode": "greedy_decode",
}
PAD, START, END = 0, 1, 2  # the ids that the skeleton fixes
SECONDS_FOR_A_PIECE = 20.0


class Grade(NamedTuple):
    status: Literal["passed", "failed", "missing"]
    hint: str = ""  # its first line is the cause, and the other lines are an example


@dataclass
class Grades:
    """One file's grades."""

    pieces: dict[str, Grade] = field(default_factory=dict)
    notice: str = ""  # what went wrong outside the pieces

    def count_passed(self) -> int:
        return sum(grade.status == "passed" for grade in self.pieces.values())

    def is_complete(self) -> bool:
        return self.count_passed() == len(PIECES)

    def as_json(self) -> dict[str, dict[str, str]]:
        return {name: grade._asdict() for name, grade in self.pieces.items()}


def describe_failed_training(cause: str) -> str:
    failure = Message("homework-training-failed", "Every piece passes, but the training failed.")
    return join_lines([failure, cause])
