"""The heads of a model by name, and the model without some of them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from torch import Tensor, nn

from toushi.errors import InputError
from toushi.hooks import intervene
from toushi.messages import Message, listed
from toushi.nn import Observable, Stack

_IN_A_LAYER = re.compile(r"(?P<stack>.+)\.layers\.(?P<layer>\d+)(?P<rest>\..+)?")


class Site(NamedTuple):
    """Where an attention stands. A user may have wrapped it, or the layer, in other modules."""

    stack: str  # its path
    layer: int  # from 0
    attention: str  # "self_attention" or "cross_attention"


class Head(NamedTuple):
    name: str  # kind.layer.head, counted from 1 as on the page: cross.2.3
    attention: str  # its module's path
    number: int  # from 0


def locate_attentions(paths: Iterable[str]) -> dict[Site, str]:
    """Return the paths that lie in a layer, by their sites. Of several in one, the first counts."""
    found: dict[Site, str] = {}
    for path in paths:
        if match := _IN_A_LAYER.fullmatch(path):
            attention = "cross_attention" if "cross" in (match["rest"] or "") else "self_attention"
            found.setdefault(Site(match["stack"], int(match["layer"]), attention), path)
    return found


def locate_stack(model: nn.Module, name: str) -> str:
    """Return the path of a task's stack. A user may have wrapped it, or the whole model."""
    paths = [path for path, part in model.named_modules() if isinstance(part, Stack)]
    moved = [x for x in paths if x.endswith(f".{name}")] + [x for x in paths if x.startswith(name)]
    return name if name in paths or not moved else moved[0]


def heads_of(model: nn.Module) -> list[Head]:
    counts = {
        path: getattr(part, "n_heads", 0)
        for path, part in model.named_modules()
        if isinstance(part, Observable) and "heads" in part.observed
    }
    return [
        Head(f"{kind_of(site.stack, site.attention)}.{site.layer + 1}.{n + 1}", path, n)
        for site, path in locate_attentions(counts).items()
        for n in range(counts[path])
    ]


def find_heads(model: nn.Module, names: Iterable[str]) -> list[Head]:
    """Return the heads with these names. `cross.2` names a whole layer, and `cross` all layers."""
    heads = heads_of(model)
    found = []
    for name in names:
        matching = [head for head in heads if f"{head.name}.".startswith(f"{name}.")]
        if not matching:
            last = {head.name.partition(".")[0]: head.name for head in heads}
            ranges = (
                Message("head-range", "{kind}.1.1 to {last}", kind=kind, last=end)
                for kind, end in last.items()
            )
            raise InputError(
                "unknown-head",
                "The model has no head '{name}'. KIND.LAYER.HEAD runs from {ranges}.",
                name=name,
                ranges=listed(ranges),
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
