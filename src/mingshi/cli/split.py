"""`mingshi split`."""

from pathlib import Path
from typing import Annotated

import typer

from mingshi.cli import options
from mingshi.cli.check import print_sizes
from mingshi.errors import MingshiError, SettingError

commands = typer.Typer()

_SUFFIXES = {"jsonl": ".jsonl", "doccano": ".jsonl", "label-studio": ".json", "brat": ""}


@commands.command()
def split(
    source: Annotated[str, typer.Argument(metavar="FILE", help=options.CORPUS_HELP)],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FOLDER",
            help="Where to write train, dev and test. [default: NAME-split]",
        ),
    ] = None,
    dev: Annotated[float, typer.Option(help="The share for dev; 0 for none.")] = 0.1,
    test: Annotated[float, typer.Option(help="The share for test; 0 for none.")] = 0.1,
    seed: Annotated[int, typer.Option(help="The same seed gives the same split.")] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace the files of an earlier split.")] = False,
    to: options.OutputFormat = None,
    scheme: options.Scheme = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    offsets: options.Offsets = None,
    column: options.TagColumn = None,
) -> None:
    """Divide labelled data into train, dev and test. Labels are balanced, and equal texts stay together."""
    from mingshi.corpus.loading import protect_input
    from mingshi.corpus.reading import Notes, Options
    from mingshi.corpus.splits import split_indices
    from mingshi.corpus.writing import choose_format, save

    shares = _shares(dev, test)
    to, scheme = choose_format("", to, scheme)
    folder = output or Path(f"{Path(source).stem.replace(':', '-').lstrip('-.') or 'corpus'}-split")
    paths = {part: folder / f"{part}{_SUFFIXES.get(to, f'.{scheme}')}" for part in ("train", "dev", "test")}
    for part, path in paths.items():
        protect_input(path, source)
        if path.exists() and not (force and part in shares):
            remedy = "pass --force" if part in shares else "remove it"
            raise MingshiError(f"{path}: is there already. Choose another folder with -o, or {remedy}.")
    notes = Notes()
    reading = options.load_corpus(source, Options(format, encoding, offsets, column, "all"), notes)
    written = {}
    for part, indices in zip(
        shares, split_indices(reading.documents, list(shares.values()), seed), strict=True
    ):
        written[str(paths[part])] = documents = [reading.documents[index] for index in indices]
        save(documents, [reading.places[index] for index in indices], paths[part], to, scheme, notes)
    notes.warn()
    print_sizes(written)


def _shares(dev: float, test: float) -> dict[str, float]:
    if not (dev >= 0 and test >= 0 and 0 < dev + test < 1):
        raise SettingError(f"--dev {dev} and --test {test} must add up to between 0 and 1. Try 0.1 for each.")
    return {
        part: share for part, share in {"train": 1 - dev - test, "dev": dev, "test": test}.items() if share
    }
