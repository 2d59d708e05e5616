"""Seed the generators that toushi draws from, and give the caller's state back afterwards."""

from contextlib import AbstractContextManager

import torch

CPU = torch.device("cpu")


def forked_rng(device: torch.device = CPU) -> AbstractContextManager[None]:
    if device.type in ("cuda", "mps"):
        return torch.random.fork_rng([device], device_type=device.type)
    return torch.random.fork_rng([])


def manual_seed(seed: int, device: torch.device = CPU) -> None:
    """`torch.manual_seed` would reseed every GPU too, even one that the caller is using."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
