"""`mingshi embed`."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from mingshi.cli.console import note, progress_bar
from mingshi.cli.models import Threads
from mingshi.cli.options import Encoding, read_corpus
from mingshi.document import Document
from mingshi.errors import DataError
from mingshi.files import refuse_overwrite, replacing

commands = typer.Typer()

_BATCH_CHARACTERS = 1 << 18
_LINES_TO_JUDGE = 200


@commands.command()
def embed(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="TEXT...", help="Raw text, JSON Lines or a corpus in columns; - is standard input."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the three files.")
    ] = Path("vectors"),
    size: Annotated[int, typer.Option(min=1, max=1024, help="The numbers in a vector.")] = 64,
    epochs: Annotated[int, typer.Option(min=1, max=1000, help="Passes over the text.")] = 5,
    min_count: Annotated[int, typer.Option(min=1, help="Rarer tokens get no vector.")] = 5,
    seed: Annotated[int, typer.Option(min=0, max=(1 << 32) - 1)] = 0,
    threads: Threads = None,
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help="text or jsonl, if the content misleads.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Learn character, bigram and word vectors from raw text, for `train --vectors`."""
    from mingshi.neural.vectors import UNITS, file_name, write_vectors
    from mingshi.neural.word2vec import learn_vectors
    from mingshi.text.cutting import Cutter
    from mingshi.text.folding import standard_folding
    from mingshi.text.packed import pack

    paths = {unit: output / file_name(unit) for unit in UNITS}
    for path in paths.values():
        refuse_overwrite(path, *sources)
    documents = chain.from_iterable(_documents(source, format, encoding) for source in sources)
    batches = map(Cutter(standard_folding()).sentences, map(pack, _batches(documents)))
    with ExitStack() as stack, progress_bar("Learning vectors") as report:
        scratch = {unit: stack.enter_context(replacing(path)) for unit, path in paths.items()}
        learnt = learn_vectors(
            batches,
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


def _batches(documents: Iterable[Document]) -> Iterator[list[str]]:
    texts, size = [], 0
    for document in documents:
        texts.append(document.text)
        size += len(document.text) + 1
        if size > _BATCH_CHARACTERS:
            yield texts
            texts, size = [], 0
    yield texts


def _documents(source: str, format: str | None, encoding: str | None) -> Iterable[Document]:
    """Of a corpus in columns, the sentences: taken as raw text, it would give vectors of its tags."""
    from mingshi.corpus import stream
    from mingshi.corpus.layout import find_layout

    rest = stream(source, format=format, encoding=encoding)
    head = list(islice(rest, _LINES_TO_JUDGE))
    if format or not find_layout([document.text for document in head]):
        return chain(head, rest)
    if not Path(source).is_file():
        raise DataError(f"{source}: has a column of tags. Name it as a file, or add --format text.")
    return read_corpus(source, encoding=encoding)
