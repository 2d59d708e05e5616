"""Refuse weights that cannot fit, before the system starts swapping or kills the program."""

import psutil

from toushi.errors import InputError


def require_room(name: object, weights: int, copies: int) -> None:
    """For so many copies of the weights in float32."""
    if (needed := 4 * weights * copies) > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{name} has {weights:,} weights or more, and needs {needed / 1e9:,.1f} GB of memory "
            f"here. {free / 1e9:,.1f} GB is free. Close other programs, or take a smaller model."
        )
