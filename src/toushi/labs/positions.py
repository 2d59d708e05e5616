"""What positions are for: a task that needs word order, with each kind of positions."""

from typing import Any

from torch import Tensor

from toushi.inspection.words import Words
from toushi.labs.results import Numbers, Results, final_mean, plot_curves
from toushi.labs.toy_task import PreviousToken, fit
from toushi.nn import Variant

KINDS: tuple[Any, ...] = ("none", "sinusoidal", "learned", "rotary")


def run(words: Words, seed: int) -> Results:
    curves = {}
    for kind in KINDS:
        model = PreviousToken(2, Variant(norm="pre", positions=kind), seed)
        curves[kind] = _train_for_accuracies(model)
    numbers = {kind: final_mean(curve) for kind, curve in curves.items()}
    return numbers, [plot_curves("accuracy", curves, words)]


def shows_effect(numbers: Numbers) -> bool:
    worst_with_positions = min(numbers["sinusoidal"], numbers["learned"], numbers["rotary"])
    return worst_with_positions > 0.7 and numbers["none"] < 0.4


def _train_for_accuracies(model: PreviousToken) -> list[float]:
    accuracies = []

    def loss_of_a_batch() -> Tensor:
        loss, accuracy = model.loss_and_accuracy()
        accuracies.append(accuracy)
        return loss

    fit(model, loss_of_a_batch, steps=300, rate=0.01, warmup=20)
    return accuracies
