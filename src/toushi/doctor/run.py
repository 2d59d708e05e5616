"""Examine a run: its records, and its weights at work on a few validation examples."""

import re
from typing import Any

import torch
from torch import nn

from toushi.console import shorten
from toushi.data.batching import Batch
from toushi.devices import forked_rng
from toushi.doctor import records
from toushi.doctor.findings import Diagnosis
from toushi.hooks import record
from toushi.messages import Message
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config, Modify, Summary
from toushi.runs.layout import CHECKPOINTS
from toushi.tasks.abilities import Generative
from toushi.tasks.base import Task
from toushi.training.initialisation import new_model

MIN_STEPS = 20  # before these, not having learned says nothing
SATURATED_WEIGHT = 0.999
SATURATED_SHARE = 0.7
_LOOP = re.compile(r"(.{1,40}?)\1{4,}|(.{6,40}?)\2{2,}", re.DOTALL)


def examine_run(folder: RunFolder, *, quick: bool = False) -> Diagnosis:
    """`quick` leaves out the one check in which the model generates text."""
    with forked_rng():
        config, task, model = folder.open()
        log = folder.read_log()
        summary = folder.read_summary() or Summary()
        diagnosis = Diagnosis()
        records.check_alignment(diagnosis, config, summary)
        records.check_overlap(diagnosis, summary)
        records.check_explosion(diagnosis, config, log)
        records.check_overfitting(diagnosis, log)
        records.check_baselines(diagnosis, summary, task.lower_is_better)
        batch = folder.read_probe_batch()
        if batch is None:
            _note_no_examples(diagnosis)
        elif any(row.get("valid_loss") is not None for row in log):  # else they are untrained
            with torch.no_grad():
                _check_weights(diagnosis, config, task, model, batch, log, folder.modify)
                if not quick and isinstance(task, Generative):
                    _check_loops(diagnosis, task.generations(model, batch))
        records.check_warmup(diagnosis, config, log)
    return diagnosis


def _note_no_examples(diagnosis: Diagnosis) -> None:
    evidence = Message(
        "doctor-not-probed",
        "The run has no examples in {folder}/, so its weights were not tried.",
        folder=CHECKPOINTS,
    )
    fix = Message("fix-not-probed", "Examine the original run.")
    diagnosis.add("not-probed", evidence, fix, serious=False)


def _check_weights(
    diagnosis: Diagnosis,
    config: Config,
    task: Task[Any],
    model: nn.Module,
    batch: Batch,
    log: records.Log,
    modify: Modify | None,
) -> None:
    with record(model, only=(".weights",)) as seen:
        loss = _mean_loss(task, model, batch)
    _check_saturation(diagnosis, seen, config)

    steps = log[-1]["step"]
    first_loss, last_loss = log[0]["loss"], log[-1]["loss"]
    if steps < MIN_STEPS or first_loss is None or last_loss is None:
        return
    if last_loss > 0.7 * first_loss and not (config.init or task.traits.starts_fitted):
        untrained_loss = _mean_loss(task, new_model(task, config, modify).eval(), batch)
        _check_learning(diagnosis, loss, untrained_loss, steps, config.recipe.lr)
    if task.traits.reads_a_source:
        _check_input_is_used(diagnosis, task, model, batch, loss)


def _mean_loss(task: Task[Any], model: nn.Module, batch: Batch) -> float:
    loss = task.loss(model, batch, 0.0)
    return loss.total.item() / max(loss.terms, 1)


def _check_learning(
    diagnosis: Diagnosis, loss: float, untrained_loss: float, steps: int, rate: float
) -> None:
    if loss > 0.95 * untrained_loss:
        evidence = Message(
            "doctor-not-learning",
            "After {steps:,} steps at a learning rate of {rate:.3g}, the loss on validation "
            "examples is {loss:.3g}. Untrained, it was {untrained:.3g}.",
            steps=steps,
            rate=rate,
            loss=loss,
            untrained=untrained_loss,
        )
        diagnosis.add("not-learning", evidence, _suggest_another_rate(rate))


def _suggest_another_rate(rate: float) -> Message:
    if rate < 1e-3:
        return Message(
            "fix-rate-too-low",
            "Train again without --lr, or with a higher one. If that does not help, check that "
            "the answers in the data belong to their inputs.",
        )
    return Message(
        "fix-rate-too-high",
        "Train again without --lr, or with a lower one. If that does not help, check that the "
        "answers in the data belong to their inputs.",
    )


def _check_input_is_used(
    diagnosis: Diagnosis, task: Task[Any], model: nn.Module, batch: Batch, loss: float
) -> None:
    wrong_inputs = batch[0].roll(1, dims=0)
    changed_rows = (wrong_inputs != batch[0]).flatten(1).any(1).sum()
    shuffled_loss = _mean_loss(task, model, (wrong_inputs, *batch[1:]))
    if changed_rows >= 4 and abs(shuffled_loss - loss) < 0.01 * loss:
        evidence = Message(
            "doctor-run-ignores-input",
            "The loss is {loss:.4g} with the right inputs, and {shuffled:.4g} with other "
            "examples' inputs in their place.",
            loss=loss,
            shuffled=shuffled_loss,
        )
        fix = Message(
            "fix-run-ignores-input",
            "Train for longer, with the default --lr and warm-up. Check that inputs and answers "
            "belong together, and that --columns picks the right ones.",
        )
        diagnosis.add("input-ignored", evidence, fix)


def _check_saturation(diagnosis: Diagnosis, seen: dict[str, torch.Tensor], config: Config) -> None:
    shares = {}
    for name, weights in seen.items():
        # A query with few keys to choose from is bound to be sure of itself, so skip those.
        if weights.dim() == 4 and weights.size(-1) >= 4:
            largest = weights[:, :, weights.size(2) // 4 :].amax(-1)
            shares[name] = (largest > SATURATED_WEIGHT).float().mean().item()
    if not shares:
        return
    worst = max(shares, key=shares.__getitem__)
    if shares[worst] > SATURATED_SHARE:
        evidence = Message(
            "doctor-saturated-attention",
            "In {attention}, {share:.0%} of the queries, over all heads, put more than "
            "{weight:.1%} of their weight on one key. Little gradient passes there.",
            attention=worst.removesuffix(".weights"),
            share=shares[worst],
            weight=SATURATED_WEIGHT,
        )
        fix = records.suggest_lower_rate(config, ["--weight-decay 0.1"])
        diagnosis.add("saturated-attention", evidence, fix)


def _check_loops(diagnosis: Diagnosis, generations: list[tuple[str, str]]) -> None:
    loops = [
        output
        for output, target in generations
        if _repeated_share(output) > _repeated_share(target) + 0.5
    ]
    if len(loops) >= max(0.25 * len(generations), 1):
        evidence = Message(
            "doctor-looping-output",
            "{count} of {total} outputs mostly repeat themselves, as in: {example!r}",
            count=len(loops),
            total=len(generations),
            example=shorten(loops[0]),
        )
        fix = Message(
            "fix-looping-output",
            "Train for longer (toushi resume RUN --steps N) or on more data. Loops are the mark of "
            "a model that has learned little more than which tokens are common.",
        )
        diagnosis.add("looping-output", evidence, fix)


def _repeated_share(text: str) -> float:
    return sum(len(found[0]) for found in _LOOP.finditer(text + " ")) / max(len(text), 12)
