"""CSV that a spreadsheet opens as text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mingshi.bulk.fields import ENTITY_FIELDS
from mingshi.bulk.inputs.chunks import Chunk, raw_records
from mingshi.bulk.outputs.jsonl import Output, as_text, column_names
from mingshi.bulk.sources import Source
from mingshi.bulk.tally import Piece

GUARDED = "cells that a spreadsheet would run as a formula, written with ' in front"

_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?([eE][+-]?\d+)?\Z)([\t\r]|\s*[=+\-@＝＋－＠])", re.ASCII)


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
