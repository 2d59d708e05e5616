"""The apparatus of the labs: a task that needs word order, and a plain training loop."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.devices import manual_seed
from toushi.inspection.charts import Chart, HeatMap
from toushi.nn import Encoder, Variant
from toushi.nn.layers import Residual
from toushi.nn.module import linear

TOKENS, LENGTH, WIDTH, BATCH = 16, 10, 32, 24

Results = tuple[dict[str, Any], Sequence[Chart | HeatMap]]  # the explanation's numbers, and plots


class NoResidual(Residual):
    """norm(sublayer(x)): the same layer, without the sum."""

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return self.norm(sublayer(x))


class PreviousToken(nn.Module):
    """An encoder that must name, at each place, the token before it. Every batch is new."""

    def __init__(self, layers: int, variant: Variant, seed: int, *, residuals: bool = True) -> None:
        super().__init__()
        manual_seed(seed)
        sizes = TOKENS, WIDTH, layers, 2, 2 * WIDTH, LENGTH
        self.encoder = Encoder(*sizes, dropout=0, pad_id=None, variant=variant)
        self.output = linear(WIDTH, TOKENS)
        self.accuracies: list[float] = []
        for layer in [] if residuals else self.encoder.layers:
            layer.self_residual = NoResidual(WIDTH, 0, variant)
            layer.feed_residual = NoResidual(WIDTH, 0, variant)

    def loss(self) -> Tensor:
        ids = torch.randint(TOKENS, (BATCH, LENGTH))
        logits, targets = self.output(self.encoder(ids))[:, 1:], ids[:, :-1]
        self.accuracies.append((logits.argmax(-1) == targets).float().mean().item())
        return F.cross_entropy(logits.mT, targets)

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
    """Adam, with a rate that climbs for `warmup` steps. Returns each step's loss."""
    optimizer, losses = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), fused=True), []
    for step in range(steps):
        falling = 1 - step / steps if decay else 1
        optimizer.param_groups[0]["lr"] = rate * min((step + 1) / warmup, falling)
        optimizer.zero_grad()
        (loss := loss_of_a_batch()).backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def end_of(curve: list[float]) -> float:
    return sum(curve[-20:]) / 20
