"""What attention scores are multiplied by, read from the graph that autograd keeps."""

import math
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

# These move or hide numbers, and leave their size alone.
_NEUTRAL = (
    "View", "UnsafeView", "Reshape", "Expand", "Clone", "Transpose", "Permute", "Unsqueeze",
    "Squeeze", "ToCopy", "MaskedFill", "Where", "Add",
)  # fmt: skip


def walk_graph(output: Tensor) -> Iterator[Any]:
    waiting = [output.grad_fn]
    visited = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in visited:
            visited.add(node)
            yield node
            waiting += [following for following, _ in node.next_functions]


def find_wrong_scale(module: nn.Module, logits: Tensor) -> tuple[int, int] | None:
    """Return the model's width and a head's, if every attention divides by the first's root."""
    scales = [found for node in walk_graph(logits) if (found := _scale_at(node))]
    for width in {x.embedding_dim for x in module.modules() if isinstance(x, nn.Embedding)}:
        wrong = (d_k < width and math.isclose(f, width**-0.5, rel_tol=1e-3) for f, d_k in scales)
        if scales and all(wrong):
            return width, scales[0][1]
    return None


def _scale_at(node: Any) -> tuple[float, int] | None:
    """At an attention's softmax, return the factor on query · key, and a query's length."""
    if node.name().startswith("ScaledDotProduct"):
        d_k = node._saved_query.size(-1)
        return (node._saved_scale or d_k**-0.5) * _factor_before(node, 0)[0], d_k
    if "Softmax" not in node.name():
        return None
    factor, product = _factor_before(node, 0)
    if product is None or not product.name().startswith("Bmm") or product._saved_self is None:
        return None
    factor *= _factor_before(product, 0)[0] * _factor_before(product, 1)[0]
    return factor, product._saved_self.size(-1)


def _factor_before(node: Any, argument: int) -> tuple[float, Any]:
    """Return the constant that an argument was multiplied by, and the operation that made it."""
    factor = 1.0
    node = node.next_functions[argument][0]
    while node is not None:
        name = node.name().partition("Backward")[0]
        sources = [source for source, _ in node.next_functions if source is not None]
        if len(sources) != 1 or name not in ("Mul", "Div", *_NEUTRAL):
            break
        if name in ("Mul", "Div"):
            constant = node._saved_other if node.next_functions[0][0] else node._saved_self
            if isinstance(constant, Tensor) and constant.numel() != 1:
                break
            factor *= float(constant) ** (1 if name == "Mul" else -1)
        node = sources[0]
    return factor, node
