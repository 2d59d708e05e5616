"""Rules over what a run has written down: its log, its scores and its notes on the data."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from toushi.data.batching import LineRange, describe_ranges
from toushi.doctor.findings import Diagnosis
from toushi.messages import Message, named
from toushi.runs.format import Config, Summary
from toushi.training.job import choose_safer_rate, has_diverged

Log = Sequence[Mapping[str, Any]]

EXPLODED = 100  # times the gradient norm of the first steps
SHARED_INPUTS = 0.1  # the share of the validation inputs at which an overlap is a fault


def check_alignment(diagnosis: Diagnosis, config: Config, summary: Summary) -> None:
    if summary.left_out:
        _report_left_out_pairs(diagnosis, summary.left_out)
    if summary.shift:
        _report_learned_shift(diagnosis, config, summary.shift)


def _report_left_out_pairs(diagnosis: Diagnosis, ranges: Sequence[LineRange]) -> None:
    evidence = Message(
        "doctor-shifted-pairs-left-out",
        "From about line {line}, sources fit a neighbour's target better than their own. "
        "Training left out {pairs:,} such pairs, on lines {lines}.",
        line=ranges[0].first,
        pairs=sum(lines.pairs for lines in ranges),
        lines=describe_ranges(ranges),
    )
    fix = Message(
        "fix-shifted-pairs-left-out",
        "To train on these pairs too, look there for a lost or an extra line, and fix it.",
    )
    diagnosis.add("shifted-pairs", evidence, fix)


def _report_learned_shift(diagnosis: Diagnosis, config: Config, shift: Mapping[str, int]) -> None:
    if shift["offset"] > 0:
        target = Message(
            "doctor-target-below", "the target {lines} below it", lines=shift["offset"]
        )
    else:
        target = Message(
            "doctor-target-above", "the target {lines} above it", lines=-shift["offset"]
        )
    evidence = Message(
        "doctor-shifted-pairs",
        "From about line {line} of {files}, for {pairs:,} pairs or more, each source fits "
        "{target} better than its own.",
        line=shift["line"],
        files=", ".join(config.data),
        pairs=shift["pairs"],
        target=target,
    )
    fix = Message(
        "fix-shifted-pairs",
        "Compare the two sides around line {line}: one has lost or gained a line.",
        line=shift["line"],
    )
    diagnosis.add("shifted-pairs", evidence, fix)


def check_overlap(diagnosis: Diagnosis, summary: Summary) -> None:
    overlap = summary.overlap
    if not overlap or not overlap["shared"]:
        return
    evidence = Message(
        "doctor-train-valid-overlap",
        "{shared:,} of {total:,} different validation inputs are in the training data too, so "
        "the validation scores flatter the model.",
        shared=overlap["shared"],
        total=overlap["of"],
    )
    fix = Message(
        "fix-train-valid-overlap",
        "Remove them from one side, or give more data and no --valid: toushi holds some out.",
    )
    serious = overlap["shared"] >= SHARED_INPUTS * overlap["of"]
    diagnosis.add("train-valid-overlap", evidence, fix, serious=serious)


def check_explosion(diagnosis: Diagnosis, config: Config, log: Log) -> None:
    losses = [_null_to_infinity(row["loss"]) for row in log]
    # A norm that is not finite marks a step that float16 skipped. Had it done harm, the next loss
    # would show that.
    norms = [row["grad_norm"] or 0 for row in log]
    first_norm = next(filter(None, norms), 0)
    for row, loss, norm in zip(log, losses, norms, strict=True):
        is_non_finite = "valid_loss" in row and row["valid_loss"] is None
        if is_non_finite or has_diverged(loss, losses[0]) or norm > EXPLODED * max(first_norm, 1):
            evidence = Message(
                "doctor-exploding-gradients",
                "By step {step:,}, the gradient norm went from {first_norm:.3g} to {norm:.3g}, "
                "and the loss from {first_loss:.3g} to {loss:.3g}.",
                step=row["step"],
                first_norm=first_norm,
                norm=norm or math.inf,
                first_loss=losses[0],
                loss=math.inf if is_non_finite else loss,
            )
            other_flags = [] if config.recipe.clip else ["--clip 1"]
            diagnosis.add("exploding-gradients", evidence, suggest_lower_rate(config, other_flags))
            return


def suggest_lower_rate(config: Config, other_flags: Sequence[str]) -> Message:
    rate = choose_safer_rate(config.recipe.lr)
    flags = " ".join([f"--lr {rate:.2g}", *other_flags])
    return Message("fix-lower-rate", "Train again with {flags}.", flags=flags)


def check_overfitting(diagnosis: Diagnosis, log: Log) -> None:
    rows = [row for row in log if row.get("valid_loss") is not None and row["loss"]]
    if not rows:
        return
    best = min(rows, key=lambda row: row["valid_loss"])
    last = rows[-1]
    rise = last["valid_loss"] - best["valid_loss"]
    if rise > max(0.1 * best["valid_loss"], 0.05) and last["loss"] < best["loss"]:
        evidence = Message(
            "doctor-overfitting",
            "The validation loss rose from {best_valid:.3g} at step {best_step:,} to "
            "{last_valid:.3g} at step {last_step:,}, while the training loss fell from "
            "{best_loss:.3g} to {last_loss:.3g}. The run keeps its best weights.",
            best_valid=best["valid_loss"],
            best_step=best["step"],
            last_valid=last["valid_loss"],
            last_step=last["step"],
            best_loss=best["loss"],
            last_loss=last["loss"],
        )
        fix = Message(
            "fix-overfitting",
            "Add data, or train again with more --dropout or with --steps {steps}.",
            steps=2 * best["step"],
        )
        diagnosis.add("overfitting", evidence, fix)


def check_baselines(diagnosis: Diagnosis, summary: Summary, lower_is_better: bool) -> None:
    """The first baseline is the naive one. Losing to a later, stronger one is only a note."""
    if not summary.metrics:
        return
    metric, ours = next(iter(summary.metrics.items()))
    for number, (name, scores) in enumerate(summary.baselines.items()):
        theirs = scores[metric]
        behind = ours - theirs if lower_is_better else theirs - ours
        if behind > 0:
            evidence = Message(
                "doctor-loses-to-baseline",
                "On validation data, {metric} is {ours:.4g} for the model and {theirs:.4g} for "
                "the baseline {name}.",
                metric=named(metric),
                ours=ours,
                theirs=theirs,
                name=named(name),
            )
            fix = Message(
                "fix-loses-to-baseline",
                "Train for longer (toushi resume RUN --steps N) or on more data. With little "
                "data, the baseline may be the better tool.",
            )
            serious = number == 0 and behind > max(0.05 * theirs, 0.01)
            diagnosis.add("loses-to-baseline", evidence, fix, serious=serious)


def check_warmup(diagnosis: Diagnosis, config: Config, log: Log) -> None:
    """Call this last: a missing warm-up is a fault only where something has gone wrong."""
    if not log or config.recipe.warmup_steps > 1 or config.settings.warmup_steps is None:
        return
    symptoms = ["exploding-gradients", "not-learning", "input-ignored", "saturated-attention"]
    if config.architecture.norm == "post":
        symptoms.append("loses-to-baseline")
    evidence = Message(
        "doctor-no-warmup",
        "Step 1 of this {norm}-norm model already ran at the learning rate {rate:.3g}, and the "
        "loss went from {first:.3g} to {last:.3g}.",
        norm=config.architecture.norm,
        rate=log[0]["lr"],
        first=_null_to_infinity(log[0]["loss"]),
        last=_null_to_infinity(log[-1]["loss"]),
    )
    fix = Message(
        "fix-no-warmup",
        "Train again without --warmup-steps, or with --warmup-steps {steps}.",
        steps=max(log[-1]["step"] // 10, 100),
    )
    diagnosis.add("no-warmup", evidence, fix, serious=diagnosis.has(*symptoms))


def _null_to_infinity(value: float | None) -> float:
    """The log writes NaN and infinity as null."""
    return math.inf if value is None else value
