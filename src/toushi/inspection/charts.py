"""Line charts and heat maps as SVG, in colours that colour-blind readers can tell apart."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from markupsafe import Markup

from toushi.inspection.pages import TEMPLATES, picture_url

# Okabe and Ito's colours. The dashes tell lines apart in print too.
_STROKES = [("#0072b2", "none"), ("#d55e00", "7 3"), ("#009e73", "2 3"), ("#cc79a7", "9 3 2 3")]
_DIVERGING = np.array([(179, 88, 6), (255, 255, 255), (8, 69, 148)])
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 462, 12, 242
_MAX_POINTS = 600  # a longer line is thinned
_MAX_DOTS = 26  # a line of more points has no dots
MAX_LINES = len(_STROKES)

Points = Iterable[tuple[float, float | None]]


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Points]
    log_scale: bool = False  # of the y axis
    x_names: Sequence[str] = ()  # for x = 0, 1, 2 and so on, in place of numbers
    band: Sequence[tuple[float, float, float]] = ()  # x, low and high of an area to shade
    breaks: bool = False  # whether a line stops at a gap
    repeats: Mapping[str, Sequence[Points]] = field(default_factory=dict)  # more lines of a name

    def finite_lines(self) -> dict[str, list[tuple[float, float]]]:
        """Return the finite points of each line that has any, on the y axis's scale."""
        lines = {name: self._keep_finite(points) for name, points in self.lines.items()}
        return {name: points for name, points in lines.items() if points}

    def _keep_finite(self, points: Points) -> list[tuple[float, float]]:
        scale = math.log10 if self.log_scale else float
        lowest = 0 if self.log_scale else -math.inf
        return [(x, scale(y)) for x, y in points if y is not None and lowest < y < math.inf]

    def svg(self) -> Markup:
        groups = {
            name: [line, *filter(None, map(self._keep_finite, self.repeats.get(name, ())))]
            for name, line in self.finite_lines().items()
        }
        points = [point for group in groups.values() for line in group for point in line] or [
            (0, 0)
        ]
        xs = [x for x, _ in points]
        ys = [y for _, y in points] + [y for _, *edges in self.band for y in edges]
        x_axis = _Axis(min(xs), max(*xs, len(self.x_names) - 1), _LEFT, _RIGHT)
        y_axis = _Axis(min(ys), max(ys), _BOTTOM, _TOP, padded=True)
        drawn = []
        for (name, group), (colour, dashes) in zip(groups.items(), _STROKES, strict=False):
            parts = [self._draw_line(line, x_axis, y_axis) for line in group]
            path = "".join(part for part, _ in parts)
            dots = [dot for _, some in parts for dot in some]
            drawn.append(
                {"name": name, "colour": colour, "dashes": dashes, "path": path, "dots": dots}
            )
        lower_edge = [(x, low) for x, low, _ in self.band]
        upper_edge = [(x, high) for x, _, high in reversed(self.band)]
        return _render_svg(
            self,
            x_ticks=self._named_ticks(x_axis) or x_axis.ticks(),
            y_ticks=y_axis.ticks(self.log_scale),
            lines=drawn,
            image=None,
            band=" ".join(
                f"{x_axis.place(x)},{y_axis.place(y)}" for x, y in lower_edge + upper_edge
            ),
        )

    def _draw_line(
        self, points: list[tuple[float, float]], x_axis: "_Axis", y_axis: "_Axis"
    ) -> tuple[str, list[tuple[float, float]]]:
        """Return the line as an SVG path, and the places of its dots."""
        step = math.ceil(len(points) / _MAX_POINTS)
        thinned = points[:-1:step] + points[-1:]
        places = [(x_axis.place(x), y_axis.place(y)) for x, y in thinned]
        gaps = [self.breaks and b[0] - a[0] > step for a, b in pairwise(thinned)]
        moves = zip([True, *gaps], places, strict=True)
        path = "".join(f"M{x} {y}h0" if jumps else f"L{x} {y}" for jumps, (x, y) in moves)
        has_dots = len(places) <= _MAX_DOTS and not self.breaks
        return path, places if has_dots else []

    def _named_ticks(self, axis: "_Axis") -> list[tuple[float, str]]:
        """Return as many of `x_names` as fit side by side, and within the picture."""
        width = 8 * max(map(len, self.x_names), default=0)
        room = min((_RIGHT - _LEFT) // (width + 12), 11) or 1
        step = math.ceil(len(self.x_names) / room) or 1
        named = list(enumerate(self.x_names))[::step]
        return [(axis.place(x), name) for x, name in named if axis.place(x) + width / 2 < 480]


@dataclass(frozen=True)
class HeatMap:
    title: str
    x_label: str
    y_label: str
    values: np.ndarray  # (rows, columns); negative is orange and positive is blue

    def svg(self) -> Markup:
        largest = float(np.abs(self.values).max()) or 1.0
        shares = np.nan_to_num(self.values / largest)
        colours = np.stack([np.interp(shares, [-1, 0, 1], c) for c in _DIVERGING.T], axis=-1)
        rows, columns = self.values.shape
        key = [(f"rgb{(*c,)}", n * largest) for n, c in enumerate(_DIVERGING.tolist(), -1)]
        return _render_svg(
            self,
            x_ticks=_Axis(-0.5, columns - 0.5, _LEFT, _RIGHT).ticks(),
            y_ticks=_Axis(-0.5, rows - 0.5, _TOP, _BOTTOM).ticks(),
            lines=[],
            band="",
            image=picture_url(colours.astype(np.uint8)),
            key=key if self.values.min() < 0 else key[1:],
        )


class _Axis:
    """Maps the values from `low` to `high` onto the pixels from `start` to `end`."""

    def __init__(
        self, low: float, high: float, start: float, end: float, *, padded: bool = False
    ) -> None:
        share = 0.05 if padded else 0
        margin = share * (high - low) if high > low else abs(low) / 2 or 1
        self.low = low - margin
        self.high = high + margin
        self.start = start
        self.end = end

    def place(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self, log_scale: bool = False) -> list[tuple[float, str]]:
        """Return the places and labels of a few round values."""
        if not log_scale:
            return [(self.place(x), _abbreviate(x)) for x in _round_values(self.low, self.high)]
        if self.high - self.low < 2:  # too few powers of ten
            values = _round_values(10**self.low, 10**self.high)
            return [(self.place(math.log10(value)), f"{value:g}") for value in values]
        powers = [power for power in _round_values(self.low, self.high) if power == round(power)]
        return [(self.place(power), f"{10.0**power:g}") for power in powers]


def _abbreviate(value: float) -> str:
    """Write 1500000 as 1.5M, so that it fits beside the axis."""
    if 1e6 <= abs(value) < 1e9:
        return f"{value / 1e6:g}M"
    if 1e9 <= abs(value) < 1e12:
        return f"{value / 1e9:g}G"
    return f"{value:g}"


def _round_values(low: float, high: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * n for n in (1, 2, 5, 10, 20) if (high - low) / (unit * n) <= 6)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _render_svg(chart: Chart | HeatMap, **values: Any) -> Markup:
    box = {"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM}
    return Markup(TEMPLATES.get_template("chart.svg").render(chart=chart, **box, **values))
