"""What a comparison shows, and what it cannot show."""

from typing import Any

from toushi.comparison.significance import MIN_EXAMPLES
from toushi.messages import Message


def state_verdict(result: dict[str, Any]) -> Message:
    """`result` is that of `compare_outcomes`, with the better side's name as `better`."""
    sizes = [len(scores) for scores in result["seed_scores"]]
    if max(sizes) == 1:
        return Message(
            "verdict-without-seeds",
            "{finding} Each side is one run, so a seed may explain any difference. To allow for "
            "that, train both with --seeds 3.",
            finding=_state_finding_on_examples(result),
        )
    if min(sizes) == 1:
        return Message(
            "verdict-with-one-single-run",
            "{finding} One side is a single run, and is assumed to vary as the other side does.",
            finding=_state_finding_on_seeds(result),
        )
    return _state_finding_on_seeds(result)


def _state_finding_on_examples(result: dict[str, Any]) -> Message:
    if result["count"] < MIN_EXAMPLES:
        return _too_few_examples()
    if result["significant"]:
        return Message(
            "run-is-better",
            "{better} is better on this data (paired bootstrap, p = {p:.2g}).",
            better=result["better"],
            p=result["p_value"],
        )
    return Message(
        "runs-within-chance",
        "That may be chance (paired bootstrap, p = {p:.2g}).",
        p=result["p_value"],
    )


def _state_finding_on_seeds(result: dict[str, Any]) -> Message:
    if result["count"] < MIN_EXAMPLES:
        return _too_few_examples()
    if result["significant"]:
        return Message(
            "side-is-better",
            "{better} is better, by more than the seeds and the choice of examples explain "
            "(t-test, p = {p:.2g}).",
            better=result["better"],
            p=result["p_value"],
        )
    return Message(
        "sides-within-chance",
        "That may be chance: the seeds and the choice of examples can explain it (t-test, "
        "p = {p:.2g}). A small difference needs more seeds or more test data.",
        p=result["p_value"],
    )


def _too_few_examples() -> Message:
    return Message(
        "too-few-to-compare",
        "That may be chance: a test needs {count} examples or more.",
        count=MIN_EXAMPLES,
    )
