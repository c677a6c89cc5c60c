"""Recognise a text's format and hand it to its reader."""

from mingshi.corpus import brat, columns, jsontext, pku, records, yedda
from mingshi.corpus.layout import find_layout
from mingshi.corpus.reading import Notes, Options, Reading
from mingshi.document import Document
from mingshi.errors import DataError, SettingError, quote, suggest

READABLE = (*records.FORMATS, "columns", "pku", "brat", "yedda", "text")

_ALIASES = {"conll": "columns", "native": "jsonl", "labelstudio": "label-studio"}
_SAMPLES, _SAMPLE_SIZE = 8, 2000


class UnknownFormat(DataError):
    """A text shows no sign of labels in any format."""


def format_named(name: str, known: tuple[str, ...]) -> str:
    format = name.lower().replace("_", "-")
    format = _ALIASES.get(format, format)
    if format not in known:
        raise SettingError(f"{quote(name)} is not a format that can be used here. {suggest(name, known)}")
    return format


def read_labelled(text: str, name: str, options: Options, notes: Notes) -> Reading:
    format = options.format
    if format == "text":
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        return Reading(
            "text", "", [Document(line) for _, line in lines], [f"{name}, line {n}" for n, _ in lines]
        )
    if not text or text.isspace():
        return Reading(format or "empty")
    if format in records.FORMATS or (format is None and jsontext.looks_like_json(text)):
        return records.read(text, name, options, notes)
    sample = _sample(text)
    if format in (None, "columns") and (layout := find_layout(sample, options.column)):
        return columns.read(text, name, layout, notes)
    if format == "yedda" or (format is None and yedda.looks_like(text)):
        return yedda.read(text, name, notes)
    if format == "pku" or (format is None and pku.looks_like(sample)):
        return pku.read(text, name, notes)
    if format == "brat" or brat.looks_like(text[:_SAMPLE_SIZE]):
        raise DataError(f"{name}: brat needs NAME.ann and NAME.txt side by side. Put both in one folder.")
    number, line = next((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    cause = (
        "has no column of tags like B-ORG"
        if options.column is None
        else f"has no tag in column {options.column}"
    )
    raise UnknownFormat(
        f"{name}, line {number}: {quote(line)} {cause}, and the file is in no other known format. "
        "Name its format with --format; text without labels is --format text."
    )


def _sample(text: str) -> list[str]:
    """Lines from all through the text, since its top may hold no entity."""
    if len(text) <= _SAMPLES * _SAMPLE_SIZE:
        return text.split("\n")
    lines = []
    for start in range(0, len(text), len(text) // _SAMPLES + 1):
        stretch = text[start : start + _SAMPLE_SIZE].split("\n")
        lines += stretch[bool(start) : -1] or stretch
    return lines
