"""Arrays too large for memory, in temporary files that the system pages in as needed."""

import tempfile
import weakref

import numpy as np
from numpy.typing import DTypeLike

from toushi.errors import writing_to


class ScratchArray:
    """Call `extend` until all is in, and then `mapped`."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = dtype
        with writing_to("The temporary folder (TMPDIR)"):
            self._place = f"The temporary folder {tempfile.gettempdir()} (TMPDIR)"
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def extend(self, values: np.ndarray) -> None:
        rest = memoryview(values.astype(self.dtype, copy=False).tobytes())
        with writing_to(self._place):
            while rest:
                rest = rest[self._file.write(rest) :]

    def mapped(self) -> np.ndarray:
        """All the values, in one dimension."""
        return np.asarray(np.memmap(self._file, self.dtype, "r"))
