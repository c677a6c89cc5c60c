"""Joining Parquet files end to end, without decoding their rows.

PyArrow writes a file on one thread and cannot append to one. So each worker writes a small whole file; we
keep their bodies, and give the result one footer that lists every row group at its new place. A footer is a
Thrift struct in the compact protocol, held here as {field id: (type, value)}. The ids are parquet.thrift's.
"""

import io
from collections.abc import Iterator
from typing import IO, Any

MAGIC = b"PAR1"

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = *range(1, 10), 12
_FILE_ROWS, _FILE_GROUPS = 3, 4
_GROUP_COLUMNS, _GROUP_ROWS, _GROUP_OFFSET, _GROUP_ORDINAL = 1, 3, 5, 7
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3
_PAGE_OFFSETS = (9, 10, 11)

Struct = dict[int, tuple[int, Any]]


def split(file: memoryview) -> tuple[memoryview, bytes]:
    """A whole file's body and footer."""
    start = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
    return file[len(MAGIC) : start], bytes(file[start:-8])


def placed(footer: bytes, position: int) -> bytes:
    """The row groups of a footer whose body now starts at `position`."""
    groups = _read(io.BytesIO(footer), _STRUCT)[_FILE_GROUPS][1][1]
    for group in groups:
        group.pop(_GROUP_ORDINAL, None)
        places = [(group, _GROUP_OFFSET)]
        for chunk in group[_GROUP_COLUMNS][1][1]:
            places += [(chunk, _CHUNK_OFFSET), *((chunk[_CHUNK_METADATA][1], id_) for id_ in _PAGE_OFFSETS)]
        for struct, id_ in places:
            if struct.get(id_, (_I64, 0))[1]:
                struct[id_] = _I64, struct[id_][1] + position - len(MAGIC)
    return b"".join(_write(group, _STRUCT) for group in groups)


def joined(template: bytes, placed_groups: bytes) -> bytes:
    """The end of a file that has the template footer's schema and these row groups."""
    stream, groups, rows = io.BytesIO(placed_groups), [], 0
    while (start := stream.tell()) < len(placed_groups):
        rows += _read(stream, _STRUCT)[_GROUP_ROWS][1]
        groups.append(placed_groups[start : stream.tell()])
    struct = _read(io.BytesIO(template), _STRUCT)
    footer = _write(struct | {_FILE_ROWS: (_I64, rows), _FILE_GROUPS: (_LIST, (_STRUCT, groups))}, _STRUCT)
    return footer + len(footer).to_bytes(4, "little") + MAGIC


def _read(stream: IO[bytes], kind: int) -> Any:
    if kind in (_I16, _I32, _I64):
        zigzag = _read_varint(stream)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == _STRUCT:
        return dict(_read_fields(stream))
    if kind == _LIST:
        size, inner = divmod(stream.read(1)[0], 16)
        return inner, [_read(stream, inner) for _ in range(size if size < 15 else _read_varint(stream))]
    return stream.read(_read_varint(stream) if kind == _BINARY else 8 if kind == _DOUBLE else 1)


def _read_fields(stream: IO[bytes]) -> Iterator[tuple[int, tuple[int, Any]]]:
    id_ = 0
    while header := stream.read(1)[0]:
        step, kind = divmod(header, 16)
        id_ = id_ + step if step else _read(stream, _I16)
        yield id_, (kind, b"" if kind in (_TRUE, _FALSE) else _read(stream, kind))


def _read_varint(stream: IO[bytes]) -> int:
    number = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def _write(value: Any, kind: int) -> bytes:
    if isinstance(value, bytes):  # Also a struct that is already written.
        return _varint(len(value)) + value if kind == _BINARY else value
    if kind == _LIST:
        inner, items = value
        header = bytes([min(len(items), 15) << 4 | inner]) + (
            _varint(len(items)) if len(items) >= 15 else b""
        )
        return header + b"".join(_write(item, inner) for item in items)
    if kind != _STRUCT:
        return _varint(value << 1 ^ value >> 63)
    parts, last = [], 0
    for id_, (inner, item) in value.items():
        header = bytes([id_ - last << 4 | inner]) if id_ - last < 16 else bytes([inner]) + _write(id_, _I16)
        parts += [header, _write(item, inner)]
        last = id_
    return b"".join(parts) + b"\0"


def _varint(number: int) -> bytes:
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])
