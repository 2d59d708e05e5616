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
    """Return the heads with these names. `cross.2` names a whole layer, and `cross` all layers."""
    heads = heads_of(model)
    found = []
    for name in names:
        matching = [head for head in heads if f"{head.name}.".startswith(f"{name}.")]
        if not matching:
            last = {head.name.partition(".")[0]: head.name for head in heads}
            raise InputError(
                "unknown-head",
                "The model has no head '{name}'. KIND.LAYER.HEAD runs from {ranges}.",
                name=name,
                ranges=", ".join(f"{kind}.1.1 to {end}" for kind, end in last.items()),
            )
        found += matching
    return list(dict.fromkeys(found))


def kind_of(stack: str, attention: str) -> str:
    return "cross" if attention == "cross_attention" else stack


def without_heads(model: nn.Module, heads: Iterable[Head]) -> AbstractContextManager[None]:
    """Take the heads out for a while. They still attend, but their outputs are zeros."""
    numbers = defaultdict(list)
    for head in heads:
        numbers[f"{head.attention}.heads"].append(head.number)
    return intervene(model, {name: partial(_zero_heads, some) for name, some in numbers.items()})


def _zero_heads(numbers: list[int], heads: Tensor) -> Tensor:
    heads[:, numbers] = 0
    return heads
