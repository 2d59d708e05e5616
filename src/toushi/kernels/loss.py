"""The output layer and the cross-entropy in one pass.

The logits, (tokens, vocabulary), are the largest tensor of a training step. Here they exist
only a few rows at a time: each chunk gives its loss and its gradients while it is still in the
processor's cache, and is then dropped.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.kernels.linear import Linear, add_product, is_onednn_enabled, product
from toushi.kernels.precision import compute_dtype

_LOGITS_PER_CPU_CHUNK = 2**21
_LOGITS_PER_GPU_CHUNK = 2**27
_ROW_STEP = 64
_MODERATE_LOGIT = 40.0
_MAX_SUM = 1e26  # about exp(60); float32 ends at exp(88)


def output_loss(
    x: Tensor, output: nn.Linear, targets: Tensor, smoothing: float = 0.0, consistency: float = 0.0
) -> Tensor:
    """`F.cross_entropy(output(x), targets, label_smoothing=smoothing, reduction="sum")`.

    `x` is (tokens, width) and `targets` is (tokens,). Leave padding out beforehand.

    With `consistency`, rows 2i and 2i + 1 are one token under two draws of dropout (R-Drop, Liang
    et al., 2021). Each then also gets that much of the gradient of KL(the other's ‖ its own).
    """
    if not _is_plain_linear(output):
        return _loss_of_logits(output(x).float(), targets, smoothing, consistency)
    weight = output.weight
    if output.bias is not None:  # a bias is the weight of one more input that is always 1
        x = torch.cat([x, x.new_ones(len(x), 1)], dim=1)
        weight = torch.cat([weight, output.bias[:, None]], dim=1)
    dtype = compute_dtype(x)
    with torch.autocast(x.device.type, enabled=False):
        needs_gradients = torch.is_grad_enabled()
        return _OutputLoss.apply(x, weight, targets, smoothing, consistency, dtype, needs_gradients)


def _is_plain_linear(output: nn.Module) -> bool:
    """The kernel reads the weights and never calls the layer, so it would skip anything more."""
    is_changed = output._forward_hooks or output._forward_pre_hooks or "forward" in vars(output)
    return type(output) in (Linear, nn.Linear) and not is_changed


def _loss_of_logits(
    logits: Tensor, targets: Tensor, smoothing: float, consistency: float
) -> Tensor:
    loss = F.cross_entropy(logits, targets, label_smoothing=smoothing, reduction="sum")
    if not consistency:
        return loss
    softmax = logits.detach().softmax(-1)
    pull = (logits * (_spread_pairs(softmax, consistency) - softmax)).sum()
    return loss + (pull - pull.detach())  # it adds to the gradient, and not to the value


class _OutputLoss(torch.autograd.Function):
    """loss = logsumexp(logits) - logits · q, and d loss / d logits = softmax - q.

    q puts 1 - smoothing on the target and spreads the rest evenly. Its products with the
    weights need no logits at all, so only the softmax part goes through the chunks.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        targets: Tensor,
        smoothing: float,
        consistency: float,
        dtype: torch.dtype,
        needs_gradients: bool,
    ) -> Tensor:
        weight_narrow = weight.to(dtype)
        x = x.to(weight.dtype)
        tokens = len(x)
        target_rows = weight.index_select(0, targets)  # (tokens, width)
        plain_float32 = x.is_cpu and dtype == torch.float32
        may_skip_shift = plain_float32 and _are_moderate((x * target_rows).sum(-1))
        if smoothing:
            target_rows = target_rows.lerp(weight.mean(0), smoothing)
        loss = -(x * target_rows).sum()
        expected_rows = torch.zeros_like(x)  # softmax @ weight
        weight_gradient = None
        if needs_gradients and ctx.needs_input_grad[1]:
            weight_gradient = (x.sum(0) * (-smoothing / len(weight))).repeat(len(weight), 1)
            weight_gradient.index_add_(0, targets, x * (smoothing - 1))

        # Rows of zeros add nothing to the gradient, and keep the number of matrix shapes small.
        spare = 0 if plain_float32 and not is_onednn_enabled() else -tokens % _ROW_STEP
        x_narrow = F.pad(x.to(dtype), (0, 0, 0, spare))
        x_spread = F.pad(_spread_pairs(x, consistency).to(dtype), (0, 0, 0, spare))
        logits_at_once = _LOGITS_PER_CPU_CHUNK if x.is_cpu else _LOGITS_PER_GPU_CHUNK
        rows = max(1, logits_at_once // len(weight) // _ROW_STEP) * _ROW_STEP
        for start in range(0, tokens, rows):
            chunk = slice(start, start + rows)
            real = slice(tokens - start)  # the rows of the chunk that are not padding
            softmax = _skip_shift(x_narrow[chunk], weight_narrow) if may_skip_shift else None
            softmax = softmax or _take_softmax(x_narrow[chunk], weight_narrow, targets[chunk])
            loss += softmax.logsumexp[real].sum()
            if needs_gradients:
                weighted_rows = product(softmax.terms, weight_narrow)
                expected_rows[chunk] = (weighted_rows / softmax.sums)[real]
            if weight_gradient is not None:
                add_product(weight_gradient, softmax.terms.T, x_spread[chunk] / softmax.sums)
        x_gradient = _spread_pairs(expected_rows, consistency) - target_rows
        ctx.save_for_backward(x_gradient, weight_gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        x_gradient, weight_gradient = ctx.saved_tensors
        weight_gradient = None if weight_gradient is None else weight_gradient * scale
        return x_gradient * scale, weight_gradient, None, None, None, None, None


class _Softmax(NamedTuple):
    """softmax = terms / sums. Dividing after the products saves a pass over the vocabulary."""

    terms: Tensor  # (rows, vocabulary)
    sums: Tensor | float  # (rows, 1)
    logsumexp: Tensor


def _are_moderate(target_logits: Tensor) -> bool:
    """A row's sum is at least its target's term, so then it cannot underflow."""
    return bool((target_logits.abs() < _MODERATE_LOGIT).all())


def _skip_shift(x: Tensor, weight: Tensor) -> _Softmax | None:
    """Exponentiate without first subtracting the largest logit. Return None near an overflow."""
    terms = product(x * math.log2(math.e), weight.T).exp2_()  # torch's exp2 is the faster one
    sums = terms.sum(-1, keepdim=True)
    return _Softmax(terms, sums, sums.log()) if sums.max() < _MAX_SUM else None


def _take_softmax(x: Tensor, weight: Tensor, targets: Tensor) -> _Softmax:
    """logsumexp = logit - log(probability), for any token that has not underflowed."""
    logits = product(x, weight.T)
    softmax = logits.softmax(-1)
    logit = logits.gather(1, targets[:, None])  # for the rows that are not padding
    probability = softmax.gather(1, targets[:, None])
    # The likeliest token never underflows. On a GPU, finding it is faster than checking first.
    if not logits.is_cpu or probability.min() < torch.finfo(softmax.dtype).tiny:
        logit = logits.amax(-1)
        probability = softmax.amax(-1)
    precise = torch.promote_types(x.dtype, torch.float32)
    return _Softmax(softmax, 1.0, logit.to(precise) - probability.to(precise).log())


def _spread_pairs(rows: Tensor, consistency: float) -> Tensor:
    """Move rows 2i and 2i + 1 apart by `consistency` times their difference.

    R-Drop's gradient does that to the two softmaxes. Both products are linear in them, so it
    can be done to these narrow rows instead.
    """
    if not consistency:
        return rows
    others = rows.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)
    return rows + consistency * (rows - others)
