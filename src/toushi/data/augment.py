"""Small random changes to a whole batch of pictures, so that none is ever seen twice."""

import numpy as np
import torch
from torch import Tensor


def augmented(pixels: Tensor, generator: np.random.Generator, *, flips: bool) -> Tensor:
    """Shift each picture by up to a twelfth of its side, and mirror half of them if `flips`.

    (batch, size, size, 3) -> the same. Both are only a choice of rows and columns, so one lookup
    does it all. Pixels from beyond the edge repeat the edge.
    """
    batch, size = pixels.shape[:2]
    reach = size // 12
    shifts = torch.from_numpy(generator.integers(-reach, reach + 1, size=(2, batch, 1)))
    rows, columns = (torch.arange(size) + shifts).clamp(0, size - 1)  # each (batch, size)
    if flips:
        mirrored = torch.from_numpy(generator.random((batch, 1)) < 0.5)
        columns = torch.where(mirrored, columns.flip(1), columns)
    first_rows = torch.arange(batch)[:, None] * size
    places = (first_rows + rows)[:, :, None] * size + columns[:, None, :]
    return pixels.flatten(0, 2).index_select(0, places.flatten()).view_as(pixels)
