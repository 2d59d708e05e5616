"""Read the graph that autograd keeps: which weights it uses, and what scales the scores."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

# These move or hide numbers, and leave their size alone.
_NEUTRAL = (
    "View", "UnsafeView", "Reshape", "Expand", "Clone", "Transpose", "Permute", "Unsqueeze",
    "Squeeze", "ToCopy", "MaskedFill", "IndexPut", "Where", "Add", "Sub",
)  # fmt: skip


def walk_graph(output: Tensor) -> Iterator[Any]:
    waiting = [output.grad_fn]
    visited = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in visited:
            visited.add(node)
            yield node
            waiting += _list_sources(node)


def count_unregistered_weights(module: nn.Module, loss: Tensor) -> int:
    """Count the weights that affect the loss, but that `parameters()` does not list."""
    listed = {id(parameter) for parameter in module.parameters()}
    leaves = (getattr(node, "variable", None) for node in walk_graph(loss))
    return sum(isinstance(leaf, nn.Parameter) and id(leaf) not in listed for leaf in leaves)


def find_product(node: Any) -> tuple[Tensor, Tensor, float] | None:
    """Return the queries, the keys and the factor on their product, if it made these scores.

    `matmul` and `einsum` both end in `bmm`, so each is (matrices, tokens, width of a head).
    """
    factor, node = strip_constants(node)
    if _name_of(node) in ("Add", "Sub"):  # such as a learned bias for each distance
        found = find_product(_list_sources(node)[0])
        return found and (*found[:2], found[2] * factor)
    if _name_of(node) != "Bmm" or len(_list_sources(node)) != 2:
        return None
    for source in _list_sources(node):
        factor *= strip_constants(source)[0]
    return node._saved_self, node._saved_mat2.mT, factor


def strip_constants(node: Any) -> tuple[float, Any]:
    """Return the constant that a tensor was multiplied by, and the operation before that."""
    factor = 1.0
    while (name := _name_of(node)) in ("Mul", "Div", *_NEUTRAL):
        sources = _list_sources(node)
        if len(sources) != 1:
            break
        if name in ("Mul", "Div"):
            constant = node._saved_other if node.next_functions[0][0] else node._saved_self
            if isinstance(constant, Tensor) and constant.numel() != 1:
                break
            factor *= float(constant) ** (1 if name == "Mul" else -1)
        node = sources[0]
    return factor, node


def _name_of(node: Any) -> str:
    return "" if node is None else node.name().partition("Backward")[0]


def _list_sources(node: Any) -> list[Any]:
    return [source for source, _ in node.next_functions if source is not None]
