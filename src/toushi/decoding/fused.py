"""A faster scorer for an ordinary encoder-decoder, and the checks of whether a model is one."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from toushi.decoding.scorer import DecoderScorer, Scorer
from toushi.hooks import PassCheck, list_modules
from toushi.kernels.arrays import bind_linear
from toushi.kernels.decoder_step import DecoderStep
from toushi.kernels.linear import Linear, fast_products
from toushi.kernels.precision import compute_dtype
from toushi.nn.attention import MultiHeadAttention
from toushi.nn.embedding import TokenEmbedding
from toushi.nn.layers import DecoderLayer, FeedForward, Residual
from toushi.nn.module import Dropout
from toushi.nn.norms import LayerNorm, RMSNorm
from toushi.nn.positions import PositionalEncoding, RelativePositions, RotaryPositions
from toushi.nn.transformer import Decoder
from toushi.own_parts import modification_of

_STOCK_MODULES = {
    *(Decoder, DecoderLayer, MultiHeadAttention, FeedForward, Residual, Linear, Dropout),
    *(TokenEmbedding, PositionalEncoding, RelativePositions, RotaryPositions, LayerNorm, RMSNorm),
    *(nn.ModuleList, nn.Embedding, nn.Identity, nn.ReLU, nn.GELU, nn.SiLU),
}
_agreements: WeakKeyDictionary[nn.Module, bool] = WeakKeyDictionary()


class FusedScorer:
    """Gives the scores of `DecoderScorer`, for one token at a time, none of which is padding."""

    def __init__(self, model: Any, memory: Tensor, memory_mask: Tensor) -> None:
        self.output = bind_linear(model.output)
        self.checks = [*model.decoder._forward_pre_hooks.values()]  # each is a `PassCheck`
        with fast_products():
            self.step = DecoderStep(model.decoder, memory, memory_mask)

    @np.errstate(all="ignore")  # weights that are NaN give NaN without a warning, as in torch
    def advance(self, tokens: Tensor) -> Tensor:
        for check in self.checks:
            check()
        with fast_products():
            x = self.step.advance(tokens.numpy().squeeze(1))
            logits = torch.from_numpy(self.output(x))
        return torch.log_softmax(logits, -1, out=logits)

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        self.step.select(rows.numpy(), inputs.numpy())


def build_scorer(model: Any, memory: Tensor, memory_mask: Tensor) -> Scorer:
    """Return a `FusedScorer` if it would score as the model's layers do, or else use those."""
    is_float32_on_cpu = memory.is_cpu and compute_dtype(memory) == torch.float32
    is_plain = is_float32_on_cpu and not torch.is_grad_enabled() and _is_stock(model)
    if is_plain and model not in _agreements:
        _agreements[model] = _agrees_with_layers(model, memory[:1], memory_mask[:1])
    if is_plain and _agreements[model]:
        return FusedScorer(model, memory, memory_mask)
    return DecoderScorer(model, memory, memory_mask)


def _is_stock(model: Any) -> bool:
    """Return whether no part of the decoder is replaced, watched or in training mode."""
    if modification_of(model) or model.is_watched:
        return False
    if torch_module._global_forward_hooks or torch_module._global_forward_pre_hooks:
        return False
    return all(map(_is_stock_module, list_modules(model.decoder, model.output)))


def _is_stock_module(module: nn.Module) -> bool:
    has_hook = module._forward_hooks or any(
        not isinstance(hook, PassCheck) for hook in module._forward_pre_hooks.values()
    )
    has_function = any(map(callable, vars(module).values()))  # a listener, an editor or a method
    return type(module) in _STOCK_MODULES and not (module.training or has_hook or has_function)


def _agrees_with_layers(model: Any, memory: Tensor, memory_mask: Tensor) -> bool:
    """Score a few tokens in both ways, since a reader may have changed the code in `nn/`."""
    size = model.output.out_features
    tokens = [token for token in range(size)[-4:] if token != model.decoder.pad_id]

    def score_tokens(scorer: Scorer) -> Tensor:
        return torch.cat([scorer.advance(torch.tensor([[token]])) for token in tokens])

    try:
        expected = score_tokens(DecoderScorer(model, memory, memory_mask))
        found = score_tokens(FusedScorer(model, memory, memory_mask))
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return False  # a part has another name or shape, or the model has too few positions
    return torch.allclose(found, expected, atol=1e-3)
