"""Output formats. Each turns a chunk into a piece of the file that does not depend on the other pieces."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import msgspec
from xopen import xopen

from mingshi.bulk.chunks import Chunk, Records, raw_records
from mingshi.bulk.fields import ENTITY_FIELDS, Fields
from mingshi.bulk.sources import Source
from mingshi.bulk.tally import Piece, Tally
from mingshi.bulk.transcode import with_entities
from mingshi.errors import DataError
from mingshi.tagging import Tagger
from mingshi.tagging.finder import Found
from mingshi.text.packed import Packed, pack

MAX_COLUMNS = 2000
GUARDED = "cells that a spreadsheet would run as a formula, written with ' in front"

_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?([eE][+-]?\d+)?\Z)([\t\r]|\s*[=+\-@＝＋－＠])", re.ASCII)


@dataclass
class Output:
    """JSON Lines, and the base of the other formats."""

    tagger: Tagger
    fields: Fields
    scores: bool
    compression: str | None

    surveys = False
    _chunk_size = 1 << 19

    @property
    def chunk_size(self) -> int:
        """Bytes of input. A network is slow enough to want smaller chunks, so that every core gets some."""
        return self._chunk_size if self.tagger.model.scorer.kind == "linear" else self._chunk_size // 4

    def survey(self, sources: Sequence[Source]) -> None:
        """Look through the input for whatever must be known before the first byte is written."""

    def opening(self) -> bytes:
        return bytes(self._compressed(b""))

    def piece(self, chunk: Chunk) -> Piece:
        records = chunk.records(self.fields)
        return Piece(self._compressed(self._json_lines(records)), b"", records.rejects, records.tally)

    def placed(self, index: bytes, position: int) -> bytes:
        """A piece's index, now that its place in the file is known."""
        return index

    def closing(self, indexes: bytes) -> bytes:
        return b""

    def _find(self, texts: Packed, records: Records) -> Found:
        found = self.tagger.find(texts, scores=self.scores)
        counts = len(found.offsets) - 1, len(texts.codes), len(found.starts), len(records.rejects)
        records.tally.add(Tally(*counts, str(records.rejects[0]) if records.rejects else ""))
        return found

    def _json_lines(self, records: Records) -> memoryview:
        texts = pack(records.texts)
        found = self._find(texts, records)
        return with_entities(records.lines, texts, found, self.tagger.labels, self.fields.per_entity).data

    def _compressed(self, data: bytes | memoryview) -> bytes | memoryview:
        """Every one of these compressions allows a file to be several whole streams, one after another."""
        if self.compression is None:
            return data
        buffer = io.BytesIO()
        with xopen(buffer, "wb", format=self.compression, threads=0) as file:
            file.write(data)
        return buffer.getvalue()

    def _samples(self, sources: Sequence[Source]) -> Iterator[Chunk]:
        """Enough chunks to show every field: all of JSON Lines, and the first with a record of the rest."""
        for source in sources:
            for chunk in source.chunks(self.fields, self.chunk_size):
                yield chunk
                if chunk.shows_every_field(self.fields):
                    break


@dataclass
class CsvOutput(Output):
    """As Excel wants it: UTF-8 with a byte-order mark, and CRLF. Lists and objects are written as JSON."""

    separator: str = ","
    columns: list[str] = field(default_factory=list)

    surveys = True

    def survey(self, sources: Sequence[Source]) -> None:
        names: list[str] = []
        for chunk in self._samples(sources):
            records = raw_records.decode_lines(chunk.records(self.fields).lines)
            names = column_names([names, *records], chunk)
        per_entity = self.fields.per_entity
        ours = ENTITY_FIELDS[: 5 if self.scores else 4] if per_entity else ["entities"]
        self.columns = [*(names or ["id" if per_entity else "text"]), *ours]

    def opening(self) -> bytes:
        return bytes(self._compressed("\ufeff".encode() + self._table([self.columns])[0]))

    def piece(self, chunk: Chunk) -> Piece:
        records = chunk.records(self.fields)
        rows = raw_records.decode_lines(self._json_lines(records))
        data, guarded = self._table([as_text(row.get(name)) or "" for name in self.columns] for row in rows)
        if guarded:
            records.tally.note(GUARDED, f"{chunk.source}, from line {chunk.first}", guarded)
        return Piece(self._compressed(data), b"", records.rejects, records.tally)

    def _table(self, rows: Iterable[list[str]]) -> tuple[bytes, int]:
        """The rows as CSV, and how many cells had to be guarded."""
        out, guarded = io.StringIO(), 0
        writer = csv.writer(out, delimiter=self.separator)
        for row in rows:
            if any(map(_FORMULA.match, row)):
                guarded += sum(map(bool, map(_FORMULA.match, row)))
                row = [f"'{cell}" if _FORMULA.match(cell) else cell for cell in row]
            writer.writerow(row)
        return out.getvalue().encode(), guarded


def column_names(records: Iterable[Iterable[str]], chunk: Chunk) -> list[str]:
    """Every field that the records have, in the order of first sight."""
    names = list(dict.fromkeys(chain.from_iterable(records)))
    if len(names) > MAX_COLUMNS:
        raise DataError(
            f"{chunk.source}, from line {chunk.first}: the records have over {MAX_COLUMNS:,} fields, "
            "which is too many for a table. Write JSON Lines instead."
        )
    return names


def as_text(value: msgspec.Raw | None) -> str | None:
    """A JSON value in a column of text: a string as itself, and anything else as it was written."""
    if value is None or (written := str(value, "utf-8")) == "null":
        return None
    if not written.startswith('"'):
        return written
    return msgspec.json.decode(value) if "\\" in written else written[1:-1]
