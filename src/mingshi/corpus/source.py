"""The one place where files are opened and bytes become text. The path "-" is standard input."""

import codecs
import io
import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from xopen import xopen

from mingshi.errors import DataError, SettingError, describe, quote

StrPath = str | os.PathLike[str]

MAX_BYTES = 1 << 30  # Of a file, archive or folder that is held in memory, once unpacked.
MAX_LINE = 1 << 24  # Characters.
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")

BLOCK = 1 << 18
_CANDIDATES = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5"]
_SUPERSETS = {"ascii": "utf-8", "big5": "cp950"}
_MIN_CONFIDENCE = 0.02
_NAME_IT = "Name the encoding with --encoding, such as gb18030, big5 or utf-8."


class NotText(DataError):
    """The bytes are in none of the encodings that can be recognised."""


def display_name(path: StrPath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def is_folder(path: StrPath) -> bool:
    """Unlike `Path.is_dir`, this is false of "" and of a name that the system refuses."""
    return os.path.isdir(path)  # noqa: PTH112


def plain_name(path: StrPath) -> Path:
    """The path without the suffix of its compression."""
    return Path(path).with_suffix("") if Path(path).suffix.lower() in COMPRESSED else Path(path)


def read_blocks(path: StrPath, report: Callable[[int], None] | None = None) -> Generator[bytes, None, None]:
    """Unpacked bytes, as they arrive: a pipe is not waited on for a full block.

    `report` hears how many of a file's own, packed bytes have been read.
    """
    opener = partial(nullcontext, sys.stdin.buffer) if path == "-" else partial(Path(path).open, "rb")
    return unpack(opener, display_name(path), report)


def unpack(
    opener: Callable[[], Any], name: str, report: Callable[[int], None] | None = None
) -> Generator[bytes, None, None]:
    try:
        with opener() as raw:
            file: Any = xopen(raw, "rb", threads=0)
            read = 0
            for block in iter(partial(file.read if raw.seekable() else file.read1, BLOCK), b""):
                if report:
                    report(read := raw.tell() if raw.seekable() else read + len(block))
                yield block
    except Exception as error:  # Each decompressor has errors of its own, with no common base.
        if isinstance(error, OSError) and error.errno:
            raise DataError(f"{describe(error, 'read', name)} Check the path.") from error
        raise damaged(name, error) from error


def damaged(name: str, error: Exception) -> DataError:
    return DataError(f"{name}: cannot be unpacked ({error}). Copy or download it again.")


def too_large(name: str) -> DataError:
    return DataError(f"{name}: holds more than {MAX_BYTES >> 20:,} MiB once unpacked. Cut it into parts.")


def limited(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    size = 0
    for block in blocks:
        size += len(block)
        if size > MAX_BYTES:
            raise too_large(name)
        yield block


def read_bytes(path: StrPath) -> bytes:
    """The whole file, unpacked."""
    return b"".join(whole_blocks(path))


def whole_blocks(path: StrPath) -> Iterator[bytes]:
    """The blocks of a file that will be held in memory."""
    if os.path.isfile(path) and Path(path).stat().st_size > MAX_BYTES:  # noqa: PTH113
        raise too_large(display_name(path))
    return limited(read_blocks(path), display_name(path))


def read_text(path: StrPath, encoding: str | None = None) -> str:
    """The whole file, with every line end made "\\n"."""
    return decode(whole_blocks(path), display_name(path), encoding)


def decode(blocks: Iterable[bytes], name: str, encoding: str | None, *, keep_ends: bool = False) -> str:
    """Bytes as one text. With `keep_ends`, line ends and a UTF-8 BOM stay as they are."""
    return "".join(_decode(iter(blocks), name, encoding, keep_ends=keep_ends, whole=True))


@contextmanager
def open_text(path: StrPath, encoding: str | None = None) -> Iterator[Iterator[str]]:
    """Yield the file's lines, without their ends, read as they are asked for. The size has no limit."""
    blocks = read_blocks(path)
    try:
        yield _lines(_decode(blocks, display_name(path), encoding, keep_ends=False, whole=False))
    finally:
        blocks.close()


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    unfinished: list[str] = []
    for piece in pieces:
        *lines, rest = piece.split("\n")
        if lines:
            lines[0] = "".join([*unfinished, lines[0]])
            unfinished.clear()
            yield from lines
        unfinished.append(rest)
    if last := "".join(unfinished):
        yield last


def _decode(
    blocks: Iterator[bytes], name: str, encoding: str | None, *, keep_ends: bool, whole: bool
) -> Iterator[str]:
    head = next(blocks, b"")
    encoding = encoding_of(head, name, encoding)
    encoding = encoding.removesuffix("-sig")
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=not keep_ends)
    line, length, any_length = 1, 0, False
    for index, block in enumerate(chain([head], blocks, [b""])):
        try:
            piece = decoder.decode(block, final=not block)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise DataError(f"{name}, line {line}: a byte here is not {encoding}. {_NAME_IT}") from error
        if index == 0:
            piece = piece if keep_ends else piece.removeprefix("\ufeff")
            any_length = whole and piece.lstrip().startswith(("[", "{"))  # JSON puts a lot in a line.
        first_end = piece.find("\n")
        length += len(piece) if first_end < 0 else first_end
        if length > MAX_LINE and not any_length:
            raise DataError(f"{name}, line {line}: is over {MAX_LINE:,} characters long. Cut it into lines.")
        if first_end >= 0:
            line, length = line + piece.count("\n"), len(piece) - piece.rfind("\n") - 1
        yield piece


def encoding_of(head: bytes, name: str, given: str | None) -> str:
    """The encoding that the user named, or else the one that a file's first bytes show."""
    return _checked(given) if given else _detect(head, name)


def is_archive(head: bytes) -> bool:
    return head[:4] in (b"PK\x03\x04", b"PK\x05\x06") or head[257:262] == b"ustar"


def _detect(head: bytes, name: str) -> str:
    import chardet  # It is slow to load, and Parquet and the server never need it.

    if is_archive(head):
        raise NotText(f"{name}: is an archive or an Excel file, not text. Unpack it, or save it as CSV.")
    guess = chardet.detect(head, include_encodings=_CANDIDATES, no_match_encoding=None)
    if not guess["encoding"] or guess["confidence"] < _MIN_CONFIDENCE:
        raise NotText(f"{name}: is not text, or its encoding cannot be told. {_NAME_IT}")
    encoding = guess["encoding"].lower()
    return _SUPERSETS.get(encoding, encoding)


def _checked(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise SettingError(f"{quote(encoding)} is not a text encoding. {_NAME_IT}") from error
    return codecs.lookup(encoding).name
