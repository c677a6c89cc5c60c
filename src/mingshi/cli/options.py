"""The options and the reading step that every command with a corpus shares."""

from typing import Annotated

import typer

from mingshi.cli.console import note
from mingshi.document import Document

CORPUS_HELP = "A file, folder or archive, or a public corpus such as resume or resume:test."

Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="The input's format, if its content misleads: jsonl, columns, pku, cluener, doccano, "
        "label-studio, brat, yedda or text.",
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding", metavar="NAME", help="The input's encoding, such as gb18030, if it is not recognised."
    ),
]
Offsets = Annotated[
    str | None,
    typer.Option(
        "--offsets",
        metavar="UNIT",
        help="What an export's offsets count, if the file cannot settle it: code-points or utf-16.",
    ),
]
TagColumn = Annotated[
    int | None,
    typer.Option(
        "--column",
        metavar="N",
        min=1,
        help="The column of tags to read, counted from 1, if there are several.",
    ),
]


def read_corpus(
    source: str,
    format: str | None = None,
    encoding: str | None = None,
    offsets: str | None = None,
    column: int | None = None,
) -> list[Document]:
    """Read a corpus, and say on standard error what it was taken for and what was repaired."""
    from mingshi.corpus.loading import load
    from mingshi.corpus.reading import Notes, Options
    from mingshi.corpus.source import display_name

    notes = Notes()
    reading = load(source, Options(format, encoding, offsets, column), notes)
    documents = reading.documents
    entities = sum(len(document.entities) for document in documents)
    note(
        f"{display_name(source)}: {reading.describe()}; documents: {len(documents):,}; entities: {entities:,}"
    )
    notes.warn()
    return documents
