"""How a forecaster learns: its examples, size, recipe and loss, and its calibration afterwards."""

import math

import numpy as np
import torch
from torch.nn import functional as F

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.data.batching import Batch, Examples, name_part
from toushi.messages import Message, counted, say
from toushi.models.architecture import Architecture
from toushi.models.outputs import Loss, device_of
from toushi.tasks.forecast.model import Calibration, Forecaster
from toushi.tasks.forecast.windows import Windows
from toushi.tasks.sizing import Budget

# Overlapping windows hold far less to learn than their number suggests, so the model is small.
SMALL = Architecture(d_model=16, n_heads=2, d_ff=32, encoder_layers=2, dropout=0.4)
LARGE = Architecture(d_model=48, n_heads=2, d_ff=128, encoder_layers=3, dropout=0.2)
BAND_WEIGHT = 0.5  # asking for bands should hardly change the forecast itself
EXAMPLES_PER_EPOCH = 200_000  # beyond that, each epoch draws its own sample of the windows
SHORTENED_SHARE = 0.1  # of a long table's windows lose some history, to prepare for short series
MAX_WEIGHT = 10
MIN_HORIZONS = 4  # of validation data, for the model's correction to be kept at all
HORIZONS_TO_HALF_BELIEVE = 8


def report_data_size(windows: Windows, *, training: bool) -> None:
    data = windows.series
    rows = counted(len(data) - data.borrowed.sum(), "row")
    if data.key_columns:
        rows = Message(
            "series-and-rows", "{series:,} series, {rows}", series=len(data.keys), rows=rows
        )
    say(
        "forecast-data-size",
        "{part}: {rows}, {windows}.",
        part=name_part(training),
        rows=rows,
        windows=counted(len(windows), "window"),
    )


def window_examples(windows: Windows) -> Examples:
    spec = windows.spec
    total = len(windows) * spec.targets
    spacing = math.ceil(total / EXAMPLES_PER_EPOCH)

    def batch(numbers: np.ndarray, generator: np.random.Generator | None) -> Batch:
        numbers = numbers * spacing
        max_history = None
        if generator is not None:
            numbers = numbers + generator.integers(spacing, size=len(numbers))
        if generator is not None and spec.series_columns:
            max_history = generator.integers(2, round(spec.context / SHORTENED_SHARE), len(numbers))
        rows, columns = np.divmod(numbers % total, spec.targets)
        part = windows.part(rows, columns, max_history)
        targets = windows.targets(part)
        real = np.flatnonzero(np.isfinite(targets))
        answers = [real, targets.flat[real]]
        if spec.series_columns:  # with these weights, the error is MASE's
            weights = np.nan_to_num(part.unit / windows.naive_errors(part), nan=1)
            answers.append(weights.clip(max=MAX_WEIGHT).astype(np.float32)[real // spec.horizon, 0])
        return *part.inputs, *map(torch.from_numpy, answers)

    patches = math.ceil(spec.context / spec.patch)
    return Examples(np.full(math.ceil(total / spacing), patches, np.int32), batch)


def plan_training(
    train: Examples, budget: Budget, settings: Settings
) -> tuple[Architecture, Recipe]:
    shape = LARGE if len(train) > EXAMPLES_PER_EPOCH / 2 else SMALL
    architecture = shape.adjusted(settings)
    size = min(max(len(train) // 16, 8), 256)
    most_epochs = min(max(1500 * size / len(train), 5), 100)
    reach = budget.count_epochs(
        train.tokens, 40 * architecture.layer_weights(), size * train.tokens / len(train)
    )
    recipe = Recipe(
        expected_epochs=min(reach, most_epochs) if budget.flops else reach,
        most_epochs=most_epochs,
        batch_size=size,
        lr=0.002,
        label_smoothing=0.0,
        average=0.2,
    )
    return architecture, recipe


def compute_loss(model: Forecaster, batch: Batch) -> Loss:
    """Return Huber's loss, which outliers do not drag about, and each band's pinball loss."""
    inputs = batch[:5]
    real, truth, *weights = batch[5:]
    forecast, *bands = model(*inputs, Calibration()).flatten(0, 1).index_select(0, real).T
    losses = F.smooth_l1_loss(forecast, truth, reduction="none", beta=0.02 if weights else 0.5)
    for quantile, band in zip(model.shape.bands, bands, strict=True):
        miss = truth - band  # least when `quantile` of the values lie below the band
        losses = losses + BAND_WEIGHT * torch.max(quantile * miss, (quantile - 1) * miss)
    return Loss((losses * weights[0] if weights else losses).sum(), len(truth))


def fit_calibration(model: Forecaster, valid: Windows) -> Calibration:
    """Keep as much of the correction as helps, and give the bands the width that they claim."""
    examples = window_examples(valid)
    device = device_of(model)
    found = []
    for numbers in np.array_split(np.arange(len(examples)), math.ceil(len(examples) / 512)):
        batch = examples.batch(numbers, None)
        inputs = [x.to(device) for x in batch[:5]]
        real, truth, *weights = batch[5:]
        line = model(*inputs, Calibration(trust=0)).flatten(0, 1).cpu()[real]
        whole = model(*inputs, Calibration(trust=1)).flatten(0, 1).cpu()[real]
        found.append((truth, line[:, 0], whole, weights[0] if weights else torch.ones_like(truth)))
    truth, line, whole, weight = map(torch.cat, zip(*found, strict=True))
    power = 1 if valid.spec.series_columns else 2  # as in the first metric

    def miss(trust: float) -> torch.Tensor:
        return truth - line.lerp(whole[:, 0], trust)

    # Windows that overlap err alike, so the evidence is the number of whole horizons.
    horizons = len(np.unique(valid.origins // valid.spec.horizon))
    belief = horizons / (horizons + HORIZONS_TO_HALF_BELIEVE)
    best = min((n / 20 for n in range(21)), key=lambda x: float(weight @ miss(x).abs() ** power))
    trust = round(best * belief, 3) if horizons >= MIN_HORIZONS else 0.0
    bands = model.shape.bands
    if len(bands) < 2 or not bands[0] < 0.5 < bands[-1] or not len(truth):
        return Calibration(trust)
    reach = torch.where(miss(trust) < 0, whole[:, 1], whole[:, -1]) - whole[:, 0]
    needed = np.nan_to_num(np.quantile(miss(trust) / reach, bands[-1] - bands[0]), nan=1)
    return Calibration(trust, round(float(needed.clip(0.25, 10) ** belief), 3))
