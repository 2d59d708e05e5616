"""The heads of a model by name, and the model without some of them."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from torch import Tensor, nn

from toushi.errors import InputError
from toushi.hooks import intervene
from toushi.nn import MultiHeadAttention


class Head(NamedTuple):
    name: str  # kind.layer.head, counted from 1 as on the page: cross.2.3
    attention: str  # its module's path
    number: int  # from 0


def heads_of(model: nn.Module) -> list[Head]:
    found = []
    for path, part in model.named_modules():
        if isinstance(part, MultiHeadAttention) and ".layers." in path:
            stack, _, layer, attention = path.rsplit(".", 3)
            name = f"{kind_of(stack, attention)}.{int(layer) + 1}"
            found += [Head(f"{name}.{n + 1}", path, n) for n in range(part.n_heads)]
    return found


def find_heads(model: nn.Module, names: Iterable[str]) -> list[Head]:
    """`cross.2` names a whole layer's heads, and `cross` those of every layer."""
    heads, found = heads_of(model), []
    for name in names:
        if not (some := [head for head in heads if f"{head.name}.".startswith(f"{name}.")]):
            last = {head.name.partition(".")[0]: head.name for head in heads}
            spans = ", ".join(f"{kind}.1.1 to {end}" for kind, end in last.items())
            raise InputError(f"The model has no head '{name}'. KIND.LAYER.HEAD runs from {spans}.")
        found += some
    return [*dict.fromkeys(found)]


def kind_of(stack: str, attention: str) -> str:
    return "cross" if attention == "cross_attention" else stack


def without_heads(model: nn.Module, heads: Iterable[Head]) -> AbstractContextManager[None]:
    """Such a head still attends, but hands over zeros."""
    numbers = defaultdict(list)
    for head in heads:
        numbers[f"{head.attention}.heads"].append(head.number)
    return intervene(model, {name: partial(_zeroed, some) for name, some in numbers.items()})


def _zeroed(numbers: list[int], heads: Tensor) -> Tensor:
    heads[:, numbers] = 0
    return heads
