"""`mingshi explain`."""

from typing import Annotated

import typer

from mingshi.cli.console import note
from mingshi.cli.models import ModelPath
from mingshi.errors import printable, quote

commands = typer.Typer()


@commands.command()
def explain(
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...")] = None,
    model: ModelPath = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many features to show for each.")] = 8,
) -> None:
    """Show the features that decided each entity or, given no text, each label's strongest features."""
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
