"""The device, with its number format, its threads and its random generator."""

import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import psutil
import torch

from toushi.config.options import Settings
from toushi.console import shorten
from toushi.data.batching import Batch
from toushi.errors import InputError
from toushi.messages import say
from toushi.training.distributed import World

CPU = torch.device("cpu")
NARROW = 64
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_DTYPES |= {str(dtype).removeprefix("torch."): dtype for dtype in _DTYPES.values()}


def choose_device(name: str | None) -> torch.device:
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    gpus = ["cuda", *cards] if cards else []
    if torch.backends.mps.is_available():
        gpus.append("mps")
    if name is None or name == "auto":
        faults = []
        for gpu in gpus:
            if not (fault := _fault_of(gpu)):
                return torch.device(gpu)
            faults.append(fault)
        if faults:
            say(f"Using the CPU, since this torch cannot use the GPU: {faults[0]}")
        return torch.device("cpu")
    if name not in ("cpu", *gpus):
        choices = ", ".join(["cpu", *gpus])
        raise InputError(f"--device {name} is not available here. Choose from: {choices}.")
    if name != "cpu" and (fault := _fault_of(name)):
        raise InputError(f"--device {name} cannot be used: {fault} Try --device cpu.")
    return torch.device(name)


def _fault_of(gpu: str) -> str | None:
    """A card is counted even if its driver or its architecture is too old. Only work tells."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            (torch.ones(1, device=gpu) + 1).item()
        except (RuntimeError, AssertionError) as error:  # a warning often has the better reason
            reason = " ".join(str(caught[0].message if caught else error).split())
            return shorten(reason, 300).removesuffix(".") + "."
    return None


def fastest_dtype(device: torch.device) -> torch.dtype:
    """By what the hardware has, and never by a timing, so that a seed gives the same run."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] > 7 else torch.float16
    # Without these instructions a CPU emulates bfloat16, at several times the cost of float32.
    # torch's test for them is private, so a torch may lack it.
    has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    if device.type == "cpu" and has_bfloat16():
        return torch.bfloat16
    return torch.float32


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


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, settings: Settings, world: World) -> "Hardware":
        if world.world_size == 1:
            device = choose_device(settings.device)
        elif settings.device in ("cpu", "mps") or not torch.cuda.is_available():
            choose_device(settings.device)
            device = torch.device("cpu")  # processes cannot share an Apple GPU
        else:  # no falling back: the others would wait for this card for ever
            torch.cuda.set_device(device := choose_device(f"cuda:{world.local_rank}"))
        return cls(device, _DTYPES.get(settings.precision or "auto") or fastest_dtype(device))

    def for_width(self, width: int, settings: Settings) -> "Hardware":
        """In a narrow model, converting to bfloat16 costs a CPU more than the products save."""
        is_free = self.device.type == "cpu" and settings.precision in (None, "auto")
        is_free &= self.dtype == torch.bfloat16
        return Hardware(self.device, torch.float32) if is_free and width < NARROW else self

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        # A step uses each weight once, and threads must not share the graph of a conversion.
        return torch.autocast(self.device.type, self.dtype if mixed else None, mixed, False)

    def move(self, batch: Batch) -> Batch:
        if self.device.type == "cuda":  # from pinned memory, a copy does not make the host wait
            return tuple(x.pin_memory().to(self.device, non_blocking=True) for x in batch)
        return tuple(x.to(self.device) for x in batch)

    def training_flops(self) -> float:
        """Roughly the arithmetic per second that training achieves here, from a short timing."""
        width = 256 if self.device.type == "cpu" else 1024
        x = torch.ones(4 * width, width, device=self.device, dtype=self.dtype)
        times = []
        for _ in range(30):
            started = time.perf_counter()
            (x @ x[:width].T)[0, 0].item()
            times.append(time.perf_counter() - started)
        matrix_rate = 8 * width**3 / sorted(times)[len(times) // 4]
        # The faster the products, the more the rest of a step counts. These shares were
        # measured on CPUs; the one for GPUs is a cautious guess.
        if self.device.type != "cpu":
            return 0.05 * matrix_rate
        return 1 / (1.3 / matrix_rate + 1 / (190e9 * torch.get_num_threads() ** 0.8))

    def free_bytes(self) -> int:
        if self.device.type == "cuda":
            return torch.cuda.mem_get_info(self.device)[0]
        return psutil.virtual_memory().available

    def describe(self) -> str:
        threads = f", threads {torch.get_num_threads()}" if self.device.type == "cpu" else ""
        return f"{self.device}{threads}, {str(self.dtype).removeprefix('torch.')}"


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
