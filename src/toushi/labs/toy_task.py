"""The apparatus of the labs: a task that needs word order, and a plain training loop."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.devices import manual_seed
from toushi.nn import Encoder, Variant
from toushi.nn.layers import Residual
from toushi.nn.module import linear

TOKENS = 16
LENGTH = 10
WIDTH = 32
BATCH = 24
CHANCE_LOSS = math.log(TOKENS)


class NoResidual(Residual):
    """norm(sublayer(x)): the same layer, without the sum."""

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return self.norm(sublayer(x))


class PreviousToken(nn.Module):
    """An encoder that must name, at each place, the token before it. Every batch is new."""

    def __init__(self, layers: int, variant: Variant, seed: int, *, residuals: bool = True) -> None:
        super().__init__()
        manual_seed(seed)
        self.encoder = Encoder(
            TOKENS,
            WIDTH,
            layers,
            n_heads=2,
            d_ff=2 * WIDTH,
            max_len=LENGTH,
            dropout=0,
            pad_id=None,
            variant=variant,
        )
        self.output = linear(WIDTH, TOKENS)
        if not residuals:
            for layer in self.encoder.layers:
                layer.self_residual = NoResidual(WIDTH, 0, variant)
                layer.feed_residual = NoResidual(WIDTH, 0, variant)

    def loss_and_accuracy(self) -> tuple[Tensor, float]:
        ids = torch.randint(TOKENS, (BATCH, LENGTH))
        logits = self.output(self.encoder(ids))[:, 1:]
        targets = ids[:, :-1]
        accuracy = (logits.argmax(-1) == targets).float().mean().item()
        return F.cross_entropy(logits.mT, targets), accuracy

    def loss(self) -> Tensor:
        return self.loss_and_accuracy()[0]

    def query_gradients(self) -> list[float]:
        layers: Any = self.encoder.layers
        matrices = [layer.self_attention.query.weight for layer in layers]
        return [gradient.norm().item() for gradient in torch.autograd.grad(self.loss(), matrices)]


def fit(
    model: nn.Module,
    loss_of_a_batch: Callable[[], Tensor],
    steps: int,
    rate: float,
    warmup: int,
    *,
    decay: bool = False,
) -> list[float]:
    """Train with Adam, whose learning rate climbs for `warmup` steps. Return each step's loss."""
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), fused=True)
    losses = []
    for step in range(steps):
        falling = 1 - step / steps if decay else 1
        optimizer.param_groups[0]["lr"] = rate * min((step + 1) / warmup, falling)
        optimizer.zero_grad()
        loss = loss_of_a_batch()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses
