"""The picture that frontier.py draws."""

from pathlib import Path
from typing import NamedTuple

from matplotlib import pyplot, ticker

OURS, PEERS = "#b3261e", "#5f6b76"
# Where a name goes, in points from its dot, if the usual place is crowded.
PLACES = {"transformers, float32": (0, -15), "transformers, bfloat16": (-22, 8), "albert": (16, -13)}


class Point(NamedTuple):
    name: str
    speed: float
    f1: float
    is_ours: bool


def draw(points: list[Point], path: Path) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mingshi", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(7.5, 4), layout="constrained")
    for is_ours, colour, marker, label in ((True, OURS, "o", "mingshi"), (False, PEERS, "s", "Peers")):
        own = [point for point in points if point.is_ours == is_ours]
        axes.scatter([p.speed for p in own], [p.f1 for p in own], c=colour, marker=marker, label=label)
        for name, speed, f1, _ in own:
            place = PLACES.get(name, (0, 7))
            axes.annotate(name, (speed, f1), place, textcoords="offset points", ha="center", color=colour)
    axes.set(xscale="log", xlabel="Characters a second, on two cores", ylabel="Test F1 on UNER")
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    axes.margins(0.12)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left", frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
