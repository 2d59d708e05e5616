"""What each head and each layer is worth to one prediction, found by running without it."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from toushi.hooks import intervene, record
from toushi.inspection.heads import heads_of, locate_stack, without_heads
from toushi.messages import Message
from toushi.progress import progress
from toushi.tasks.explanation import Explanation

MAX_MULTIPLICATIONS = 3e12  # about a minute on a laptop


def can_try_each_head(model: nn.Module, passes: Sequence[Explanation]) -> bool:
    """Say whether `head_effects` is quick enough for all of these passes."""
    positions = sum(one.length for one in passes)
    weights = sum(parameter.numel() for parameter in model.parameters())
    return len(heads_of(model)) * positions * weights <= MAX_MULTIPLICATIONS


def head_effects(model: nn.Module, explanation: Explanation) -> dict[str, Any]:
    """Return the model's own figures under "whole", and those without each head under "without".

    If the prediction has steps, the figures are the log-probability of each choice. Otherwise
    there is one figure: how far the output moves, as a share of its standard deviation.
    """
    heads = heads_of(model)
    whole = model(*explanation.inputs)

    def measure(output: Tensor) -> list[float]:
        if explanation.steps:
            found = _pick_chosen(_step_logits(output, explanation).log_softmax(-1), explanation)
        else:
            found = (output - whole).square().mean().sqrt() / whole.std(correction=0).clamp(1e-6)
        return [round(figure, 4) for figure in found.flatten().tolist()]

    without = {}
    with progress(Message("trying-heads", "Trying the model without each head")) as report:
        for head in heads:
            with without_heads(model, [head]):
                without[head.name] = measure(model(*explanation.inputs))
            report(len(without) / len(heads))
    return {"whole": measure(whole), "without": without}


def outputs_by_layer(model: nn.Module, explanation: Explanation) -> Iterator[Tensor]:
    """Yield the output that the model would give if its last stack had 0, 1, 2, ... layers.

    It yields nothing if a user's model has no such stack, or changes the vectors' shape in it.
    """
    path = locate_stack(model, list(explanation.labels)[-1])
    layers = dict(model.named_modules()).get(f"{path}.layers", nn.ModuleList())
    names = [f"{path}.input", *(f"{path}.layers.{n}.output" for n, _ in layers.named_children())]
    with record(model, only=tuple(names)) as seen:
        model(*explanation.inputs)
    if not seen.keys() >= {*names} or len({seen[name].shape for name in names}) > 1:
        return iter(())

    def output_from(stream: Tensor) -> Tensor:
        with intervene(model, {names[-1]: lambda _: stream}):
            return model(*explanation.inputs)

    return (output_from(seen[name]) for name in names)


def logit_lens(model: nn.Module, explanation: Explanation) -> list[list[tuple[str, float, float]]]:
    """Return a table with a row for each depth and a cell for each step.

    A cell has the likeliest choice, its probability, and the probability of the final choice.
    """
    table = []
    for output in outputs_by_layer(model, explanation):
        probabilities = _step_logits(output, explanation).softmax(-1)
        top, numbers = probabilities.max(-1)
        names = map(explanation.name_of, numbers.tolist())
        final = _pick_chosen(probabilities, explanation)
        table.append(list(zip(names, top.tolist(), final.tolist(), strict=True)))
    return table


def _step_logits(output: Tensor, explanation: Explanation) -> Tensor:
    """Return (steps, choices). A model may give logits for its last positions only, or for one."""
    if output.dim() == 2:
        return output / explanation.temperature
    length = len(list(explanation.labels.values())[-1])
    return output[0, [step.position - length for step in explanation.steps]]


def _pick_chosen(values: Tensor, explanation: Explanation) -> Tensor:
    return values[torch.arange(len(values)), [step.number for step in explanation.steps]]
