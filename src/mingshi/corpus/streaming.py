"""Raw input for a tagger, read lazily."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from mingshi.corpus.native import decode_record
from mingshi.corpus.source import StrPath, display_name, open_text, plain_name
from mingshi.document import Document
from mingshi.errors import DataError, SettingError, quote

_RECORD = re.compile(r'\s*\{\s*"')
_SPREAD_JSON = re.compile(r'\s*(\[\s*\{\s*".*|\[\s*\{?|\{)\s*')
_MAX_LEADING_BLANKS = 1000


def stream(
    path: StrPath,
    *,
    format: str | None = None,
    encoding: str | None = None,
    on_error: Callable[[DataError], None] | None = None,
) -> Iterator[Document]:
    """The documents of plain text, one to a line, or of JSON Lines with "text". `format` is text or jsonl.

    A blank line is an empty document in plain text, and is passed over in JSON Lines. A bad record raises a
    DataError that gives its line; or, with `on_error`, is handed to that while the stream goes on.
    """
    if format not in (None, "text", "jsonl"):
        raise SettingError(f"{quote(str(format))} is not a format of raw input. Choose text or jsonl.")
    with open_text(path, encoding) as rest:
        head = [""]
        for line in rest:
            head.append(line)
            if line.strip() or len(head) > _MAX_LEADING_BLANKS:
                break
        lines = chain(head[1:], rest)
        if (format or raw_format(path, head[-1])) == "text":
            yield from map(Document, lines)
        else:
            yield from _records(lines, display_name(path), on_error)


def raw_format(path: StrPath, first_line: str) -> str:
    if _SPREAD_JSON.fullmatch(first_line):
        raise DataError(
            f"{display_name(path)}: is JSON, but not one record to a line. Make it so with "
            "`mingshi convert FILE -o FILE.jsonl`, or take it as plain text with --format text."
        )
    named_so = plain_name(path).suffix.lower() in (".jsonl", ".ndjson")
    return "jsonl" if named_so or _RECORD.match(first_line) else "text"


def _records(
    lines: Iterable[str], name: str, on_error: Callable[[DataError], None] | None
) -> Iterator[Document]:
    for number, line in enumerate(lines, 1):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        try:
            yield decode_record(line, labelled=False)
        except DataError as error:
            located = DataError(f"{name}, line {number}: {error}")
            if on_error is None:
                raise located from error
            on_error(located)
