"""Repeatable samples and hold-outs of data that may be too large to keep in memory."""

import random
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from typing import Any, Generic, TypeVar

from toushi.messages import Message, counted, say, warn

Item = TypeVar("Item")

MAX_VALIDATION_EXAMPLES = 2000
_MIN_TO_SPLIT = 20
_MAX_HELD_OUT = 1000


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def sample(items: Iterable[Item], size: int) -> list[Item]:
    """Return up to `size` items in their order, each as likely as any other (a reservoir)."""
    generator = random.Random(0)
    kept: list[tuple[int, Item]] = []
    for index, item in enumerate(items):
        if index < size:
            kept.append((index, item))
            continue
        slot = int(generator.random() * (index + 1))
        if slot < size:
            kept[slot] = index, item
    return [item for _, item in sorted(kept, key=itemgetter(0))]


@dataclass(frozen=True)
class Stream(Generic[Item]):
    """Named items that can be gone through any number of times."""

    name: str
    items: Iterable[Item]
    count: int
    noun: str = "example"  # for `counted`
    group: Callable[[Any], Hashable] = itemgetter(0)  # items of one group are held out together
    held_out_share: float = 0.05
    keep: Callable[[Item], bool] | None = None

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items) if self.keep is None else filter(self.keep, self.items)

    def __len__(self) -> int:
        return self.count

    def sample(self, size: int) -> "Stream[Item]":
        items = sample(self, size)
        return replace(self, items=items, count=len(items), keep=None)

    def hold_out(self) -> tuple["Stream[Item]", "Stream[Item]"]:
        """Return a training part and a validation part, which share no group."""
        size = min(max(round(self.count * self.held_out_share), 2), _MAX_HELD_OUT)
        groups = {self.group(item) for item in sample(self, size)}
        held = [item for item in self if self.group(item) in groups]
        if len(held) > 2 * size:  # many items share each group, as questions share a picture
            fewer = len(groups) * size // len(held) + 1
            groups = set(sample(dict.fromkeys(map(self.group, held)), fewer))
            held = [item for item in held if self.group(item) in groups]
        if self.count < _MIN_TO_SPLIT or len(held) > self.count / 3:
            warn(
                "too-few-to-hold-out",
                "Too few different examples to hold any out, so validation uses the training "
                "data and its scores flatter the model. --valid gives honest ones.",
            )
            return self, self
        say(
            "held-out-examples",
            "Held out {examples} for validation; --valid names your own.",
            examples=counted(len(held), self.noun),
        )
        train = replace(
            self,
            items=self,
            count=self.count - len(held),
            keep=lambda item: self.group(item) not in groups,
        )
        name = Message("held-out-part", "{name} (held out)", name=self.name)
        return train, replace(self, name=name, items=held, count=len(held), keep=None)


def as_stream(rows: Any) -> Stream[Any]:
    if isinstance(rows, Stream):
        return rows
    return Stream(Message("unnamed-data", "The data"), rows, len(rows))
