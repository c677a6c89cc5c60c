"""The picture that frontier.py draws."""

from pathlib import Path
from typing import NamedTuple

from matplotlib import pyplot, ticker

OURS, PEERS = "#b3261e", "#5f6b76"
# Where a name goes, in points from its dot, if the usual place is crowded.
PLACES = {"albert": (0, -13), "softlexicon": (-12, -13), "python-crfsuite": (0, -13)}


class Point(NamedTuple):
    name: str
    speed: float
    f1: float | None  # With none, the speed is drawn as a line.
    is_ours: bool


def draw(points: list[Point], path: Path) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mingshi", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(7.5, 4), layout="constrained")
    for is_ours, colour, marker, label in ((True, OURS, "o", "mingshi"), (False, PEERS, "s", "Peers")):
        own = [point for point in points if point.is_ours == is_ours and point.f1]
        axes.scatter([p.speed for p in own], [p.f1 for p in own], c=colour, marker=marker, label=label)
        for name, speed, f1, _ in own:
            place = PLACES.get(name, (0, 7))
            axes.annotate(name, (speed, f1), place, textcoords="offset points", ha="center", color=colour)
    for name, speed, *_ in (point for point in points if not point.f1):
        axes.axvline(speed, color=PEERS, linestyle="--", linewidth=1)
        axes.text(
            speed, 0.04, name, color=PEERS, rotation=90, ha="right", transform=axes.get_xaxis_transform()
        )
    axes.set(xscale="log", xlabel="Characters a second, on two cores", ylabel="Test F1 on UNER")
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    axes.margins(0.12)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
