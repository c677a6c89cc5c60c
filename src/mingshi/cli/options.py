"""The options and the reading step that every command with a corpus shares."""

from typing import TYPE_CHECKING, Annotated

import typer

from mingshi.cli.console import note
from mingshi.document import Document

if TYPE_CHECKING:
    from mingshi.corpus.reading import Notes, Options, Reading

CORPUS_HELP = "A file, folder or archive, or a public corpus such as resume or resume:test."
RAW_HELP = "Text with a document to a line, JSON Lines, a folder of those, or a labelled corpus."

Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="The input's format, if its content misleads: jsonl, columns, pku, cluener, doccano, "
        "label-studio, brat, yedda or text.",
    ),
]
RawFormat = Annotated[
    str | None, typer.Option("--format", metavar="NAME", help="text or jsonl, if the content misleads.")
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
OutputFormat = Annotated[
    str | None,
    typer.Option(
        "--to",
        metavar="NAME",
        help="The format to write: jsonl, columns, doccano, label-studio or brat. "
        "By default it follows the suffix.",
    ),
]
Scheme = Annotated[
    str | None,
    typer.Option(
        "--scheme",
        metavar="NAME",
        help="Write columns in this scheme: bio, iob1, bioes, bmes, bilou or bmewo.",
    ),
]


def read_corpus(
    source: str,
    format: str | None = None,
    encoding: str | None = None,
    offsets: str | None = None,
    column: int | None = None,
    part: str | None = None,
) -> list[Document]:
    """Read a corpus, and say on standard error what it was taken for and what was repaired.

    `part` is the one to take if the corpus is split and its name does not say: train, dev, test or all.
    """
    from mingshi.corpus.reading import Notes, Options

    notes = Notes()
    documents = load_corpus(source, Options(format, encoding, offsets, column, part), notes).documents
    notes.warn()
    return documents


def load_corpus(source: str, options: "Options", notes: "Notes") -> "Reading":
    from mingshi.corpus.loading import load
    from mingshi.corpus.public import terms
    from mingshi.corpus.source import display_name

    reading = load(source, options, notes)
    entities = sum(len(document.entities) for document in reading.documents)
    sizes = f"documents: {len(reading.documents):,}; entities: {entities:,}"
    note(f"{display_name(source)}: {reading.describe()}; {sizes}")
    if credit := terms(source):
        note(credit)
    return reading
