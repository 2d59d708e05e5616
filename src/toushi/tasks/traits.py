"""The ways in which a kind of task differs from a plain classifier of text."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Traits:
    """How a task differs from a plain classifier of text. `Task.traits` holds one."""

    reads_a_source: bool = True  # a batch's first tensor is the input, and holds no answer
    starts_from: Sequence[str] = ()  # other tasks whose runs --init takes
    starts_fitted: bool = False  # `fit` alone makes a useful model, so the loss need not fall
    shows_starting_model: bool = False  # the model of --init is scored as a baseline
    keeps_baseline_notes: bool = False  # the run stores them, so they must hold no text
    scored_in_training: int = 300  # how many validation examples are scored when training ends
    scoring_cost: float = 1  # the time that takes, in passes of the model over the validation data
    upload: str | None = None  # the kinds of file, if an input is a path: ".csv,.gz", "image/*"
    output_format: str = "text"  # the format of `Prediction.text`: "text" or "CSV"
