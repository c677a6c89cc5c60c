"""From an Arrow batch to an Arrow batch, with no Python object for a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mingshi.bulk.fields import require_field
from mingshi.bulk.transcode import entity_texts, octets, unpack
from mingshi.compute.jit import Bools
from mingshi.errors import DataError, needs_extra, quote
from mingshi.tagging import Tagger
from mingshi.tagging.finder import Found
from mingshi.text.packed import Packed, offsets_of

with needs_extra("bulk"):
    import pyarrow as pa

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.null())


def with_entities_column(batch: Any, tagger: Tagger, text_field: str, scores: bool) -> Any:
    if not isinstance(batch, pa.RecordBatch | pa.Table):
        raise DataError(f"tag_batch takes a PyArrow RecordBatch or Table, not a {type(batch).__name__}.")
    name = require_field(text_field, batch.schema.names, "text_field")
    texts, nulls, broken = pack_column(batch[name], name)
    if broken.any():
        raise DataError(f"row {broken.argmax() + 1} of the batch: the text is not UTF-8. Decode it first.")
    found = tagger.find(texts, scores=scores)
    lists = entity_lists(found, entity_columns(texts, found, tagger.labels), nulls)
    others = [index for index, other in enumerate(batch.schema.names) if other != "entities"]
    return batch.select(others).append_column("entities", lists)


def pack_column(column: Any, name: str) -> tuple[Packed, Bools, Bools]:
    """A column's texts, and which of them are null or not UTF-8. Those come out empty."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if kind not in _TEXT_TYPES:
        raise DataError(f"the field {quote(name)} holds {kind}, not text. Name the field that has the text.")
    if isinstance(column, pa.ChunkedArray):
        column = (
            column.chunk(0) if column.num_chunks == 1 else column.cast(pa.large_binary()).combine_chunks()
        )
    nulls = np.zeros(len(column), np.bool_)
    if column.null_count or pa.types.is_dictionary(column.type):
        column = column.cast(pa.large_binary())
        nulls, column = column.is_null().to_numpy(zero_copy_only=False), column.fill_null(b"")
    elif column.type != pa.string():
        column = column.cast(pa.large_binary())
    _, offsets, data = column.buffers()
    width = np.int32 if column.type == pa.string() else np.int64
    bounds = np.zeros(len(column) + 1, np.int64)
    if len(column):
        bounds[:] = np.frombuffer(offsets, width, column.offset + len(bounds))[column.offset :]
    texts, broken = unpack(octets(data or b""), bounds)
    return texts, nulls, broken


def entity_columns(texts: Packed, found: Found, labels: Sequence[str]) -> dict[str, Any]:
    names = [label.encode() for label in labels]
    columns = {
        "start": from_numpy(found.starts.astype(np.int32)),
        "end": from_numpy(found.ends.astype(np.int32)),
        "label": _strings(b"".join(names), offsets_of(list(map(len, names)))).take(from_numpy(found.labels)),
        "text": _strings(*entity_texts(texts, found)),
    }
    return columns if found.scores is None else columns | {"score": from_numpy(found.scores)}


def entity_lists(found: Found, columns: dict[str, Any], nulls: Bools | None = None) -> Any:
    entities = pa.StructArray.from_arrays(list(columns.values()), list(columns))
    mask = pa.array(nulls) if nulls is not None and nulls.any() else None
    return pa.ListArray.from_arrays(from_numpy(found.offsets.astype(np.int32)), entities, mask=mask)


def from_numpy(array: np.ndarray) -> Any:
    """`pa.array` would import pandas, if it is installed, which slows the start of a run."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(array))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), buffers)


def _strings(data: Any, bounds: np.ndarray) -> Any:
    if bounds[-1] >= 1 << 31:
        raise DataError("the batch's entities hold over 2 GiB of text. Tag it in smaller batches.")
    return pa.StringArray.from_buffers(
        len(bounds) - 1, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(data)
    )
