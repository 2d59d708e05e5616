"""Examine a run: its records, and its weights at work on a few validation examples."""

import re
from typing import Any

import torch
from torch import nn

from toushi.console import shorten
from toushi.data.batching import Batch
from toushi.doctor import history
from toushi.doctor.findings import Diagnosis
from toushi.hooks import record
from toushi.runs.folder import CHECKPOINTS, RunFolder
from toushi.runs.format import Config, Summary
from toushi.tasks.abilities import Generative
from toushi.tasks.base import Task
from toushi.training.hardware import forked_rng
from toushi.training.planning import new_model

MIN_STEPS = 20  # before these, not having learned says nothing
SATURATED_WEIGHT = 0.999
SATURATED_SHARE = 0.7
_LOOP = re.compile(r"(.{1,40}?)\1{4,}|(.{6,40}?)\2{2,}", re.DOTALL)


def examine_run(folder: RunFolder, *, quick: bool = False) -> Diagnosis:
    """`quick` leaves out the one check that has the model write."""
    with forked_rng():
        config, task, model = folder.open()
        log, summary, diagnosis = folder.log(), folder.summary() or Summary(), Diagnosis()
        history.check_data(diagnosis, config, summary)
        history.check_explosion(diagnosis, config, log)
        history.check_overfitting(diagnosis, log)
        history.check_baselines(diagnosis, summary, task.lower_is_better)
        if (batch := folder.probe_batch()) is None:
            evidence = f"The run has no examples in {CHECKPOINTS}/, so its weights were not tried."
            diagnosis.add("not-probed", evidence, "Examine the original run.", serious=False)
        elif any(row.get("valid_loss") is not None for row in log):  # else they are untrained
            with torch.no_grad():
                _probe(diagnosis, config, task, model, batch, log)
                if not quick and isinstance(task, Generative):
                    _check_loops(diagnosis, task.generations(model, batch))
        history.check_warmup(diagnosis, config, log)
    return diagnosis


def _probe(
    diagnosis: Diagnosis,
    config: Config,
    task: Task[Any],
    model: nn.Module,
    batch: Batch,
    log: history.Log,
) -> None:
    def mean_loss(model: nn.Module, batch: Batch) -> float:
        loss = task.loss(model, batch, 0.0)
        return loss.total.item() / max(loss.terms, 1)

    with record(model, only=(".weights",)) as seen:
        loss = mean_loss(model, batch)
    _check_saturation(diagnosis, seen, config)

    steps, first, last = log[-1]["step"], log[0]["loss"], log[-1]["loss"]
    if steps < MIN_STEPS or first is None or last is None:
        return
    if last > 0.7 * first and not (config.init or task.traits.starts_fitted):
        untrained = mean_loss(new_model(task, config).eval(), batch)
        if loss > 0.95 * untrained:
            change = "higher" if config.recipe.lr < 1e-3 else "lower"
            diagnosis.add(
                "not-learning",
                f"After {steps:,} steps at a rate of {config.recipe.lr:.3g}, the loss on "
                f"validation examples is {loss:.3g}. Untrained, it was {untrained:.3g}.",
                f"Train again without --lr, or with a {change} one. If that does not help, check "
                "that the answers in the data belong to their inputs.",
            )
    if task.traits.reads_a_source:
        strangers = batch[0].roll(1, dims=0)
        differing = (strangers != batch[0]).flatten(1).any(1).sum()
        shuffled = mean_loss(model, (strangers, *batch[1:]))
        if differing >= 4 and abs(shuffled - loss) < 0.01 * loss:
            diagnosis.add(
                "input-ignored",
                f"The loss is {loss:.4g} with the right inputs, and {shuffled:.4g} with other "
                "examples' inputs in their place.",
                "Train for longer, with the default --lr and warm-up. Check that inputs and "
                "answers belong together, and that --columns picks the right ones.",
            )


def _check_saturation(diagnosis: Diagnosis, seen: dict[str, torch.Tensor], config: Config) -> None:
    # A query with few keys to choose from is bound to be sure of itself.
    shares = {
        name: (weights[:, :, weights.size(2) // 4 :].amax(-1) > SATURATED_WEIGHT).float().mean()
        for name, weights in seen.items()
        if weights.size(-1) >= 4
    }
    if shares and (share := max(shares.values())) > SATURATED_SHARE:
        name = max(shares, key=lambda name: float(shares[name])).removesuffix(".weights")
        diagnosis.add(
            "saturated-attention",
            f"In {name}, {share:.0%} of the queries, over all heads, put more than "
            f"{SATURATED_WEIGHT:.1%} of their weight on one key. Little gradient passes there.",
            f"Train again with --lr {min(config.recipe.lr / 5, 0.003):.2g} --weight-decay 0.1.",
        )


def _check_loops(diagnosis: Diagnosis, generations: list[tuple[str, str]]) -> None:
    def looped(text: str) -> float:
        return sum(len(found[0]) for found in _LOOP.finditer(text + " ")) / max(len(text), 12)

    loops = [ours for ours, target in generations if looped(ours) > looped(target) + 0.5]
    if len(loops) >= max(0.25 * len(generations), 1):
        diagnosis.add(
            "looping-output",
            f"{len(loops)} of {len(generations)} outputs mostly repeat themselves, as in: "
            f"{shorten(loops[0])!r}",
            "Train for longer (toushi resume RUN --steps N) or on more data. Loops are the mark of "
            "a model that has learned little more than which tokens are common.",
        )
