"""Parquet output: one schema for all the input, and a row group for each chunk."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from mingshi.bulk.arrow import entity_columns, entity_lists, from_numpy
from mingshi.bulk.inputs.chunks import Chunk, Records, raw_records
from mingshi.bulk.inputs.parquet import ArrowRows
from mingshi.bulk.outputs import footer
from mingshi.bulk.outputs.jsonl import Output, as_text, column_names
from mingshi.bulk.sources import Source
from mingshi.bulk.tally import Piece
from mingshi.errors import DataError, needs_extra, quote
from mingshi.text.packed import Packed, pack

with needs_extra("bulk"):
    import pyarrow as pa
    import pyarrow.parquet as pq


@dataclass
class ParquetOutput(Output):
    carried: Any = None  # The schema of the columns that come from the input.

    _chunk_size = 1 << 21  # Each becomes a row group.
    surveys = True

    def survey(self, sources: Sequence[Source]) -> None:
        kinds: dict[str, Any] = {}
        for chunk in self._samples(sources):
            for column in self._rows(chunk)[0].schema:
                kinds[column.name] = _common(kinds.get(column.name, column.type), column.type)
            column_names([kinds], chunk)
        self.carried = pa.schema(kinds or {"id" if self.fields.per_entity else "text": pa.string()})

    def opening(self) -> bytes:
        return footer.MAGIC

    def piece(self, chunk: Chunk) -> Piece:
        table, texts, records = self._rows(chunk)
        table = self._tagged(self._conformed(table, chunk), texts, records)
        body, index = self._encoded(table) if len(table) else (b"", b"")
        return Piece(body, index, records.rejects, records.tally)

    def placed(self, index: bytes, position: int) -> bytes:
        return index and footer.placed(index, position)

    def closing(self, indexes: bytes) -> bytes:
        empty = pa.Table.from_batches([], self.carried)
        return footer.joined(self._encoded(self._tagged(empty, pack([]), Records()))[1], indexes)

    def _rows(self, chunk: Chunk) -> tuple[Any, Packed, Records]:
        if isinstance(chunk, ArrowRows):
            return chunk.sifted(self.fields)
        records = chunk.records(self.fields)
        rows = raw_records.decode_lines(records.lines)
        names = column_names(rows, chunk)
        known = {column.name: column.type for column in self.carried or ()}
        columns = {name: _column([row.get(name) for row in rows], known.get(name)) for name in names}
        return pa.table(columns), pack(records.texts), records

    def _conformed(self, table: Any, chunk: Chunk) -> Any:
        columns = []
        for wanted in self.carried:
            column = (
                table[wanted.name] if wanted.name in table.column_names else pa.nulls(len(table), wanted.type)
            )
            try:
                columns.append(column if column.type == wanted.type else column.cast(wanted.type))
            except pa.ArrowException as error:
                raise DataError(
                    f"{chunk.source}: the field {quote(wanted.name)} holds {column.type}, which does not fit "
                    "its type elsewhere in the input. Tag the files one by one, or write JSON Lines."
                ) from error
        return pa.Table.from_arrays(columns, schema=self.carried)

    def _tagged(self, table: Any, texts: Packed, records: Records) -> Any:
        found = self._find(texts, records)
        columns = entity_columns(texts, found, self.tagger.labels)
        if self.fields.per_entity:
            table = table.take(from_numpy(np.arange(len(table)).repeat(np.diff(found.offsets))))
        else:
            columns = {"entities": entity_lists(found, columns)}
        for name, column in columns.items():
            table = table.append_column(name, column)
        return table

    def _encoded(self, table: Any) -> tuple[memoryview, bytes]:
        file = pa.BufferOutputStream()
        inside = "" if self.fields.per_entity else "entities.list.element."
        others = [name for name in self.carried.names if name != "text"]
        pq.write_table(
            table,
            file,
            compression="zstd",
            use_dictionary=[*(name for name in others if name != "id"), f"{inside}label"],
            write_statistics=others,
            write_page_index=False,  # It would hold places in the file.
        )
        return footer.split(memoryview(file.getvalue()).cast("B"))


def _common(one: Any, other: Any) -> Any:
    """A type that holds both: the wider one, or else text."""
    with suppress(pa.ArrowException):
        schemas = [pa.schema({"": one}), pa.schema({"": other})]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    return pa.string()


def _column(values: list[msgspec.Raw | None], known: Any) -> Any:
    """JSON values as numbers or booleans if they all are, exactly; otherwise as text."""
    if known != pa.string():
        with suppress(msgspec.ValidationError, OverflowError, pa.ArrowException):
            array = msgspec.json.encode(values)
            plain = msgspec.json.decode(array, type=list[bool | int | float | None])
            kinds = set(map(type, plain))
            if not (bool in kinds and kinds & {int, float}):
                return pa.array(plain)
    return pa.array(list(map(as_text, values)), pa.string())
