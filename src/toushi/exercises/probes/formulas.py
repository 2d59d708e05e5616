"""Compare a piece with its formula. If they differ, look for the slips that explain the difference.

A slip is the message that names it. A formula takes a collection of slips, and then the piece's
inputs, and makes those slips on purpose. With none, it is right.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor

from toushi.exercises.probes.calling import (
    Fault,
    Inputs,
    Probe,
    describe_error,
    describe_wrong_shape,
    is_close,
)
from toushi.messages import Message, join_lines

Slips = Sequence[Message]
Formula = Callable[..., Tensor]

NO_GRADIENT = Message(
    "homework-no-gradient",
    "The values are right, but the gradient does not flow back through them, so nothing could "
    "learn. Remove .detach(), .item(), .data or torch.tensor(...).",
)


class Trial(NamedTuple):
    inputs: Inputs
    expected: Tensor
    got: Tensor


def compare_with_formula(
    probe: Probe, formula: Formula, slips: Slips, cases: Sequence[Inputs]
) -> None:
    """Raise a Fault for the first case that fails. So give the cases from small to large."""
    trials = []
    faults = []
    for inputs in cases:
        try:
            trial = Trial(inputs, formula((), *inputs.values()), probe.run(inputs).detach())
        except Fault as fault:
            faults.append(fault)
            continue
        trials.append(trial)
        if not is_close(trial.got, trial.expected):
            faults.append(probe.fault(_describe_difference(trial), *trial))
    if not faults:
        _check_type(probe, trials[0])
    elif named := _find_slips(formula, slips, trials):
        first = next(trial for trial in trials if not is_close(trial.got, trial.expected))
        raise probe.fault(join_lines([*named]), *first)
    else:
        raise faults[0]


def compare_gradients(probe: Probe, formula: Formula, inputs: Inputs) -> None:
    """Raise a Fault unless each tensor of real numbers gets the formula's gradient."""
    leaves = [x for x in inputs.values() if isinstance(x, Tensor) and x.is_floating_point()]
    for leaf in leaves:
        leaf.requires_grad_()
    expected = formula((), *inputs.values())
    direction = torch.randn_like(expected)
    wanted = torch.autograd.grad(expected, leaves, direction)
    found = find_gradients(probe, inputs, leaves, direction)
    if not all(map(is_close, found, wanted)):
        raise probe.fault(NO_GRADIENT, inputs)


def find_gradients(
    probe: Probe, inputs: Inputs, leaves: Sequence[Tensor], direction: Tensor | None = None
) -> Sequence[Tensor]:
    """Return each leaf's gradient. It is zero if the result does not depend on that leaf."""
    result = probe.run(inputs)
    if not result.requires_grad or not leaves:
        return [torch.zeros_like(leaf) for leaf in leaves]
    direction = torch.randn_like(result) if direction is None else direction
    try:
        return torch.autograd.grad(result, leaves, direction, materialize_grads=True)
    except RuntimeError as error:
        cause = Message(
            "homework-backward-fails",
            "backward() cannot run. The usual cause is a change in place, such as x += y: write "
            "x = x + y.",
        )
        raise probe.fault(join_lines([cause, describe_error(error)]), inputs) from None


def _find_slips(formula: Formula, slips: Slips, trials: Sequence[Trial]) -> Slips:
    """Return one slip, or two, with which the formula gives all of the student's results."""
    if _gives_the_results(formula, (), trials):  # only crashes and NaN are wrong
        return ()
    guesses = [*combinations(slips, 1), *combinations(slips, 2)]
    return next((guess for guess in guesses if _gives_the_results(formula, guess, trials)), ())


def _gives_the_results(formula: Formula, slips: Slips, trials: Sequence[Trial]) -> bool:
    with suppress(RuntimeError):  # with these slips, the shapes do not fit
        return all(_matches(formula(slips, *x.inputs.values()), x.got) for x in trials)
    return False


def _matches(guess: Tensor, got: Tensor) -> bool:
    """NaN matches anything: where a slip hides every key, -inf gives NaN, and -1e9 a number."""
    return guess.shape == got.shape and is_close(guess, got.where(~got.isnan(), guess))


def _describe_difference(trial: Trial) -> Message:
    if trial.expected.dtype == torch.long:  # a list of ids, whose length is no shape to a student
        return Message("homework-wrong-tokens", "It does not return the ids that the model writes.")
    if trial.got.shape != trial.expected.shape:
        return describe_wrong_shape(trial.got, trial.expected.shape)
    if trial.got.isnan().any():
        return Message(
            "homework-nan",
            "The result has NaN. That comes from 0 / 0, from inf - inf or 0 * inf, or from a "
            "softmax over nothing but -inf.",
        )
    return Message("homework-wrong-values", "The result has wrong values.")


def _check_type(probe: Probe, trial: Trial) -> None:
    if trial.got.dtype != trial.expected.dtype:
        cause = Message(
            "homework-wrong-type",
            "The values are right, but their type is {got}. Convert them with .to({expected}).",
            got=trial.got.dtype,
            expected=trial.expected.dtype,
        )
        raise probe.fault(cause, *trial)
