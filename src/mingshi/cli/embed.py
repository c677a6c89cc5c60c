"""`mingshi embed`."""

from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from mingshi.cli.console import note, progress_bar
from mingshi.cli.models import Threads
from mingshi.cli.options import RAW_HELP, Encoding, RawFormat
from mingshi.errors import DataError
from mingshi.files import refuse_overwrite, replacing

commands = typer.Typer()

_BATCH_CHARACTERS = 1 << 18


@commands.command()
def embed(
    sources: Annotated[list[str], typer.Argument(metavar="TEXT...", help=RAW_HELP)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the three files.")
    ] = Path("vectors"),
    size: Annotated[int, typer.Option(min=1, max=1024, help="The numbers in a vector.")] = 64,
    epochs: Annotated[int, typer.Option(min=1, max=1000, help="Passes over the text.")] = 5,
    min_count: Annotated[int, typer.Option(min=1, help="Rarer tokens get no vector.")] = 5,
    seed: Annotated[int, typer.Option(min=0, max=(1 << 32) - 1)] = 0,
    threads: Threads = None,
    format: RawFormat = None,
    encoding: Encoding = None,
) -> None:
    """Learn vectors from raw text. They are of characters, bigrams and words, for `train --vectors`."""
    from mingshi.corpus import raw_texts
    from mingshi.neural.learning.vectors import UNITS, file_name, write_vectors
    from mingshi.neural.learning.word2vec import learn_vectors
    from mingshi.text.batching import batches
    from mingshi.text.cutting import Cutter
    from mingshi.text.folding import standard_folding
    from mingshi.text.packed import pack

    paths = {unit: output / file_name(unit) for unit in UNITS}
    for path in paths.values():
        refuse_overwrite(path, *sources)
    documents = chain.from_iterable(raw_texts(source, format=format, encoding=encoding) for source in sources)
    texts = batches((document.text for document in documents), _BATCH_CHARACTERS)
    sentences = map(Cutter(standard_folding()).sentences, map(pack, texts))
    with ExitStack() as stack, progress_bar("Learning vectors") as report:
        scratch = {unit: stack.enter_context(replacing(path)) for unit, path in paths.items()}
        learnt = learn_vectors(
            sentences,
            dict.fromkeys(UNITS, size),
            epochs=epochs,
            min_count=min_count,
            seed=seed,
            threads=threads,
            progress=report,
        )
        for unit, vectors in learnt.items():
            if not vectors.tokens:
                raise DataError(f"no {unit} occur {min_count} times. Give more text, or lower --min-count.")
            write_vectors(vectors, scratch[unit])
    for unit, vectors in learnt.items():
        note(f"{paths[unit]}: {len(vectors.tokens):,} {unit}")
