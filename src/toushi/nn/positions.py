"""Attention treats its input as a set: shuffle the tokens and the outputs shuffle with them.

Word order therefore has to be put into the vectors themselves, or into attention's scores.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.nn.module import Observable

BUCKETS = 32  # T5's two numbers for relative positions
MAX_DISTANCE = 128


def position_angles(length: int, width: int, base: float = 10000.0) -> Tensor:
    """angle[position, i] = position / 10000^(2i / width), of shape (length, width / 2).

    Think of a clock with width / 2 hands. The first turns one radian per token and each later
    one more slowly, so fast hands tell neighbours apart and slow hands tell distant tokens apart.
    """
    speeds = base ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    return torch.outer(torch.arange(length, dtype=torch.float64), speeds)


class PositionalEncoding(Observable):
    """Adds a vector to each position: the sine and cosine of each angle, or a `learned` one."""

    observed = ("table",)
    table: Tensor  # (max_len, width)

    def __init__(self, d_model: int, max_len: int = 5000, *, learned: bool = False) -> None:
        super().__init__()
        if learned:
            self.table = nn.Parameter(0.02 * torch.randn(max_len, d_model))
        else:
            angles = position_angles(max_len, d_model)
            # Sines go in the even columns and cosines in the odd ones.
            table = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :d_model]
            self.register_buffer("table", table.float(), persistent=False)

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        """(batch, length, width) -> the same. `start` is the position of the first vector."""
        end = start + x.size(1)
        if end > len(self.table):
            raise ValueError(f"{end} positions are more than max_len={len(self.table)}")
        return x + self.observe("table", self.table[start:end])


class RotaryPositions(nn.Module):
    """Turns pairs of coordinates by their position's angles (Su et al., 2021).

    If a query is turned by angle a and a key by angle b, their dot product depends on a - b
    alone. So attention sees how far apart two tokens are, wherever in the text they stand.
    """

    cos: Tensor  # (positions, d_k)
    sin: Tensor

    def __init__(self, d_k: int, base: float = 10000.0) -> None:
        super().__init__()
        self.base = base
        if d_k % 2:
            raise ValueError(f"rotary positions turn pairs, so a head cannot be {d_k} wide")
        self.register_buffer("cos", torch.empty(0, d_k), persistent=False)
        self.register_buffer("sin", torch.empty(0, d_k), persistent=False)
        self.tabulate(512)

    @torch.inference_mode(False)  # a table that grew while predicting must still serve training
    def tabulate(self, length: int) -> tuple[Tensor, Tensor]:
        angles = position_angles(length, self.cos.size(1), self.base)
        cos = torch.cat([angles.cos(), angles.cos()], dim=-1).to(self.cos)
        sin = torch.cat([-angles.sin(), angles.sin()], dim=-1).to(self.sin)
        self.cos, self.sin = cos, sin
        return cos, sin

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        """(batch, heads, length, d_k) -> the same. Coordinate i pairs with i + d_k / 2."""
        end = start + x.size(-2)
        cos, sin = self.cos, self.sin  # another thread may replace them
        if end > min(len(cos), len(sin)):
            cos, sin = self.tabulate(2 * end)
        cos = cos[start:end].to(x.dtype)
        sin = sin[start:end].to(x.dtype)
        # (a, b) -> (a cos - b sin, b cos + a sin); the roll swaps the two halves.
        return x * cos + x.roll(x.size(-1) // 2, dims=-1) * sin


def bucket_distances(distances: Tensor, buckets: int) -> Tensor:
    """Half of the buckets hold one distance each. The others grow wider, up to MAX_DISTANCE.

    With 16 buckets:  0, 1, ..., 7, 8-11, 12-15, 16-22, 23-31, 32-45, 46-63, 64-90, 91 and more.
    """
    half = buckets // 2
    share = (distances.clamp(min=half) / half).log() / math.log(MAX_DISTANCE / half)  # 0 to 1
    wide = (half + (share * half).long()).clamp(max=buckets - 1)
    return torch.where(distances < half, distances, wide)


class RelativePositions(Observable):
    """Each head learns a number for each distance, and adds it to the score (Raffel et al., 2020).

    So a head can prefer "the token before me", whatever the tokens are. An encoder has buckets for
    both directions. A decoder never looks ahead, so it spends them all on the past.
    """

    observed = ("bias",)
    buckets: Tensor  # for each offset, from -MAX_DISTANCE to MAX_DISTANCE

    def __init__(self, n_heads: int, *, causal: bool) -> None:
        super().__init__()
        # Heads start by preferring near tokens, each half as strongly as the one before it. From
        # zeros or noise, a short run hardly learns order.
        steps_away = torch.arange(BUCKETS) % (BUCKETS if causal else BUCKETS // 2)
        self.table = nn.Parameter(-torch.outer(steps_away, 0.5 ** torch.arange(n_heads)))
        offsets = torch.arange(-MAX_DISTANCE, MAX_DISTANCE + 1)  # key's position - query's position
        if causal:
            buckets = bucket_distances((-offsets).clamp(min=0), BUCKETS)
        else:
            buckets = bucket_distances(offsets.abs(), BUCKETS // 2) + (offsets > 0) * (BUCKETS // 2)
        self.register_buffer("buckets", buckets, persistent=False)

    def forward(self, queries: int, keys: int) -> Tensor:
        """Return (1, heads, queries, keys). With a cache, the queries are the last of the keys."""
        positions = torch.arange(keys, device=self.table.device)
        offsets = positions - positions[keys - queries :, None]  # (queries, keys)
        buckets = self.buckets[offsets.clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE]
        return self.observe("bias", F.embedding(buckets, self.table).permute(2, 0, 1)[None])
