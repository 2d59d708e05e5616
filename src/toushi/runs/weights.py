"""A file of weights, written and read a tensor at a time, so that a large model is held once."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import psutil
import safetensors.torch
import torch
from torch import Tensor

from toushi.errors import InputError


def write_weights(file: BinaryIO, weights: Mapping[str, Tensor]) -> None:
    """safetensors' own `save` makes two copies of everything, and `save_file` takes no open file.

    The format is the length of a JSON header, that header, and the tensors' bytes.
    """
    if any(x.dtype != torch.float32 for x in weights.values()):  # as with a batch norm's count
        file.write(safetensors.torch.save(dict(weights)))
        return
    entries, start = {}, 0
    for name, x in weights.items():
        entries[name] = {
            "dtype": "F32",
            "shape": x.shape,
            "data_offsets": [start, start + x.nbytes],
        }
        start += x.nbytes
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    file.write(len(header).to_bytes(8, "little") + header)
    for x in weights.values():
        file.write(x.numpy().tobytes())


class StoredWeights(Mapping[str, Tensor]):
    """Each is read when it is asked for."""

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


def require_room(name: object, weights: int, copies: int) -> None:
    """Refuse what cannot fit, before the system starts swapping or kills the program."""
    if (needed := 4 * weights * copies) > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{name} has {weights:,} weights or more, and needs {needed / 1e9:,.1f} GB of memory "
            f"here. {free / 1e9:,.1f} GB is free. Close other programs, or take a smaller model."
        )
