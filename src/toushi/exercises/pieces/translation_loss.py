"""translation_loss(model, source, target)"""

from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from toushi.exercises.grades import END, PAD, START
from toushi.exercises.probes.calling import Probe, make_numbers
from toushi.exercises.probes.formulas import NO_GRADIENT, Slips, compare_with_formula
from toushi.exercises.probes.keywords import imitate
from toushi.exercises.probes.weights import D_FF, D_MODEL, N_HEADS
from toushi.messages import Message

VOCAB = 7

NOT_SHIFTED = {
    Message(
        "homework-not-shifted",
        "The target is not shifted: the model reads {ids}, and is scored on those same tokens, "
        "so it learns to copy. It must read target[:, :-1], and be scored on target[:, 1:].",
        ids=ids,
    ): part
    for ids, part in {
        "target": slice(None),
        "target[:, :-1]": slice(-1),
        "target[:, 1:]": slice(1, None),
    }.items()
}
SHIFTED_BACK = Message(
    "homework-shifted-back",
    "The target is shifted the wrong way. The model must read target[:, :-1], and be scored on "
    "target[:, 1:].",
)
PADDING_SCORED = Message(
    "homework-padding-scored", "The loss includes padding. Leave it out, with ignore_index=PAD."
)
PADDING_COUNTED = Message(
    "homework-padding-counted",
    "The sum is divided by the number of all positions. Count only those that are not padding.",
)
SUMMED = Message("homework-summed", "The loss is the sum over the tokens. It must be their mean.")
SOFTMAX_TWICE = Message(
    "homework-softmax-twice",
    "The softmax is applied twice. cross_entropy takes the logits, and applies its own.",
)
SOFTMAX_OVER_POSITIONS = Message(
    "homework-softmax-over-positions",
    "The softmax is on the wrong axis: it runs over the positions. It must run over the "
    "vocabulary, which is the last axis of the logits.",
)
NEGATIVE = Message("homework-negative-loss", "The sign is wrong. The loss is -log(probability).")
SLIPS = (
    *NOT_SHIFTED, SHIFTED_BACK, PADDING_SCORED, PADDING_COUNTED, SUMMED, SOFTMAX_TWICE,
    SOFTMAX_OVER_POSITIONS, NEGATIVE,
)  # fmt: skip


class LookupModel(nn.Module):
    """Its logits depend on the source's first token, and on the target's token at that position."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Parameter(make_numbers(VOCAB, VOCAB, VOCAB))

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        return self.table[source[:, :1], target]


def formula(model: nn.Module, slips: Slips, source: Tensor, target: Tensor) -> Tensor:
    read, scored = target[:, :-1], target[:, 1:]
    if SHIFTED_BACK in slips:
        read, scored = scored, read
    for part in (NOT_SHIFTED[slip] for slip in slips if slip in NOT_SHIFTED):
        read = scored = target[:, part]
    logits = model(source, read)
    logits = logits.softmax(-1) if SOFTMAX_TWICE in slips else logits
    surprise = -logits.log_softmax(1 if SOFTMAX_OVER_POSITIONS in slips else -1)
    losses = surprise.gather(-1, scored[..., None])[(scored != PAD) | (PADDING_SCORED in slips)]
    count = 1 if SUMMED in slips else scored.numel() if PADDING_COUNTED in slips else len(losses)
    return losses.sum() / (-count if NEGATIVE in slips else count)


def check(piece: Any, names: dict[str, Any]) -> None:
    model = imitate(LookupModel, names.get("Transformer"))()
    _copy_attributes(names.get("Transformer"), model)
    setup = Message("homework-lookup-model", "The model is a small table of random logits.")
    probe = Probe(partial(piece, model), setup)
    pairs = [
        ([[3]], [[START, END]]),
        ([[3]], [[START, 4, END]]),
        ([[3]], [[START, END, PAD]]),
        ([[3, 4], [5, PAD]], [[START, 4, 5, 6, END], [START, 3, END, PAD, PAD]]),
    ]
    cases = [{"source": torch.tensor(x), "target": torch.tensor(y)} for x, y in pairs]
    compare_with_formula(probe, partial(formula, model), SLIPS, cases)
    if not probe.run(cases[0]).requires_grad:
        raise probe.fault(NO_GRADIENT, cases[0])


def _copy_attributes(transformer: Any, model: nn.Module) -> None:
    """A loss may ask the student's model for the size of its vocabulary, under any name."""
    with suppress(Exception):  # the student's model may not work yet
        own = transformer(VOCAB, VOCAB, D_MODEL, N_HEADS, D_FF, 1)
        for name, value in [*vars(own).items(), *own.named_children()]:
            if not hasattr(model, name):
                setattr(model, name, value)
