"""Named sets of settings, and how they combine with a config file and with flags."""

import tomllib
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

from toushi.config.options import Option, Settings
from toushi.config.settings import ONE_OF, check_combination
from toushi.errors import InputError, unknown
from toushi.messages import Message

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


def merge_settings(
    preset: str | None,
    config: Path | None,
    flags: Mapping[str, Any],
    known: Sequence[Option],
    accepted: Container[str],
) -> dict[str, Any]:
    """A flag beats the config file, which beats the preset. A preset gives only what applies."""
    from_file: dict[str, Any] = {}
    if config is not None:
        file_preset, from_file = _read_config_file(config, known)
        preset = preset or file_preset
    preset = preset or "auto"
    if preset not in PRESETS:
        raise unknown(Message("kind-preset", "preset"), preset, PRESETS)
    values = {name: value for name, value in PRESETS[preset].items() if name in accepted}
    for layer in (from_file, Settings(known, flags).stated):
        for rivals in ONE_OF:  # --steps replaces the file's minutes, and does not clash with them
            if layer.keys() & set(rivals):
                values = {name: value for name, value in values.items() if name not in rivals}
        values |= layer
    return values


def _read_config_file(path: Path, known: Sequence[Option]) -> tuple[str, dict[str, Any]]:
    """Return the file's preset and its checked settings."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        preset = str(values.pop("preset", "auto"))
        settings = Settings(known, values)
        check_combination(settings)
    except (OSError, ValueError, InputError) as error:
        raise InputError("wrong-config-file", "{path}: {cause}", path=path, cause=error) from None
    return preset, settings.stated
