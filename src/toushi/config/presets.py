"""Named sets of settings, and how they combine with a config file and with flags."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toushi.config.settings import ONE_OF, TASK_SPECIFIC, Settings
from toushi.errors import InputError, unknown

PRESETS: dict[str, dict[str, Any]] = {
    "auto": {},
    "tiny": {"d_model": 64, "d_ff": 128, "encoder_layers": 2, "decoder_layers": 2},
    "paper": {
        "d_model": 512,
        "n_heads": 8,
        "d_ff": 2048,
        "encoder_layers": 6,
        "decoder_layers": 6,
        "norm": "post",
        "positions": "sinusoidal",
        "activation": "relu",
        "bias": True,
        "tie_embeddings": "all",
        "dropout": 0.1,
        "inner_dropout": True,
        "optimizer": "adam",
        "schedule": "inverse-sqrt",
        "warmup_steps": 4000,
        "weight_decay": 0.0,
        "label_smoothing": 0.1,
        "clip": 0.0,
    },
}


def combine(
    preset: str | None, config: Path | None, flags: Mapping[str, Any], accepts: frozenset[str]
) -> Settings:
    """A flag beats the config file, which beats the preset. A preset gives only what applies."""
    from_file: dict[str, Any] = {}
    if config is not None:
        try:
            values = tomllib.loads(config.read_text(encoding="utf-8-sig"))
            file_preset = str(values.pop("preset", "auto"))
            from_file = _stated(values)
        except (OSError, ValueError, InputError) as error:
            raise InputError(f"{config}: {getattr(error, 'strerror', error)}") from None
        preset = preset or file_preset
    if (preset := preset or "auto") not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    values = {}
    foreign = TASK_SPECIFIC - accepts
    from_preset = {name: value for name, value in PRESETS[preset].items() if name not in foreign}
    for layer in (from_preset, from_file, _stated(flags)):
        for rivals in ONE_OF:  # --steps replaces the file's minutes, and does not clash with them
            if layer.keys() & set(rivals):
                values = {name: value for name, value in values.items() if name not in rivals}
        values |= layer
    return Settings(**values)


def _stated(values: Mapping[str, Any]) -> dict[str, Any]:
    """Checked. Unlike in `given`, a switch that is set to its default counts."""
    settings = Settings.from_mapping(values)
    names = [name.replace("-", "_") for name, value in values.items() if value is not None]
    return {name: getattr(settings, name) for name in names}
