"""What a run trains on: a device and its number format."""

import time
from dataclasses import dataclass

import psutil
import torch

from toushi.config.options import Settings
from toushi.data.batching import Batch
from toushi.devices import choose_device
from toushi.messages import Message
from toushi.training.distributed import World

NARROW = 64
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_DTYPES |= {str(dtype).removeprefix("torch."): dtype for dtype in _DTYPES.values()}


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Choose by what the hardware has, never by a timing, so that a seed gives the same run."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] > 7 else torch.float16
    # Without these instructions a CPU emulates bfloat16, at several times the cost of float32.
    # torch's test for them is private, so a torch may lack it.
    has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    if device.type == "cpu" and has_bfloat16():
        return torch.bfloat16
    return torch.float32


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
            device = choose_device(f"cuda:{world.local_rank}")
            torch.cuda.set_device(device)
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
        """Estimate the arithmetic per second that training achieves here, from a short timing."""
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
        dtype = str(self.dtype).removeprefix("torch.")
        if self.device.type != "cpu":
            return f"{self.device}, {dtype}"
        threads = torch.get_num_threads()
        return Message("on-cpu", "cpu, threads {threads}, {dtype}", threads=threads, dtype=dtype)
