"""A model's parts as plain functions of float32 NumPy arrays, which share memory with tensors.

On a few vectors, starting an operation takes longer than its arithmetic, and NumPy starts one
several times as fast as torch. Larger arrays go to torch, which has the faster kernels.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.kernels.linear import padded_product

Function = Callable[[np.ndarray], np.ndarray]

# The limits up to which NumPy does the work. Within them, it starts no threads of its own.
_MAX_SMALL_SIZE = 2**13  # numbers in an array
_MAX_SMALL_ATTENTION = 2**18  # multiplications
_MAX_FEW_ROWS = 5
_MAX_SMALL_WEIGHTS = 2**20
_BLOCK_WEIGHTS = 2**16  # they fit in a core's own cache


def to_array(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=True)


def bind_linear(*layers: nn.Linear) -> Function:
    """Return a function of a matrix that gives these layers' outputs, side by side."""
    weights = [to_array(layer.weight) for layer in layers]
    weight = np.concatenate(weights) if len(layers) > 1 else weights[0]  # (outputs, inputs)
    step = max(_BLOCK_WEIGHTS // weight.shape[1], 1)
    blocks = [weight[first : first + step] for first in range(0, len(weight), step)]
    bias = None
    if layers[0].bias is not None:
        bias = np.concatenate([to_array(layer.bias) for layer in layers])

    def apply(x: np.ndarray) -> np.ndarray:
        if len(x) > _MAX_FEW_ROWS or weight.size > _MAX_SMALL_WEIGHTS:
            y = padded_product(torch.from_numpy(x), torch.from_numpy(weight.T)).numpy()
        else:  # a matrix product would first rearrange the weights; one for each row does not
            columns = x[..., None]
            parts = [block @ columns for block in blocks]
            y = (np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0])[..., 0]
        if bias is not None:
            y += bias
        return y

    return apply


def bind_norm(norm: Any) -> Function:
    """Return a layer norm, an RMSNorm or `nn.Identity` as a function of a matrix."""
    if isinstance(norm, nn.Identity):
        return np.asarray
    is_layer_norm = isinstance(norm, nn.LayerNorm)
    weight = to_array(norm.weight)
    bias = to_array(norm.bias) if is_layer_norm and norm.bias is not None else None
    epsilon = np.array(norm.eps if is_layer_norm else norm.epsilon, np.float32)
    averager = np.full((len(weight), 1), 1 / len(weight), np.float32)  # faster than `mean`

    def apply(x: np.ndarray) -> np.ndarray:
        if x.size > _MAX_SMALL_SIZE:
            return norm(torch.from_numpy(x)).numpy()
        if is_layer_norm:
            x = x - x.dot(averager)
        y = x * weight / np.sqrt((x * x).dot(averager) + epsilon)
        return y if bias is None else y + bias

    return apply


def bind_activation(activation: nn.Module) -> Function:
    def apply(x: np.ndarray) -> np.ndarray:
        if x.size <= _MAX_SMALL_SIZE and isinstance(activation, nn.ReLU):
            return np.maximum(x, 0)
        return activation.forward(torch.from_numpy(x)).numpy()

    return apply


def attend(q: np.ndarray, k: np.ndarray, v: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """softmax(Q Kᵀ / √d_k + mask) V, where the mask is -inf for a key that is not allowed.

    Each is (batch, heads, length, d_k). K and V may have fewer heads than Q.
    """
    if q.shape[1] != k.shape[1] or q.size * k.shape[2] > _MAX_SMALL_ATTENTION:
        query, key, value, penalty = map(torch.from_numpy, (q, k, v, mask))
        return F.scaled_dot_product_attention(query, key, value, penalty, enable_gqa=True).numpy()
    scores = q @ k.mT
    scores /= math.sqrt(q.shape[-1])
    scores += mask
    scores -= np.maximum.reduce(scores, -1, keepdims=True)
    weights = np.exp(scores)
    weights /= np.add.reduce(weights, -1, keepdims=True)
    return weights @ v
