"""`mingshi train`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from mingshi.cli.console import note, progress_bar
from mingshi.cli.models import Recipe, SettingList, Threads
from mingshi.cli.options import CORPUS_HELP, Encoding, Format, Offsets, TagColumn
from mingshi.cli.training import Output, Vectors, WordList, checkpoint_of, open_model, plan, read_split

commands = typer.Typer()


@commands.command()
def train(
    source: Annotated[str, typer.Argument(metavar="TRAIN", help=CORPUS_HELP)],
    output: Output = None,
    dev: Annotated[str | None, typer.Option(metavar="DEV", help="A corpus to score the model on.")] = None,
    recipe: Recipe = "crf",
    assignments: SettingList = None,
    vectors: Vectors = None,
    lexicon: WordList = None,
    start_from: Annotated[
        Path | None, typer.Option(metavar="MODEL", help='A model to go on training, or "built-in".')
    ] = None,
    seed: int = 0,
    threads: Threads = None,
    format: Format = None,
    encoding: Encoding = None,
    offsets: Offsets = None,
    column: TagColumn = None,
) -> None:
    """Train a model on labelled text."""
    from mingshi import training

    output, settings = plan(output, recipe, assignments, vectors, source, dev, lexicon)
    earlier = None if start_from is None else open_model(start_from)
    source, documents, dev_documents = read_split(
        source, dev, output, format=format, encoding=encoding, offsets=offsets, column=column
    )
    started = time.perf_counter()
    with progress_bar("Training") as report:
        tagger = training.train(
            documents,
            recipe,
            dev=dev_documents,
            seed=seed,
            lexicon=lexicon,
            start_from=earlier,
            source=source,
            threads=threads,
            progress=report,
            checkpoint=checkpoint_of(output),
            **settings,
        )
    tagger.save(output)
    note(f"Trained in {time.perf_counter() - started:.1f} s, and saved as {output}.")
    if scores := tagger.model.card.dev:
        if dev_documents is None:
            held = len(documents) - tagger.model.card.documents
            note(f"With no --dev, {held:,} documents were held out as dev.")
        names = ("precision", "recall", "F1")
        print("Dev: " + ", ".join(f"{name} {100 * scores[name.lower()]:.2f}" for name in names))
