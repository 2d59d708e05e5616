"""Repeatable samples and hold-outs of data that may be too large to keep in memory."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from toushi.console import counted, say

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
    keep: Callable[[Item], bool] | None = None

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items) if self.keep is None else filter(self.keep, self.items)

    def sample(self, size: int) -> "Stream[Item]":
        items = sample(self, size)
        return Stream(self.name, items, len(items))

    def hold_out(
        self, key: Callable[[Item], object], noun: str, share: float = 0.05
    ) -> tuple["Stream[Item]", "Stream[Item]"]:
        """Training and validation parts. Items with the same `key` stay on the same side."""
        size = min(max(round(self.count * share), 2), 1000)
        keys = {key(item) for item in sample(self, size)}
        held = [item for item in self if key(item) in keys]
        if len(held) > 2 * size:  # many items share each key, as questions share a picture
            drawn = sample(dict.fromkeys(map(key, held)), len(keys) * size // len(held) + 1)
            keys = set(drawn)
            held = [item for item in held if key(item) in keys]
        if self.count < _MIN_TO_SPLIT or len(held) > self.count / 3:
            say(
                f"Too few different {noun}s to hold any out, so validation uses the training "
                "data and its scores flatter the model. --valid gives honest ones."
            )
            return self, self
        say(f"Held out {counted(len(held), noun)} for validation; --valid names your own.")
        rest = Stream(self.name, self, self.count - len(held), lambda item: key(item) not in keys)
        return rest, Stream(f"{self.name} (held out)", held, len(held))
