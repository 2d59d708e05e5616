"""The forecasting model: patches of a column's past go through an encoder stack."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.models.architecture import Architecture
from toushi.nn.embedding import build_positions
from toushi.nn.module import Dropout, Observable, linear
from toushi.validation import Positive, Share

MAX_LEVEL = 6  # deviations from the training mean; a window that is further out has moved for good


@dataclass(frozen=True)
class Shape:
    context: int
    horizon: int
    patch: int
    targets: int
    helpers: int  # further signals, such as other columns
    seasons: int  # places in all the cycles together
    bands: list[float]  # quantiles other than 0.5, ascending


@dataclass(frozen=True)
class Calibration:
    """What validation data has shown of the trained model."""

    trust: Share = 1.0  # the share of its correction to the linear forecast that is kept
    widening: Positive = 1.0  # of its bands


def linear_forecast(past: Tensor, weights: Tensor) -> Tensor:
    """(batch, context) -> (batch, horizon). The last row of `weights` is the intercept."""
    varies = past.abs().amax(1, keepdim=True) > 1e-6  # a constant column is all 0, and stays so
    with torch.autocast(past.device.type, enabled=False):  # bfloat16 would blur a high level
        return past @ weights[:-1] + weights[-1] * varies


def variation(centre: Tensor, unit: Tensor) -> Tensor:
    """What scaling a window hides: how small its swings are beside its level. About -3 to 1.5.

    Growth of 5% a year is many deviations of a steady series, and few of a wild one.
    """
    return (unit / (centre.abs() + unit).clamp(min=1e-30)).clamp(min=0.01).log().float() + 1.5


class Forecaster(Observable):
    """All target columns share its weights, so each column adds examples for the others."""

    observed = ("normalised", "forecast")

    def __init__(
        self,
        shape: Shape,
        architecture: Architecture,
        ridge: Tensor | None,
        calibration: Calibration,
    ) -> None:
        super().__init__()
        self.shape = shape
        self.calibration = calibration
        width = architecture.d_model
        # Much of most series is linear in its past. The model learns what ridge regression misses.
        self.ridge = None if ridge is None else nn.Buffer(ridge, persistent=False)
        patches = math.ceil(shape.context / shape.patch)
        self.seasons = nn.Embedding(max(shape.seasons, 1), width)  # each hour, weekday and month
        self.patches = linear((2 + shape.helpers) * shape.patch, width)
        self.columns = nn.Embedding(shape.targets, width)
        self.positions = build_positions(width, patches, architecture.variant)
        self.dropout = Dropout(architecture.dropout)
        self.encoder = architecture.encoder_stack()
        self.output = nn.Linear(patches * width, shape.horizon * (1 + len(shape.bands)))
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
        calibration: Calibration | None = None,  # in place of its own
    ) -> Tensor:
        """Return (batch, horizon, 1 + bands): the forecast, then each band."""
        context = self.shape.context
        horizon = self.shape.horizon
        calibration = calibration or self.calibration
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

        start = level
        familiar = level
        if self.ridge is not None:  # it draws a series back to its usual level, but only so far
            familiar = level.clamp(-MAX_LEVEL, MAX_LEVEL)
            start = linear_forecast(past - (level - familiar), self.ridge) + (level - familiar)
        correction = (self.shortcut(x).float() + outputs[..., 0]) * spread
        middle = start + calibration.trust * (correction + familiar * self.drift.weight.T)
        offsets = self.band_offsets(outputs[..., 1:], spread.detach())
        bands = middle.detach()[..., None] + calibration.widening * offsets
        return self.observe("forecast", torch.cat([middle[..., None], bands], dim=-1))

    def band_offsets(self, outputs: Tensor, spread: Tensor) -> Tensor:
        """Return positive steps away from the forecast on each side, so that bands never cross."""
        below = sum(band < 0.5 for band in self.shape.bands)
        steps = F.softplus(outputs + 0.5) * spread[..., None]
        lower = -steps[..., :below].flip(-1).cumsum(-1).flip(-1)
        return torch.cat([lower, steps[..., below:].cumsum(-1)], dim=-1)
