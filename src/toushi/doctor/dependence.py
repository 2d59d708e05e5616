"""What does each output depend on? Change one thing about the input, and see what moves."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.doctor.subject import LENGTH, Inputs, Subject, WrongShape
from toushi.messages import Message

# A mask with a dimension too few goes wrong silently when the batch is 1, or equals the heads.
BATCH_SIZES = (3, 1, 2, 4, 8)
_LONG = 24
_SIDES = (Message("doctor-source", "source"), Message("doctor-target", "target"))
_INPUT = Message("doctor-input", "input")


class Change(NamedTuple):
    gap: float  # how far the logits moved
    probe: str  # what was done to move them: the start of a sentence

    def describe_leak(self, *, training: bool) -> Message:
        if training:
            return Message(
                "doctor-leak-in-training",
                "{probe} by {gap:.2g}, in training mode.",
                probe=self.probe,
                gap=self.gap,
            )
        return Message("doctor-leak", "{probe} by {gap:.2g}.", probe=self.probe, gap=self.gap)


def rounding_noise(subject: Subject) -> float:
    """Return the largest change that means nothing: many times that of the weights' last bits."""
    inputs = subject.random_inputs(3, padded=True)
    before = subject(*inputs).detach()
    parameters = [p for p in subject.module.parameters() if p.is_floating_point()]
    originals = [parameter.detach().clone() for parameter in parameters]
    for parameter in parameters:
        nudge = 2 * torch.finfo(parameter.dtype).eps * torch.randn_like(parameter)
        parameter.detach().mul_(1 + nudge)
    moved = _max_difference(subject(*inputs), before)
    for parameter, original in zip(parameters, originals, strict=True):
        parameter.detach().copy_(original)
    spread = (before - before.median()).abs().median().item()
    return max(10 * moved, 1e-4 * spread, 1e-6)


def is_random(subject: Subject) -> bool:
    inputs = subject.random_inputs(3)
    return _max_difference(subject(*inputs, seed=0), subject(*inputs, seed=1)) > 1e-5


def sees_later_tokens(subject: Subject) -> bool:
    noise = rounding_noise(subject)
    return any(change.gap > noise for change in change_later_tokens(subject))


def change_later_tokens(subject: Subject) -> Iterator[Change]:
    def change_from(inputs: Inputs, cuts: range) -> Iterator[Change]:
        *source, ids = inputs
        before = subject(*inputs)
        for cut in (cut for cut in cuts if cut < ids.size(1)):
            other = torch.cat([ids[:, :cut], subject.replace_tokens(ids[:, cut:])], dim=1)
            gap = _max_difference(subject(*source, other)[:, :cut], before[:, :cut])
            probe = Message(
                "doctor-probe-later-tokens",
                "Changing the tokens from position {position} on moves the logits before it",
                position=cut,
            )
            yield Change(gap, probe)

    yield from change_from(subject.random_inputs(3), range(1, LENGTH))
    for rows in BATCH_SIZES:
        yield from change_from(subject.random_inputs(rows, padded=True), range(1, LENGTH, 3))
    with suppress(WrongShape):  # it may have a shorter limit
        yield from change_from(subject.random_inputs(2, _LONG), range(7, _LONG, 4))


def change_other_rows(subject: Subject) -> Iterator[Change]:
    for rows in (size for size in BATCH_SIZES if size > 1):
        inputs = subject.random_inputs(rows)
        others = subject.random_inputs(rows, padded=True)
        before = subject(*inputs)
        for row in (0, rows - 1):
            mixed = [ids.flip(0) if row == 0 else ids.clone() for ids in others]
            for ids, original in zip(mixed, inputs, strict=True):
                ids[row] = original[row]
            gap = _max_difference(subject(*mixed)[row], before[row])
            probe = Message(
                "doctor-probe-other-rows",
                "In a batch of {rows}, changing the other rows moves row {row}'s logits",
                rows=rows,
                row=row,
            )
            yield Change(gap, probe)


def reorder_rows(subject: Subject) -> Iterator[Change]:
    inputs = subject.random_inputs(3)
    gap = _max_difference(subject(*(ids.flip(0) for ids in inputs)).flip(0), subject(*inputs))
    probe = Message(
        "doctor-probe-row-order", "Giving the same rows in another order moves each row's logits"
    )
    yield Change(gap, probe)


def add_padding(subject: Subject, sides: list[int]) -> Iterator[Change]:
    if subject.convention.pad_id is None or subject.convention.lengths:
        return
    inputs = subject.random_inputs(3, length=5)
    before = subject(*inputs)
    for side in sides:
        padded = [F.pad(ids, (0, 3 if number == side else 0)) for number, ids in enumerate(inputs)]
        after = subject(*padded)
        gap = _max_difference(after[:, :5] if after.dim() == 3 else after, before)
        probe = Message(
            "doctor-probe-padding",
            "Adding 3 padding tokens to the {side} moves the logits of real positions",
            side=_SIDES[side] if subject.kind == "seq2seq" else _INPUT,
        )
        yield Change(gap, probe)


def reorder_tokens(subject: Subject) -> Change:
    """The first and last tokens stay, since a classifier may read its answer from one of them."""
    ids, *target = subject.random_inputs(8)
    order = [0, *range(ids.size(1) - 2, 0, -1), ids.size(1) - 1]
    before = subject(ids, *target)
    after = subject(ids[:, order], *target)
    if target:
        probe = Message("doctor-probe-source-order", "Reordering the source moves the logits")
    elif before.dim() == 3:
        before = before[:, order]  # each token's logits follow it to its new place
        probe = Message(
            "doctor-probe-token-order", "Reordering the tokens moves each token's logits"
        )
    else:
        probe = Message("doctor-probe-order", "Reordering the tokens moves the logits")
    return Change(_max_difference(after, before), probe)


def change_input(subject: Subject) -> Change:
    ids, *target = subject.random_inputs(4)
    gap = _max_difference(subject(subject.replace_tokens(ids), *target), subject(ids, *target))
    if target:
        probe = Message("doctor-probe-source", "Replacing every source token moves the logits")
    else:
        probe = Message("doctor-probe-input", "Replacing every token moves the logits")
    return Change(gap, probe)


def _max_difference(a: Tensor, b: Tensor) -> float:
    return (a - b).abs().max().item() if a.shape == b.shape else 0.0
