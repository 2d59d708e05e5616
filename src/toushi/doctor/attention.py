"""Slips inside an attention, found by watching its queries, keys, weights and values."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from toushi.doctor.graph import find_product, strip_constants
from toushi.doctor.operations import has_same_values
from toushi.doctor.subject import Subject, find_tensors
from toushi.messages import Message

SLIPS = ("head-split", "softmax-axis", "no-scaling", "attention-scale")
_ROWS = 3


@dataclass
class Attention:
    """One attention of one call. Queries and keys are (matrices, tokens, width of a head)."""

    queries: Tensor
    keys: Tensor
    factor: float  # on the product of the two
    values: Tensor | None = None
    weight_sums: Tensor | None = None  # of the weights that each query gives to the values
    is_joined_wrongly: bool = False

    @property
    def d_k(self) -> int:
        return self.queries.size(-1)


class AttentionRecorder(TorchFunctionMode):
    """Records each attention, and cuts the graph after it.

    With those cuts, a gradient flows only within one token, so it tells whose a vector is.
    """

    def __init__(self, ids: Sequence[Tensor]) -> None:
        super().__init__()
        self.ids = ids
        self.embeddings: list[Tensor] = []
        self.attentions: list[Attention] = []
        self.uses_torchs_layer = False
        self._weights: Tensor | None = None  # of an attention that has not yet met its values
        self._heads: Tensor | None = None  # the output of one whose heads are not yet joined

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", "").strip("_"), kwargs or {}
        if name == "softmax" and args and (found := find_product(args[0].grad_fn)):
            self.attentions.append(Attention(*found))
            # Untrained scores are nearly even, and then the weights sum to 1 along any axis.
            # The floor keeps a wrong axis from making NaN where the mask hides all of it.
            scores = args[0].clamp(min=-1e4) + 2 * torch.randn_like(args[0])
            self._weights = func(scores, *args[1:], **kwargs)
            return self._weights
        output = func(*args, **kwargs)
        if name == "embedding" and any(has_same_values(args[0], side) for side in self.ids):
            self.embeddings.append(output.detach().requires_grad_())
            return self.embeddings[-1].clone()
        if name == "multi_head_attention_forward":
            self.uses_torchs_layer = True
            return _cut_graph(output[0]), output[1]
        if name == "scaled_dot_product_attention":
            self._record_fused(*args, **kwargs)
        elif name not in ("matmul", "bmm", "einsum") or not self._record_values(func, args):
            if name == "linear" and self._heads is not None:
                self.attentions[-1].is_joined_wrongly = _is_plain_view(self._heads, args[0])
                self._heads = None
            return output
        self._heads = output
        return _cut_graph(output)

    def _record_fused(
        self, query: Tensor, key: Tensor, value: Tensor, *_: Any, **keywords: Any
    ) -> None:
        factor = keywords.get("scale") or query.size(-1) ** -0.5
        factor *= strip_constants(query.grad_fn)[0] * strip_constants(key.grad_fn)[0]
        queries, keys = (x.reshape(-1, *x.shape[-2:]) for x in (query, key))
        self.attentions.append(Attention(queries, keys, factor, value))

    def _record_values(self, multiply: Any, args: Any) -> bool:
        """If this is the product of the weights and the values, record it, and return True."""
        operands = list(find_tensors(args))
        if self._weights is None or len(operands) != 2:
            return False
        others = [x for x in operands if not has_same_values(x, self._weights)]
        if len(others) != 1:
            return False
        attention = self.attentions[-1]
        attention.values = others[0]
        equation = [x for x in args if isinstance(x, str)]
        with_ones = (torch.ones_like(x) if x is attention.values else x for x in operands)
        attention.weight_sums = multiply(*equation, *with_ones)
        self._weights = None
        return True


def find_attention_slips(subject: Subject) -> dict[str, Message] | None:
    """Return the evidence for each slip, or None if the model has no attention that can be seen."""
    inputs = subject.random_inputs(_ROWS)
    with AttentionRecorder(subject.to_own_layout(inputs)) as seen:
        subject(*inputs)
    if not seen.attentions:
        return {} if seen.uses_torchs_layer else None
    found = {
        "head-split": _find_wrong_split(seen),
        "softmax-axis": _find_wrong_axis(seen.attentions),
        "no-scaling": _find_missing_scale(seen.attentions),
        "attention-scale": None if seen.uses_torchs_layer else _find_wide_scale(seen, subject),
    }
    return {code: evidence for code, evidence in found.items() if evidence}


def _cut_graph(x: Tensor) -> Tensor:
    return x.detach().requires_grad_().clone()


def _is_plain_view(heads: Tensor, joined: Tensor) -> bool:
    """Whether (batch, heads, length, d) became (batch, length, heads × d) with no transpose."""
    if heads.dim() == 3 and len(heads) % _ROWS == 0:  # as `bmm` needs them
        heads = heads.unflatten(0, (_ROWS, -1))
    if heads.dim() != 4:
        return False
    rows, count, length, width = heads.shape
    if count in (1, length) or length == 1 or joined.shape != (rows, length, count * width):
        return False
    transposed = heads.transpose(1, 2).reshape_as(joined)
    return joined.equal(heads.reshape_as(joined)) and not joined.equal(transposed)


def _find_wrong_split(seen: AttentionRecorder) -> Message | None:
    for attention in seen.attentions:
        for head in (attention.queries[0], attention.keys[0]):
            if len(head) < 2:
                continue
            first = _find_tokens_behind(head[0], seen.embeddings)
            if len(first) != 1 or first != _find_tokens_behind(head[1], seen.embeddings):
                continue
            tokens = _find_tokens_behind(head, seen.embeddings)
            length = seen.embeddings[first[0][0]].shape[:-1].numel() // _ROWS
            if len(tokens) < length:  # heads that share their keys may also share one matrix
                return Message(
                    "doctor-head-split",
                    "The heads are split without a transpose: one head sees pieces of only "
                    "{count} of the {length} tokens.",
                    count=len(tokens),
                    length=length,
                )
        if attention.is_joined_wrongly:
            return Message(
                "doctor-head-join",
                "The heads are joined without a transpose: each token gets pieces of other "
                "tokens' outputs.",
            )
    return None


def _find_tokens_behind(x: Tensor, embeddings: list[Tensor]) -> list[tuple[int, int]]:
    """Return the side and the place of each token that `x` depends on."""
    gradients: Sequence[Tensor | None] = ()
    with suppress(RuntimeError, ValueError):  # the graph is missing or broken: another check's job
        gradients = torch.autograd.grad(
            x, embeddings, torch.randn_like(x), retain_graph=True, allow_unused=True
        )
    return [
        (side, place)
        for side, gradient in enumerate(gradients)
        if gradient is not None
        for place in gradient.any(-1).flatten().nonzero().flatten().tolist()
    ]


def _find_wrong_axis(attentions: list[Attention]) -> Message | None:
    for sums in (x.weight_sums for x in attentions if x.weight_sums is not None):
        if ((sums - 1).abs() > 0.05).any():
            return Message(
                "doctor-softmax-axis",
                "The softmax is on the wrong axis: a query's attention weights sum to between "
                "{low:.2g} and {high:.2g}, and not to 1.",
                low=sums.min().item(),
                high=sums.max().item(),
            )
    return None


def _find_missing_scale(attentions: list[Attention]) -> Message | None:
    for attention in attentions:
        is_self_attention = attention.queries.size(1) == attention.keys.size(1)
        if is_self_attention and attention.factor > 0.999 and not _may_hide_a_scale(attention):
            return Message(
                "doctor-no-scaling",
                "The attention scores have no scaling. Each is a sum of {d_k} products, and is "
                "not divided by √{d_k}, so it is {factor:.2g} times too large.",
                d_k=attention.d_k,
                factor=attention.factor * math.sqrt(attention.d_k),
            )
    return None


def _may_hide_a_scale(attention: Attention) -> bool:
    """T5 folds the scale into the queries' weights, and others apply it early, or use cosines.

    Any of those shows in the sizes: without them, queries, keys and values start alike.
    """
    if attention.values is None or attention.d_k < 4:
        return True
    if ((attention.queries.norm(dim=-1) - 1).abs() < 0.01).all():
        return True
    queries, keys = attention.queries, attention.keys
    ratio = (queries.var(1).mean() / keys.var(1).mean()).sqrt()  # over the tokens: without a bias
    is_small = queries.std() * keys.std() < 0.65 * attention.values.var()
    return bool(is_small or not 0.75 < ratio < 1 / 0.75)


def _find_wide_scale(seen: AttentionRecorder, subject: Subject) -> Message | None:
    for width in subject.widths:
        if all(
            x.d_k < width and math.isclose(x.factor, width**-0.5, rel_tol=1e-3)
            for x in seen.attentions
        ):
            d_k = seen.attentions[0].d_k
            return Message(
                "doctor-attention-scale",
                "Scores are divided by √{width}, the model's width, but a head's are sums of "
                "{d_k} products. They are {factor:.2g} times too small.",
                width=width,
                d_k=d_k,
                factor=math.sqrt(width / d_k),
            )
    return None
