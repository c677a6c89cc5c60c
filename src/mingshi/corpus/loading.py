"""Read a corpus."""

from mingshi.corpus import cluener, columns, jsontext, native, public
from mingshi.corpus.layout import find_layout
from mingshi.corpus.reading import Notes, Options, Reading
from mingshi.corpus.source import StrPath, display_name, read_text
from mingshi.document import Document
from mingshi.errors import DataError


def read(
    path: StrPath,
    *,
    format: str | None = None,
    encoding: str | None = None,
    offsets: str | None = None,
    column: int | None = None,
) -> list[Document]:
    notes = Notes()
    reading = load(path, Options(format, encoding, offsets, column), notes)
    notes.warn()
    return reading.documents


def load(source: StrPath, options: Options, notes: Notes) -> Reading:
    path = public.resolve(source)
    text, name = read_text(path, options.encoding), display_name(path)
    if jsontext.looks_like_json(text):
        reading = Reading("jsonl")
        for place, record in jsontext.records(text, name):
            try:
                document = (cluener if isinstance(record.get("label"), dict) else native).from_record(record)
            except DataError as error:
                raise DataError(f"{place}: {error}") from error
            reading.add(document, place, notes)
        return reading
    if layout := find_layout(text[:20000].split("\n"), options.column):
        return columns.read(text, name, layout, notes)
    raise DataError(f"{name}: is in no known format.")
