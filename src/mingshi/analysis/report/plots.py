"""Lay out line plots, which a template draws as inline SVG."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

Point = tuple[float, float]

_MOST_TICKS = 6


class Line(NamedTuple):
    name: str
    points: list[Point]
    dashed: bool = False
    colour: int = 0  # Its number in the page's palette.
    notes: Sequence[str] = ()  # One for each point.


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    logarithmic: bool

    @classmethod
    def over(cls, values: Sequence[float], *, logarithmic: bool = False, whole: bool = False) -> "Axis":
        """Round ticks from below the lowest value to above the highest."""
        low, high = min(values), max(values)
        if logarithmic and low > 0:
            first, last = math.floor(math.log10(low)), math.floor(math.log10(high))
            ticks = [digit * 10.0**power for power in range(first, last + 2) for digit in (1, 2, 5)]
            ticks = ticks[::3] if last - first > 2 else ticks
            start = max(bisect_right(ticks, low) - 1, 0)
            return cls(ticks[start : max(bisect_left(ticks, high), start + 1) + 1], True)
        rough = max(((high - low) or abs(high) or 1) / _MOST_TICKS, whole)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * digit for digit in (1, 2, 5, 10) if unit * digit >= rough)
        first = math.floor(low / step)
        return cls([n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)], False)

    def place(self, value: float) -> float:
        """From 0 at the first tick to 1 at the last."""
        low, at, high = map(math.log if self.logarithmic else float, (self.ticks[0], value, self.ticks[-1]))
        return (at - low) / (high - low)

    def labels(self) -> list[tuple[float, str]]:
        return [(self.place(tick), f"{tick:,.10g}") for tick in self.ticks]


class Plot(NamedTuple):
    title: str
    x_name: str
    y_name: str
    lines: list[Line]
    x: Axis
    y: Axis
    note: str


def plot(
    title: str, x_name: str, y_name: str, lines: Sequence[Line], *, log: str = "", note: str = ""
) -> Plot | None:
    """None if there is nothing to draw. `log` names the logarithmic axes: "x", "y" or both."""
    finite = [line._replace(points=[p for p in line.points if math.isfinite(p[1])]) for line in lines]
    if not (drawn := [line for line in finite if line.points]):
        return None
    xs, ys = zip(*(point for line in drawn for point in line.points), strict=True)
    x = Axis.over(xs, logarithmic="x" in log, whole=all(isinstance(value, int) for value in xs))
    return Plot(title, x_name, y_name, drawn, x, Axis.over(ys, logarithmic="y" in log), note)
