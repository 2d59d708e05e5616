"""The exported forecaster: its scaling is inside, and all targets come at once."""

import torch
from torch import Tensor, nn

from toushi.tasks.forecast.model import Forecaster, variation
from toushi.tasks.forecast.spec import ForecastSpec
from toushi.tasks.interchange import Graph, example_program


class UnscaledForecaster(nn.Module):
    def __init__(self, model: Forecaster, spec: ForecastSpec) -> None:
        super().__init__()
        self.model = model
        self.scales_each_window = bool(spec.series_columns)
        self.informing_columns = spec.informing_columns
        self.mean = nn.Buffer(torch.tensor(spec.mean)[:, None])
        self.deviation = nn.Buffer(torch.tensor(spec.deviation)[:, None])
        floored = [name in spec.never_negative for name in spec.columns]
        self.never_negative = nn.Buffer(torch.tensor(floored)[:, None])

    def forward(self, history: Tensor, phases: Tensor) -> Tensor:
        """(batch, context, columns) -> (batch, horizon, targets, 1 + bands)."""
        targets = self.model.shape.targets
        history = history.mT
        centre = self.mean[None]  # (batch or 1, columns, 1)
        unit = self.deviation[None]
        if self.scales_each_window:
            centre = history.mean(2, keepdim=True)
            unit = (history - centre).square().mean(2, keepdim=True).sqrt()
        x = (history - centre) / unit.clamp(min=1e-30)

        def for_each_target(given: Tensor) -> Tensor:
            return given[:, None].expand(-1, targets, -1, -1).flatten(0, 1)

        past = x[:, :targets].flatten(0, 1)
        column = torch.arange(targets).repeat(x.size(0))
        seen = torch.ones_like(past, dtype=torch.bool)
        helpers = for_each_target(x[:, : self.informing_columns])
        if self.scales_each_window:
            swing = variation(centre, unit)[:, :targets].flatten(0, 1)
            helpers = torch.cat([helpers, swing.expand_as(past)[:, None]], dim=1)
        scaled = self.model(past, seen, helpers, column, for_each_target(phases))
        values = scaled.unflatten(0, (-1, targets)) * unit[:, :targets, None]
        values = values + centre[:, :targets, None]
        floored = self.never_negative & (history.amin(2, keepdim=True) >= 0)
        return torch.where(floored[:, :targets, None], values.relu(), values).transpose(1, 2)


def onnx_graph(model: Forecaster, spec: ForecastSpec) -> Graph:
    whole = UnscaledForecaster(model, spec)

    def inputs(rows: int, length: int) -> dict[str, Tensor]:
        noise = torch.randn(rows, spec.context, len(spec.columns))
        phase = torch.randint(len(model.seasons.weight), (rows, len(spec.cycles), spec.context))
        return {"history": whole.mean.T + whole.deviation.T * noise, "phases": phase}

    return Graph(whole, inputs, "forecast", example_program(__package__))
