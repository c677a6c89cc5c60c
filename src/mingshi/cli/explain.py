"""`mingshi explain`."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from mingshi.cli.console import note
from mingshi.cli.models import ModelPath
from mingshi.errors import printable, quote

commands = typer.Typer()

_HEAT = (231, 230, 229, 228, 221, 215, 209, 203)  # A terminal's colours from white to red.


@commands.command()
def explain(
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...")] = None,
    model: ModelPath = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many reasons to show for each.")] = 8,
) -> None:
    """Show what decided each entity or, given no text, what most favours each label."""
    from mingshi.analysis import explain as library
    from mingshi.tagging import load

    def show(heading: str, reasons: list[library.Reason]) -> None:
        print(printable(heading))
        for reason in reasons[:top]:
            subject = f"{reason.where} {reason.tag}".strip()
            print(printable(f"  {reason.weight:+6.2f}  {subject}: {reason.feature}").replace("\n", "\\n"))

    tagger = load(model)
    if not texts:
        for label, reasons in library.strongest(tagger, top).items():
            show(label, reasons)
    for text in texts or []:
        explanations = library.explain(tagger, text)
        if text and (levels := library.levels(tagger, text)):
            print(f"Levels of attention, 0 to {levels.highest}", *_heat_map(text, *levels), sep="\n")
        if not explanations:
            note(f"No entity in {quote(text)}.")
        for found in explanations:
            e = found.entity
            rival = ", ".join(f"{other.label} {quote(other.text)}" for other in found.rival) or "no entity"
            show(
                f"{e.label} {quote(e.text)} [{e.start}, {e.end}), score {e.score:.2f}, "
                f"leads {rival} by {found.margin:.2f}",
                found.reasons,
            )


def _heat_map(text: str, levels: Sequence[int], highest: int) -> Iterator[str]:
    """Lines of characters, in colour on a terminal, each over a line of their levels."""
    from rich.cells import cell_len

    coloured, columns = (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR"),
        shutil.get_terminal_size().columns,
    )
    above = below = ""
    for character, level in zip(text, levels, strict=True):
        shown = " " if character.isspace() else printable(character)
        width = max(cell_len(shown), len(str(highest)) + 1)
        if below and len(below) + width > columns - 2:
            yield from (f"  {above}", f"  {below.rstrip()}")
            above = below = ""
        cell, colour = (
            shown + " " * (width - cell_len(shown)),
            _HEAT[level * (len(_HEAT) - 1) // max(highest, 1)],
        )
        above += f"\x1b[38;5;16;48;5;{colour}m{cell}\x1b[0m" if coloured else cell
        below += str(level).ljust(width)
    yield from (f"  {above}", f"  {below.rstrip()}")
