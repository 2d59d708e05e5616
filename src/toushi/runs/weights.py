"""Write and read a file of tensors, so that a large model is in memory only once."""

import errno
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil
import safetensors.torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from toushi.errors import InputError
from toushi.runs.writer import whole_file_by_name

_RANDOM_FILLS = ("normal_", "uniform_", "kaiming_uniform_")
_MIN_SKIPPED_WEIGHTS = 2**20


def write_tensors(
    path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    """Replace `path` safely. safetensors writes straight from the tensors, and copies none."""
    with whole_file_by_name(path) as draft:
        try:
            safetensors.torch.save_file(tensors, draft, metadata)
        except safetensors.SafetensorError as error:  # it has no other class for a full disk
            raise OSError(errno.EIO, str(error).rpartition("I/O error: ")[2]) from None


class StoredWeights(Mapping[str, Tensor]):
    """The tensors of a file. Each is read when it is asked for."""

    def __init__(self, path: Path) -> None:
        self._file = safetensors.safe_open(path, "pt", backend="pread")
        names = self._file.keys()
        self.shapes = {name: self._file.get_slice(name).get_shape() for name in names}
        self.count = sum(map(math.prod, self.shapes.values()))

    def __getitem__(self, name: str) -> Tensor:
        return self._file.get_tensor(name)

    def __contains__(self, name: object) -> bool:
        return name in self.shapes

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)


class _SkippedInitialisation(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in _RANDOM_FILLS:
            tensor = args[0] if args else kwargs.get("tensor")
            if isinstance(tensor, nn.Parameter) and tensor.numel() >= _MIN_SKIPPED_WEIGHTS:
                return tensor
        return func(*args, **kwargs)


def skipping_initialisation() -> TorchFunctionMode:
    """Inside this block, large parameters get no random values. Load every one of them afterwards.

    Memory that is never written costs nothing, so neither do the matrices that tying replaces.
    """
    return _SkippedInitialisation()


def require_room(name: object, weights: int, copies: int) -> None:
    """Refuse what cannot fit, before the system starts swapping or kills the program."""
    needed = 4 * weights * copies
    free = psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            "no-memory-to-load",
            "{name} has {weights:,} weights or more, and needs {needed:,.1f} GB of memory here. "
            "{free:,.1f} GB is free. Close other programs, or take a smaller model.",
            name=name,
            weights=weights,
            needed=needed / 1e9,
            free=free / 1e9,
        )
