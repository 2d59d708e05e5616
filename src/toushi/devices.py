"""Choose a device, and control its threads and its random generator."""

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from toushi.console import shorten
from toushi.errors import InputError
from toushi.messages import warn

CPU = torch.device("cpu")


def choose_device(name: str | None) -> torch.device:
    """Return the device of this name. Without a name, a GPU that works comes before the CPU."""
    gpus = _list_gpus()
    if name is None or name == "auto":
        return _first_working_device(gpus)
    if name not in ("cpu", *gpus):
        raise InputError(
            "device-missing",
            "--device {name} is not available here. Choose from: {choices}.",
            name=name,
            choices=", ".join(["cpu", *gpus]),
        )
    if name != "cpu" and (fault := _find_fault(name)):
        raise InputError(
            "device-broken",
            "--device {name} cannot be used: {fault} Try --device cpu.",
            name=name,
            fault=fault,
        )
    return torch.device(name)


def _list_gpus() -> list[str]:
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    gpus = ["cuda", *cards] if cards else []
    if torch.backends.mps.is_available():
        gpus.append("mps")
    return gpus


def _first_working_device(gpus: list[str]) -> torch.device:
    faults = []
    for gpu in gpus:
        fault = _find_fault(gpu)
        if fault is None:
            return torch.device(gpu)
        faults.append(fault)
    if faults:
        warn(
            "gpu-unusable",
            "Using the CPU, since this torch cannot use the GPU: {fault}",
            fault=faults[0],
        )
    return CPU


def _find_fault(gpu: str) -> str | None:
    """Try some work, since torch counts a card even if its driver or architecture is too old."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            (torch.ones(1, device=gpu) + 1).item()
        except (RuntimeError, AssertionError) as error:  # a warning often has the better reason
            reason = " ".join(str(caught[0].message if caught else error).split())
            return shorten(reason, 300).removesuffix(".") + "."
    return None


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    if threads:
        torch.set_num_threads(threads)
    try:
        yield
    finally:
        if threads:
            torch.set_num_threads(before)


@contextmanager
def forked_rng(device: torch.device = CPU) -> Iterator[None]:
    """Afterwards, the random generators are as they were before."""
    if device.type in ("cuda", "mps"):
        fork = torch.random.fork_rng([device], device_type=device.type)
    else:
        fork = torch.random.fork_rng([])
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with fork:
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def manual_seed(seed: int, device: torch.device = CPU) -> None:
    """Seed the CPU and this device. `torch.manual_seed` would reseed the caller's GPUs too."""
    torch.default_generator.manual_seed(seed)
    random.seed(seed)  # a user's own layer may draw from these two
    np.random.seed(seed % 2**32)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
