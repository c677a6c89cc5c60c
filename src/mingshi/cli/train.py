"""`mingshi train`."""

import time
import tomllib
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from mingshi.cli.console import note, progress_bar
from mingshi.cli.models import Recipe, SettingList, Threads
from mingshi.cli.options import CORPUS_HELP, Encoding, Format, Offsets, TagColumn, read_corpus
from mingshi.errors import SettingError, quote
from mingshi.files import refuse_overwrite, replacing

commands = typer.Typer()


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    if bad := [assignment for assignment in assignments or [] if "=" not in assignment]:
        raise SettingError(f"--set {quote(bad[0])} has no value. Write KEY=VALUE.")
    pairs = (assignment.partition("=") for assignment in assignments or [])
    return {key.strip(): _value(text) for key, _, text in pairs}


def _value(text: str) -> Any:
    """A list is written as in TOML. The recipe's settings give all else its type."""
    try:
        return tomllib.loads(f"value = {text}")["value"] if text.startswith("[") else text
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f'{quote(text)} is not a list. Write one as ["公司", "集团"].') from error


def _unused_name() -> Path:
    names = (Path("model.mingshi" if number == 1 else f"model-{number}.mingshi") for number in count(1))
    return next(name for name in names if not name.exists())


@commands.command()
def train(
    source: Annotated[str, typer.Argument(metavar="TRAIN", help=CORPUS_HELP)],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="MODEL", help="By default, model.mingshi or the next free name."
        ),
    ] = None,
    dev: Annotated[str | None, typer.Option(metavar="DEV", help="A corpus to score the model on.")] = None,
    recipe: Recipe = "crf",
    assignments: SettingList = None,
    vectors: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="word2vec or GloVe vectors, for a neural recipe.")
    ] = None,
    lexicon: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A word list whose matches become features.")
    ] = None,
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
    from mingshi.corpus import default_dev
    from mingshi.corpus.loading import parts_of
    from mingshi.tagging import load
    from mingshi.training.settings import load_settings

    parts, output = parts_of(source), output or _unused_name()
    source, dev = parts.get("train", source), dev or parts.get("dev")
    settings = parse_settings(assignments)
    if vectors:
        settings["vectors"] = vectors
    named = [
        value for value in msgspec.structs.astuple(load_settings(recipe, settings)) if isinstance(value, str)
    ]
    refuse_overwrite(output, source, dev, recipe, lexicon, *named, *vectors or [])
    earlier = None if start_from is None else load(None if str(start_from) == "built-in" else start_from)
    with replacing(output) as scratch:
        documents, dev = read_corpus(source, format, encoding, offsets, column), dev or default_dev(source)
        dev_documents = None if dev is None else read_corpus(dev, format, encoding, offsets, column)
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
                checkpoint=output.with_name(output.name + ".checkpoint"),
                **settings,
            )
        scratch.write_bytes(tagger.model.to_bytes())
    note(f"Trained in {time.perf_counter() - started:.1f} s, and saved as {output}.")
    if scores := tagger.model.card.dev:
        if dev is None:
            held = len(documents) - tagger.model.card.documents
            note(f"With no --dev, {held:,} documents were held out as dev.")
        names = ("precision", "recall", "F1")
        print("Dev: " + ", ".join(f"{name} {100 * scores[name.lower()]:.2f}" for name in names))
