"""Repeatable samples and hold-outs of data that may be too large to keep in memory."""

import random
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from typing import Any, Generic, TypeVar

from toushi.messages import counted, say

Item = TypeVar("Item")

MAX_VALIDATION_EXAMPLES = 2000
_MIN_TO_SPLIT = 20


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def sample(items: Iterable[Item], size: int) -> list[Item]:
    """Up to `size` items, each as likely as any other, in their order, from one pass."""
    generator = random.Random(0)
    kept: list[tuple[int, Item]] = []
    for index, item in enumerate(items):
        if index < size:
            kept.append((index, item))
        elif (slot := int(generator.random() * (index + 1))) < size:
            kept[slot] = index, item
    return [item for _, item in sorted(kept, key=lambda entry: entry[0])]


@dataclass(frozen=True)
class Stream(Generic[Item]):
    """Named items that can be gone through any number of times."""

    name: str
    items: Iterable[Item]
    count: int
    noun: str = "example"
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
        """Training and validation parts."""
        size, key = min(max(round(self.count * self.held_out_share), 2), 1000), self.group
        keys = {key(item) for item in sample(self, size)}
        held = [item for item in self if key(item) in keys]
        if len(held) > 2 * size:  # many items share each key, as questions share a picture
            drawn = sample(dict.fromkeys(map(key, held)), len(keys) * size // len(held) + 1)
            keys = set(drawn)
            held = [item for item in held if key(item) in keys]
        if self.count < _MIN_TO_SPLIT or len(held) > self.count / 3:
            say(
                f"Too few different {self.noun}s to hold any out, so validation uses the training "
                "data and its scores flatter the model. --valid gives honest ones."
            )
            return self, self
        say(f"Held out {counted(len(held), self.noun)} for validation; --valid names your own.")
        rest = replace(self, items=self, count=self.count - len(held))
        return (
            replace(rest, keep=lambda item: key(item) not in keys),
            replace(self, name=f"{self.name} (held out)", items=held, count=len(held), keep=None),
        )


def as_stream(rows: Any) -> Stream[Any]:
    return rows if isinstance(rows, Stream) else Stream("The data", rows, len(rows))
