"""Parquet files as chunks of Arrow rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mingshi.bulk.arrow import from_numpy, pack_column
from mingshi.bulk.fields import REPLACED, Fields
from mingshi.bulk.inputs.chunks import Chunk, Records
from mingshi.bulk.tally import Reject
from mingshi.corpus.source import StrPath
from mingshi.errors import DataError, located, needs_extra
from mingshi.text.packed import Packed

with needs_extra("bulk"):
    import pyarrow as pa
    import pyarrow.parquet as pq

# Repeated texts are stored once, so a file's size understates its rows'. Read few at a time, and gather them.
_MAX_ROWS_AT_ONCE = 8192
_json = msgspec.json.Encoder(enc_hook=str, decimal_format="number")


@dataclass
class ArrowRows(Chunk):
    table: Any  # Under the fields' output names.
    replaced: bool

    def sifted(self, fields: Fields) -> tuple[Any, Packed, Records]:
        """The good rows' output columns and texts, and an account of the others."""
        table, account = self.table, Records()
        texts, nulls, broken = pack_column(table["text"], fields.text)
        numbers = np.arange(self.first, self.first + len(table))
        if (bad := nulls | broken).any():
            others = _python_rows(table.drop_columns("text").take(from_numpy(np.flatnonzero(bad))))
            for number, null, row in zip(numbers[bad].tolist(), nulls[bad], others, strict=True):
                reason = f"the text is {'null' if null else 'not UTF-8'}. Correct the row or remove it."
                account.rejects.append(Reject(self.source, number, reason, _json.encode(row).decode()))
            table, numbers = table.take(from_numpy(np.flatnonzero(~bad))), numbers[~bad]
            texts = Packed(texts.codes, texts.offsets[np.append(True, ~bad)])
        if self.replaced and len(table):
            account.tally.note(REPLACED, f"{self.source}, row {numbers[0]}", len(table))
        return self._shaped(table, numbers, fields), texts, account

    def records(self, fields: Fields) -> Records:
        table, texts, records = self.sifted(fields)
        try:
            records.texts, records.lines = texts.strings(), _json.encode_lines(_python_rows(table))
        except (ValueError, OverflowError) as error:
            raise DataError(
                f"{self.source}, from row {self.first}: a value cannot be written as text ({error}). "
                "Write Parquet instead."
            ) from error
        return records

    def shows_every_field(self, fields: Fields) -> bool:
        return len(self.sifted(fields)[0]) > 0

    def _shaped(self, table: Any, numbers: np.ndarray, fields: Fields) -> Any:
        text = table["text"]
        if not fields.per_entity:
            if text.type in (pa.string(), pa.large_string()):
                return table
            return table.set_column(table.column_names.index("text"), "text", text.cast(pa.string()))
        if "id" not in table.column_names:
            ids = [fields.default_id(self.source, number) for number in numbers.tolist()]
            table = table.add_column(
                0, "id", pa.array(ids, pa.string() if fields.several_files else pa.int64())
            )
        return table.drop_columns("text")


def _python_rows(table: Any) -> list[dict[str, Any]]:
    for index, column in enumerate(table.schema):
        if getattr(column.type, "unit", None) == "ns":  # Finer than Python's datetime.
            table = table.set_column(index, column.name, table[index].cast(pa.string()))
    return table.to_pylist()  # type: ignore[no-any-return]


def parquet_chunks(
    path: StrPath, source: str, fields: Fields, size: int, report: Callable[[int], None]
) -> Iterator[ArrowRows]:
    try:
        with (
            located(lambda: source),
            pq.ParquetFile(Path(path), buffer_size=1 << 18, pre_buffer=False) as file,
        ):
            schema, first = file.schema_arrow, 1
            if len(set(schema.names)) < len(schema):
                raise DataError("two columns have the same name. Rename one.")
            replaced = "entities" in schema.names and hasattr(schema.field("entities").type, "value_field")
            kept = [name for name in schema.names if not (replaced and name == "entities")]
            names = list(fields.renaming(kept).values())
            pack_column(pa.nulls(0, schema.field(kept[names.index("text")]).type), fields.text)
            for batches in _gathered(file, size):
                table = pa.Table.from_batches(batches, schema).select(kept).rename_columns(names)
                report(Path(path).stat().st_size * (first - 1 + len(table)) // max(file.metadata.num_rows, 1))
                yield ArrowRows(source, first, table, replaced)
                first += len(table)
    except (pa.ArrowException, OSError) as error:
        raise DataError(
            f"{source}: cannot be read as Parquet ({error}). Check it, or copy it again."
        ) from error


def _gathered(file: Any, size: int) -> Iterator[list[Any]]:
    """Lists of batches of about `size` bytes. The last may be empty."""
    batches, room = [], size
    for group in range(file.num_row_groups):
        about = file.metadata.row_group(group)
        rows = min(max(size * about.num_rows // max(4 * about.total_byte_size, 1), 1), _MAX_ROWS_AT_ONCE)
        for batch in file.iter_batches(rows, [group], use_threads=False):
            batches.append(batch)
            if (room := room - batch.get_total_buffer_size()) <= 0:
                yield batches
                batches, room = [], size
    yield batches
