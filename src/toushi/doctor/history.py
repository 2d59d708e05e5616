"""Rules over what a run has written down: its log, its scores and its notes on the data."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from toushi.doctor.findings import Diagnosis
from toushi.runs.format import Config, Summary
from toushi.training.job import has_diverged

Log = Sequence[Mapping[str, Any]]

EXPLODED = 100  # times the gradient norm of the first steps
SHARED_INPUTS = 0.1


def check_data(diagnosis: Diagnosis, config: Config, summary: Summary) -> None:
    if shift := summary.shift:
        distance, side = abs(shift["offset"]), "below" if shift["offset"] > 0 else "above"
        diagnosis.add(
            "shifted-pairs",
            f"From about line {shift['line']} of {', '.join(config.data)}, for {shift['pairs']:,} "
            f"pairs or more, each source fits the target {distance} {side} it better than its own.",
            f"Compare the two sides around line {shift['line']}: one has lost or gained a line.",
        )
    if (overlap := summary.overlap) and overlap["shared"]:
        diagnosis.add(
            "train-valid-overlap",
            f"{overlap['shared']:,} of {overlap['of']:,} different validation inputs are in the "
            "training data too, so the validation scores flatter the model.",
            "Remove them from one side, or give more data and no --valid: toushi holds some out.",
            serious=overlap["shared"] >= SHARED_INPUTS * overlap["of"],
        )


def check_explosion(diagnosis: Diagnosis, config: Config, log: Log) -> None:
    # A norm that is not finite marks a step that float16 skipped. Had it done harm, the next loss
    # would show that.
    losses, norms = [_number(row["loss"]) for row in log], [row["grad_norm"] or 0 for row in log]
    first_norm = next(filter(None, norms), 0)
    for row, loss, norm in zip(log, losses, norms, strict=True):
        lost = "valid_loss" in row and row["valid_loss"] is None
        if lost or has_diverged(loss, losses[0]) or norm > EXPLODED * max(first_norm, 1):
            rate = min(config.recipe.lr / 5, 0.003)
            diagnosis.add(
                "exploding-gradients",
                f"By step {row['step']:,}, the gradient norm went from {first_norm:.3g} to "
                f"{norm or math.inf:.3g}, and the loss from {losses[0]:.3g} to "
                f"{math.inf if lost else loss:.3g}.",
                f"Train again with --lr {rate:.2g}{'' if config.recipe.clip else ' --clip 1'}.",
            )
            return


def check_overfitting(diagnosis: Diagnosis, log: Log) -> None:
    if not (rows := [row for row in log if row.get("valid_loss") is not None and row["loss"]]):
        return
    best, last = min(rows, key=lambda row: row["valid_loss"]), rows[-1]
    rise = last["valid_loss"] - best["valid_loss"]
    if rise > max(0.1 * best["valid_loss"], 0.05) and last["loss"] < best["loss"]:
        diagnosis.add(
            "overfitting",
            f"The validation loss rose from {best['valid_loss']:.3g} at step {best['step']:,} to "
            f"{last['valid_loss']:.3g} at step {last['step']:,}, while the training loss fell from "
            f"{best['loss']:.3g} to {last['loss']:.3g}. The run keeps its best weights.",
            f"Add data, or train again with more --dropout or with --steps {2 * best['step']}.",
        )


def check_baselines(diagnosis: Diagnosis, summary: Summary, lower_is_better: bool) -> None:
    """The first baseline is the naive one. Losing to a later, stronger one is only a note."""
    for metric, ours in list(summary.metrics.items())[:1]:
        for number, (name, scores) in enumerate(summary.baselines.items()):
            behind = (ours - scores[metric]) * (1 if lower_is_better else -1)
            if behind > 0:
                diagnosis.add(
                    "loses-to-baseline",
                    f"On validation data, {metric} is {ours:.4g} for the model and "
                    f"{scores[metric]:.4g} for the baseline {name}.",
                    "Train for longer (toushi resume RUN --steps N) or on more data. With little "
                    "data, the baseline may be the better tool.",
                    serious=number == 0 and behind > max(0.05 * scores[metric], 0.01),
                )


def check_warmup(diagnosis: Diagnosis, config: Config, log: Log) -> None:
    """Call this last: a missing warm-up is a fault only where something has gone wrong."""
    recipe = config.recipe
    if log and recipe.warmup_steps <= 1 and config.settings.warmup_steps is not None:
        symptoms = ["exploding-gradients", "not-learning", "input-ignored", "saturated-attention"]
        if config.architecture.norm == "post":
            symptoms.append("loses-to-baseline")
        diagnosis.add(
            "no-warmup",
            f"Step 1 of this {config.architecture.norm}-norm model already ran at the rate "
            f"{log[0]['lr']:.3g}, and the loss went from {_number(log[0]['loss']):.3g} to "
            f"{_number(log[-1]['loss']):.3g}.",
            f"Train again without --warmup-steps, or with --warmup-steps "
            f"{max(log[-1]['step'] // 10, 100)}.",
            serious=diagnosis.has(*symptoms),
        )


def _number(value: float | None) -> float:
    """The log writes NaN and infinity as null."""
    return math.inf if value is None else value
