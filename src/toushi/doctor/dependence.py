"""What does each output depend on? Change one thing about the input, and see what moves."""

from collections.abc import Iterator
from contextlib import suppress

import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.doctor.subject import LENGTH, Inputs, Subject, WrongShape

# A mask with a dimension too few goes wrong silently when the batch is 1, or equals the heads.
BATCH_SIZES = (3, 1, 2, 4, 8)
_LONG = 24

Change = tuple[float, str]  # how far the logits moved, and what was done to move them


def rounding_noise(subject: Subject) -> float:
    """The largest meaningless change: many times what nudging each weight's last bit does."""
    inputs = subject.inputs(3, padded=True)
    before = subject(*inputs).detach()
    parameters = [p for p in subject.module.parameters() if p.is_floating_point()]
    originals = [parameter.detach().clone() for parameter in parameters]
    for parameter in parameters:
        nudge = 2 * torch.finfo(parameter.dtype).eps * torch.randn_like(parameter)
        parameter.detach().mul_(1 + nudge)
    moved = _gap(subject(*inputs), before)
    for parameter, original in zip(parameters, originals, strict=True):
        parameter.detach().copy_(original)
    spread = (before - before.median()).abs().median().item()
    return max(10 * moved, 1e-4 * spread, 1e-6)


def is_random(subject: Subject) -> bool:
    inputs = subject.inputs(3)
    return _gap(subject(*inputs, seed=0), subject(*inputs, seed=1)) > 1e-5


def on_later_tokens(subject: Subject) -> Iterator[Change]:
    def cut_at(inputs: Inputs, cuts: range) -> Iterator[Change]:
        *source, ids = inputs
        before = subject(*inputs)
        for cut in cuts:
            other = torch.cat([ids[:, :cut], subject.changed(ids[:, cut:])], dim=1)
            gap = _gap(subject(*source, other)[:, :cut], before[:, :cut])
            yield gap, f"Changing the tokens from position {cut} on moves the logits before it"

    yield from cut_at(subject.inputs(3), range(1, LENGTH))
    for rows in BATCH_SIZES:
        yield from cut_at(subject.inputs(rows, padded=True), range(1, LENGTH, 3))
    with suppress(WrongShape):  # it may have a shorter limit
        yield from cut_at(subject.inputs(2, _LONG), range(7, _LONG, 4))


def on_batch_mates(subject: Subject) -> Iterator[Change]:
    for rows in (size for size in BATCH_SIZES if size > 1):
        inputs, others = subject.inputs(rows), subject.inputs(rows, padded=True)
        before = subject(*inputs)
        for row in (0, rows - 1):
            mixed = [ids.flip(0) if row == 0 else ids.clone() for ids in others]
            for ids, original in zip(mixed, inputs, strict=True):
                ids[row] = original[row]
            gap = _gap(subject(*mixed)[row], before[row])
            yield gap, f"In a batch of {rows}, changing the other rows moves row {row}'s logits"


def on_place_in_batch(subject: Subject) -> Iterator[Change]:
    inputs = subject.inputs(3)
    gap = _gap(subject(*(ids.flip(0) for ids in inputs)).flip(0), subject(*inputs))
    yield gap, "Giving the same rows in another order moves each row's logits"


def on_padding(subject: Subject, sides: list[int]) -> Iterator[Change]:
    if subject.convention.pad_id is None:
        return
    inputs = subject.inputs(3, length=5)
    before = subject(*inputs)
    for side in sides:
        padded = [F.pad(ids, (0, 3 if number == side else 0)) for number, ids in enumerate(inputs)]
        after = subject(*padded)
        name = ("source", "target")[side] if subject.kind == "seq2seq" else "input"
        gap = _gap(after[:, :5] if after.dim() == 3 else after, before)
        yield gap, f"Adding 3 padding tokens to the {name} moves the logits of real positions"


def on_order(subject: Subject) -> Iterator[Change]:
    """The ends stay, since a classifier may read its answer from one of them."""
    ids, *target = subject.inputs(8)
    order = [0, *range(ids.size(1) - 2, 0, -1), ids.size(1) - 1]
    before, after = subject(ids, *target), subject(ids[:, order], *target)
    follows_tokens = before.dim() == 3 and not target
    gap = _gap(after, before[:, order] if follows_tokens else before)
    whose = "each token's logits" if follows_tokens else "the logits"
    yield gap, f"Reordering the {'source' if target else 'tokens'} moves {whose}"


def on_input(subject: Subject) -> Iterator[Change]:
    ids, *target = subject.inputs(4)
    gap = _gap(subject(subject.changed(ids), *target), subject(ids, *target))
    yield gap, f"Replacing every {'source ' if target else ''}token moves the logits"


def _gap(a: Tensor, b: Tensor) -> float:
    return (a - b).abs().max().item() if a.shape == b.shape else 0.0
