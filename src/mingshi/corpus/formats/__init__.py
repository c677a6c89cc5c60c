"""The file formats, a module to each, and the table through which they are recognised, read and written."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from mingshi.corpus.formats import brat, columns, doccano, jsontext, labelstudio, pku, records, yedda
from mingshi.corpus.reading import Notes, Options, Reading
from mingshi.document import Document
from mingshi.errors import DataError, SettingError, quote, suggest


class UnknownFormat(DataError):
    """A text shows no sign of labels in any format."""


class Format(NamedTuple):
    """`read(text, name, options, notes)` may give None, if on a closer look the text is not its own.

    `write(document, place, scheme, notes)` gives one document's bytes, without the last line end.
    """

    read: Callable[[str, str, Options, Notes], Reading | None]
    looks_like: Callable[[str], bool] = lambda text: False
    write: Callable[[Document, str, str, Notes], bytes] | None = None
    cannot_hold: tuple[str, ...] = ()
    frame: tuple[bytes, bytes, bytes] = (b"", b"\n", b"\n")  # Before, between and after the documents.


def _read_plain(text: str, name: str, options: Options, notes: Notes) -> Reading:
    reading = Reading("text")
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            reading.add(Document(line), f"{name}, line {number}", notes)
    return reading


# A text is tried in this order. The JSON formats are told apart by their records.
FORMATS = {
    "jsonl": Format(records.read, jsontext.looks_like_json, partial(records.write, Document.to_dict)),
    "cluener": Format(records.read),
    "doccano": Format(
        records.read,
        write=partial(records.write, doccano.to_record),
        cannot_hold=("unknown stretches", "scores"),
    ),
    "label-studio": Format(
        records.read,
        write=partial(records.write, labelstudio.to_record),
        cannot_hold=("unknown stretches",),
        frame=(b"[\n", b",\n", b"\n]\n"),
    ),
    "columns": Format(columns.read, bool, columns.write, ("unknown stretches", "scores", "meta", "ids")),
    "yedda": Format(yedda.read, yedda.looks_like),
    "pku": Format(pku.read, pku.looks_like),
    "brat": Format(brat.refuse_alone, brat.looks_like, cannot_hold=("unknown stretches", "scores", "meta")),
    "text": Format(_read_plain),
}
_ALIASES = {"conll": "columns", "native": "jsonl", "labelstudio": "label-studio"}


def format_named(name: str, known: Collection[str]) -> str:
    format = name.lower().replace("_", "-")
    format = _ALIASES.get(format, format)
    if format not in known:
        raise SettingError(f"{quote(name)} is not a format that can be used here. {suggest(name, known)}")
    return format


def read_labelled(text: str, name: str, options: Options, notes: Notes) -> Reading:
    if not text or text.isspace():
        return Reading(options.format or "empty")
    for key, format in FORMATS.items():
        chosen = key == options.format if options.format else format.looks_like(text)
        if chosen and (reading := format.read(text, name, options, notes)):
            return reading
    number, line = next((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    cause = f"no tag in column {options.column}" if options.column else "no column of tags like B-ORG"
    raise UnknownFormat(
        f"{name}, line {number}: {quote(line)} has {cause}, and the file is in no other known format. "
        "Name its format with --format; text without labels is --format text."
    )
