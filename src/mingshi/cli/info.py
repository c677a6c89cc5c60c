"""`mingshi info`."""

import json
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from mingshi.errors import printable

commands = typer.Typer()


@commands.command()
def info(
    model: Annotated[
        Path | None, typer.Argument(help="A model file. By default, the built-in model.")
    ] = None,
    recipes: Annotated[bool, typer.Option("--recipes", help="List the bundled recipes instead.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the model's card as JSON.")] = False,
) -> None:
    """Show a model's labels, data, settings and terms."""
    if recipes:
        from mingshi.training.settings import recipe_summaries

        for name, summary in recipe_summaries().items():
            print(f"{name:12} {summary}")
        return
    from mingshi.tagging import load

    tagger = load(model)
    card = tagger.model.card
    if as_json:
        print(json.dumps({"labels": tagger.labels, **msgspec.to_builtins(card)}))
        return
    facts = {
        "Model": str(model or "built in"),
        "Recipe": f"{card.recipe}, seed {card.seed}",
        "Labels": ", ".join(f"{label} ({card.entities.get(label, 0):,})" for label in tagger.labels),
        "Trained on": f"{card.documents:,} documents, {card.characters:,} characters",
        "Taught by": card.teacher
        and f"{card.teacher}: {card.model_labelled:,} characters are model-labelled",
        "Dev F1": f"{100 * card.dev['f1']:.2f}" if card.dev else "",
        "Test F1": ", ".join(f"{name} {100 * f1:.1f}" for name, f1 in card.tests.items()),
        "Settings": ", ".join(
            f"{key}={value}" for key, value in card.settings.items() if "\n" not in str(value)
        ),
        "Notice": card.notice,
    }
    for name, fact in facts.items():
        if fact:
            print(f"{name:11} {printable(fact)}")
