"""The forecasting model: patches of a column's past go through an encoder stack."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.models.architecture import Architecture
from toushi.nn.embedding import added_positions
from toushi.nn.module import Dropout, Observable, linear


@dataclass(frozen=True)
class Shape:
    context: int
    horizon: int
    patch: int
    targets: int
    helpers: int  # columns that inform the targets; 0 if each target stands alone
    seasons: int  # places in all the cycles together
    bands: list[float]  # quantiles other than 0.5, ascending


class Forecaster(Observable):
    """All target columns share its weights, so each column adds examples for the others."""

    observed = ("normalised", "forecast")

    def __init__(self, shape: Shape, architecture: Architecture) -> None:
        super().__init__()
        self.shape, width = shape, architecture.d_model
        patches = math.ceil(shape.context / shape.patch)
        self.seasons = nn.Embedding(max(shape.seasons, 1), width)  # each hour, weekday and month
        self.patches = linear((2 + shape.helpers) * shape.patch, width)
        self.columns = nn.Embedding(shape.targets, width)
        self.positions = added_positions(width, patches, architecture.variant)
        self.dropout = Dropout(architecture.dropout)
        self.encoder = architecture.encoder_stack()
        self.output = nn.Linear(patches * width, shape.horizon * (1 + len(shape.bands)))
        # Much of most series is linear in its past. This path leaves the stack only the rest.
        self.shortcut = nn.Linear(shape.context, shape.horizon)
        # Normalising hides the level, yet an unusual level often drifts back to the usual one.
        self.drift = nn.Linear(1, shape.horizon, bias=False)
        for part in (self.seasons, self.columns, self.output, self.shortcut, self.drift):
            for parameter in part.parameters():
                nn.init.zeros_(parameter)

    def forward(
        self,
        past: Tensor,  # (batch, context), with gaps filled from before
        seen: Tensor,  # (batch, context), False in the gaps
        helpers: Tensor,  # (batch, helpers, context)
        column: Tensor,  # (batch,): which target this is
        phases: Tensor,  # (batch, cycles, context)
    ) -> Tensor:
        """(batch, horizon, 1 + bands): the forecast, then each band."""
        context, horizon = self.shape.context, self.shape.horizon
        # Each window is measured against its own past, so a level never met before is no surprise.
        level = past.mean(1, keepdim=True)
        spread = ((past - level).square().mean(1, keepdim=True) + 1e-6).sqrt()
        x = self.observe("normalised", (past - level) / spread)

        signals = torch.cat([x[:, None], (~seen[:, None]).to(x.dtype), helpers], dim=1)
        signals = F.pad(signals, (-context % self.shape.patch, 0))
        patches = signals.unflatten(2, (-1, self.shape.patch)).transpose(1, 2).flatten(2)
        tokens = self.patches(patches) + self.columns(column)[:, None]  # (batch, patches, width)
        patch_ends = phases[..., (context - 1) % self.shape.patch : context : self.shape.patch]
        tokens = tokens + self.seasons(patch_ends).sum(1)
        tokens = self.encoder(tokens if self.positions is None else self.positions(tokens))
        # Divided so that a step of the optimizer moves this output no more than the shortcut's.
        outputs = self.output(self.dropout(tokens).flatten(1)) / math.sqrt(tokens.size(-1))
        outputs = outputs.float().unflatten(1, (horizon, -1))

        middle = (self.shortcut(x).float() + outputs[..., 0]) * spread + level
        middle = middle + level * self.drift.weight.T
        bands = middle.detach()[..., None] + self.band_offsets(outputs[..., 1:], spread.detach())
        return self.observe("forecast", torch.cat([middle[..., None], bands], dim=-1))

    def band_offsets(self, outputs: Tensor, spread: Tensor) -> Tensor:
        """Positive steps away from the forecast on each side, so that bands never cross."""
        below = sum(band < 0.5 for band in self.shape.bands)
        steps = F.softplus(outputs + 0.5) * spread[..., None]
        lower = -steps[..., :below].flip(-1).cumsum(-1).flip(-1)
        return torch.cat([lower, steps[..., below:].cumsum(-1)], dim=-1)


class UnscaledForecaster(nn.Module):
    """The form that is exported: the scaler is inside, and all targets come at once."""

    def __init__(self, model: Forecaster, mean: list[float], deviation: list[float]) -> None:
        super().__init__()
        self.model = model
        self.mean, self.deviation = (
            nn.Buffer(torch.tensor(mean)),
            nn.Buffer(torch.tensor(deviation)),
        )

    def forward(self, history: Tensor, phases: Tensor) -> Tensor:
        """(batch, context, columns) -> (batch, horizon, targets, 1 + bands)."""
        targets, x = self.model.shape.targets, ((history - self.mean) / self.deviation).mT

        def for_each_target(given: Tensor) -> Tensor:
            return given[:, None].expand(-1, targets, -1, -1).flatten(0, 1)

        past, column = x[:, :targets].flatten(0, 1), torch.arange(targets).repeat(x.size(0))
        seen, helpers = torch.ones_like(past, dtype=torch.bool), x[:, : self.model.shape.helpers]
        scaled = self.model(past, seen, for_each_target(helpers), column, for_each_target(phases))
        scaled = scaled.unflatten(0, (-1, targets)).transpose(1, 2)
        return scaled * self.deviation[:targets, None] + self.mean[:targets, None]
