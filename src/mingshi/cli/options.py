"""The options and the reading step that every command with a corpus shares."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from mingshi.cli.console import note
from mingshi.document import Document

if TYPE_CHECKING:
    from mingshi.corpus.reading import Notes, Options, Reading

CORPUS_HELP = "A file, folder or archive, or a public corpus such as resume. Add :dev or :test for a part."
RAW_HELP = "Text with a document to a line, JSON Lines, a folder of those, or a labelled corpus."


def _option(name: str, metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, **more)


_READABLE = "jsonl, columns, pku, cluener, doccano, label-studio, brat, yedda or text"
_WRITABLE = "jsonl, columns, doccano, label-studio or brat"

Format = Annotated[str | None, _option("--format", "NAME", f"The input's, if it misleads: {_READABLE}.")]
RawFormat = Annotated[str | None, _option("--format", "NAME", "The input's, if it misleads: text or jsonl.")]
Encoding = Annotated[
    str | None, _option("--encoding", "NAME", "The input's, such as gb18030, if it is not recognised.")
]
Offsets = Annotated[
    str | None, _option("--offsets", "UNIT", "code-points or utf-16, if an export cannot settle it.")
]
TagColumn = Annotated[
    int | None, _option("--column", "N", "The column of tags, counted from 1, if there are several.", min=1)
]
OutputFormat = Annotated[str | None, _option("--to", "NAME", f"{_WRITABLE}. By default the suffix decides.")]
Scheme = Annotated[
    str | None, _option("--scheme", "NAME", "Write columns as bio, iob1, bioes, bmes, bilou or bmewo.")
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
