"""The output layer and the cross-entropy in one pass.

The logits, (tokens, vocabulary), are the largest tensor of a training step. Here they exist
only a few rows at a time: each chunk gives its loss and its gradients while it is still in the
processor's cache, and is then dropped.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.kernels.linear import product
from toushi.kernels.precision import compute_dtype

_LOGITS_PER_CPU_CHUNK = 2**21
_LOGITS_PER_GPU_CHUNK = 2**27
_ROW_STEP = 64


def output_loss(
    x: Tensor, output: nn.Linear, targets: Tensor, smoothing: float = 0.0, consistency: float = 0.0
) -> Tensor:
    """`F.cross_entropy(output(x), targets, label_smoothing=smoothing, reduction="sum")`.

    `x` is (tokens, width) and `targets` is (tokens,). Leave padding out beforehand.

    With `consistency`, rows 2i and 2i + 1 are one token under two draws of dropout (R-Drop, Liang
    et al., 2021). Each then also gets that much of the gradient of KL(the other's ‖ its own).
    """
    weight = output.weight
    if output.bias is not None:  # a bias is the weight of one more input that is always 1
        x = torch.cat([x, x.new_ones(len(x), 1)], dim=1)
        weight = torch.cat([weight, output.bias[:, None]], dim=1)
    dtype = compute_dtype(x)
    with torch.autocast(x.device.type, enabled=False):
        needs_gradients = torch.is_grad_enabled()
        return _OutputLoss.apply(x, weight, targets, smoothing, consistency, dtype, needs_gradients)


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
        # Rows of zeros add nothing to the gradient, and keep the number of matrix shapes small.
        x_narrow = F.pad(x.to(dtype), (0, 0, 0, -len(x) % _ROW_STEP))
        weight_narrow = weight.to(dtype)
        x = x.to(weight.dtype)
        target_rows = weight[targets]  # (tokens, width)
        if smoothing:
            target_rows = target_rows.lerp(weight.mean(0), smoothing)
        loss = -(x * target_rows).sum()
        x_gradient = -target_rows
        weight_gradient = None
        if needs_gradients and ctx.needs_input_grad[1]:
            weight_gradient = (x.sum(0) * (-smoothing / len(weight))).repeat(len(weight), 1)
            weight_gradient.index_add_(0, targets, x, alpha=smoothing - 1)

        logits_at_once = _LOGITS_PER_CPU_CHUNK if x.is_cpu else _LOGITS_PER_GPU_CHUNK
        rows = max(1, logits_at_once // len(weight) // _ROW_STEP) * _ROW_STEP
        for start in range(0, len(x), rows):
            chunk = slice(start, start + rows)
            real = slice(len(x) - start)  # the rows of the chunk that are not padding
            logits = product(x_narrow[chunk], weight_narrow.T)  # (rows, vocabulary)
            probabilities = logits.softmax(-1)
            loss += _logsumexp(logits[real], probabilities[real], targets[chunk], x.dtype).sum()
            if consistency:  # that gradient is the difference of the two softmaxes
                first, second = probabilities[::2], probabilities[1::2]
                difference = first - second
                first.add_(difference, alpha=consistency)
                second.sub_(difference, alpha=consistency)
            if needs_gradients:
                x_gradient[chunk] += product(probabilities, weight_narrow)[real]
            if weight_gradient is not None:
                weight_gradient += product(probabilities.T, x_narrow[chunk])
        ctx.save_for_backward(x_gradient, weight_gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        x_gradient, weight_gradient = ctx.saved_tensors
        weight_gradient = None if weight_gradient is None else weight_gradient * scale
        return x_gradient * scale, weight_gradient, None, None, None, None, None


def _logsumexp(logits: Tensor, softmax: Tensor, targets: Tensor, dtype: torch.dtype) -> Tensor:
    """Return logit - log(probability), which is the same for any token that has not underflowed."""
    logit = logits.gather(1, targets[:, None])
    probability = softmax.gather(1, targets[:, None])
    # The likeliest token never underflows. On a GPU, finding it is faster than checking first.
    if not logits.is_cpu or probability.min() < torch.finfo(softmax.dtype).tiny:
        logit = logits.amax(-1)
        probability = softmax.amax(-1)
    return logit.to(dtype) - probability.to(dtype).log()
