"""How to train. A task proposes a recipe, and the user may overrule any `settable` part."""

from dataclasses import dataclass
from math import inf
from typing import Annotated, Literal

from toushi.config.options import settable
from toushi.messages import Message, counted


@dataclass(frozen=True)
class Recipe:
    """How a model is trained: its batches, its optimizer and its learning rate."""

    expected_epochs: float  # how far the budget should reach; the warm-up is sized from it
    most_epochs: float  # a budget in minutes ends here, since more would only overfit
    batch_tokens: Annotated[int | None, settable("A batch's rows times its longer side.")] = None
    # If both are set, this one counts.
    batch_size: Annotated[int | None, settable("A batch's examples.")] = None
    accumulate: Annotated[int, settable("Batches per weight update.", range=(1, 2**20))] = 1
    optimizer: Annotated[
        Literal["muon", "adamw", "adam"], settable("The rule that updates the weights.")
    ] = "muon"
    lr: Annotated[float, settable("The peak learning rate.", range=(0, 1e30))] = 0.01
    schedule: Annotated[
        Literal["linear", "inverse-sqrt", "constant"], settable("What the rate does after warm-up.")
    ] = "linear"
    warmup_steps: Annotated[
        int, settable("Steps in which the learning rate climbs to its peak.", range=(0, inf))
    ] = 0
    weight_decay: Annotated[
        float, settable("How hard each step pulls the weights towards 0.", range=(0, 1_000_000))
    ] = 0.1
    label_smoothing: Annotated[
        float,
        settable(
            "The share of probability spread over all the answers.", range=(0, 0.99), general=False
        ),
    ] = 0.1
    clip: Annotated[float, settable("The largest gradient norm; 0 is off.", range=(0, inf))] = 1.0
    average: Annotated[
        float, settable("Average the weights over this share of the steps; 0 is off.", range=(0, 1))
    ] = 0.0
    keep_best: Annotated[
        Literal["loss", "score"], settable("What picks the weights to keep, on validation data.")
    ] = "loss"
    patience: Annotated[
        int, settable("Stop after this many validations with no gain; 0 is off.", range=(0, inf))
    ] = 0
    seed: Annotated[
        int,
        settable(
            "The random seed, for the first weights and the order of the data.",
            range=(0, 2**32 - 1),
        ),
    ] = 1
    round_rows: bool = True  # see `group_by_length`
    momentum: float = 0.95  # Muon's. Adam's first average is half as long.
    embedding_rate: float = 1.0  # beside Muon, Adam's matrices get this multiple of the rate
    head_rate: float = 1.0  # and a new head on trained layers, this one
    consistency: Annotated[
        float,
        settable(
            "Run each batch twice, and pull the two answers together this hard (R-Drop); 0 is off.",
            range=(0, 100),
            general=False,
        ),
    ] = 0.0
    lora: int | None = None  # the rank, from --lora or for lack of memory
    frozen_weights: tuple[str, ...] | None = None  # by name
    new_rows: dict[str, int] | None = None  # of a frozen table, so many last rows still learn
    valid_examples: int | None = None  # no more are used, so that a short budget goes to training

    def describe(self) -> Message:
        """Return the summary of the recipe that training prints."""
        return Message(
            "recipe-summary",
            "{optimizer}, peak rate {lr:.3g} after {warmup}, then {schedule}; {batch}",
            optimizer=self.optimizer,
            lr=self.lr,
            warmup=counted(self.warmup_steps, "warm-up step"),
            schedule=self.schedule,
            batch=self._describe_batch(),
        )

    def _describe_batch(self) -> Message:
        size = f"{self.batch_size or self.batch_tokens:,}"
        if self.accumulate > 1:
            size = f"{self.accumulate} x {size}"
        if self.batch_size:
            batch = Message("examples-a-step", "{size} examples a step", size=size)
        else:
            batch = Message("tokens-a-step", "{size} tokens a step", size=size)
        if self.consistency:
            return Message("batch-run-twice", "{batch}, run twice for consistency", batch=batch)
        return batch
