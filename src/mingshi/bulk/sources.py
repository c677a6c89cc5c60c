"""The inputs of a run: finding the files, and cutting each into chunks."""

import codecs
import io
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from mingshi.bulk.fields import Fields
from mingshi.bulk.inputs.chunks import Chunk, JsonLines, Refused, Texts
from mingshi.bulk.inputs.csv import csv_chunks
from mingshi.corpus.raw import SUFFIXES, TABLE_SUFFIXES, files_under, raw_format, suffix_of
from mingshi.corpus.source import MAX_LINE, StrPath, display_name, encoding_of, plain_name, read_blocks
from mingshi.errors import DataError, SettingError, describe, printable, quote, suggest

FORMATS = ("text", "jsonl", "csv", "parquet")
MAX_LINE_BYTES = 4 * MAX_LINE

_TOO_LONG = f"the line is over {MAX_LINE_BYTES >> 20} MiB long. Cut it into lines."

# A byte that does not decode becomes one that is never UTF-8, so that only its own record is rejected.
codecs.register_error("mingshi.mark", lambda error: ("\udcff", error.end))

Report = Callable[[int], None]


@dataclass(frozen=True)
class Source:
    path: StrPath
    name: str
    format: str | None = None
    encoding: str | None = None

    @property
    def size(self) -> int | None:
        """None for a pipe, which can be read only once."""
        return Path(self.path).stat().st_size if self.path != "-" and Path(self.path).is_file() else None

    def contents(self) -> Iterator[bytes]:
        """The file's name and bytes, to tell later whether it has changed."""
        yield self.name.encode()
        try:
            with Path(self.path).open("rb") as file:
                yield from iter(lambda: file.read(1 << 18), b"")
        except OSError as error:
            raise DataError(describe(error, "read", self.name)) from error

    def rereadable(self, stack: ExitStack) -> "Source":
        """This source, or a pipe's content in a temporary file."""
        if self.size is not None:
            return self
        copy = Path(stack.enter_context(TemporaryDirectory()), plain_name(self.path).name)
        with copy.open("wb") as file:
            file.writelines(read_blocks(self.path))
        return replace(self, path=copy)

    def chunks(self, fields: Fields, size: int, report: Report = lambda done: None) -> Iterator[Chunk]:
        """Chunks of about `size` bytes, the same at each reading. `report` hears how far the file is read."""
        if self.format == "parquet":
            from mingshi.bulk.inputs.parquet import parquet_chunks

            return parquet_chunks(self.path, self.name, fields, size, report)
        blocks = _as_utf8(read_blocks(self.path, report), self.name, self.encoding)
        if self.format == "csv":
            return csv_chunks(_csv_lines(blocks, self.name), self.name, fields, size)
        return self._line_chunks(blocks, fields, size)

    def _line_chunks(self, blocks: Iterator[bytes], fields: Fields, size: int) -> Iterator[Chunk]:
        head = [b""]
        while not head[-1].strip() and len(head) < 100 and (block := next(blocks, None)) is not None:
            head.append(block)
        first_line = head[-1].lstrip().partition(b"\n")[0].decode(errors="ignore")
        is_text = (self.format or raw_format(self.path, first_line)) == "text"
        if is_text and (fields.text != "text" or fields.id):
            raise SettingError(
                f"{self.name}: is plain text, which has no fields. Name its format with --format."
            )
        number = 1
        for data, whole in _whole_lines(_with_newlines(chain(head, blocks)), size):
            if whole:
                yield (Texts if is_text else JsonLines)(self.name, number, data)
            else:
                yield Refused(self.name, number, _TOO_LONG, data)
            number += data.count(b"\n") if whole else 1


@dataclass(frozen=True)
class Arguments(Source):
    """Texts from the command line, which may hold line breaks."""

    texts: Sequence[str] = ()

    def rereadable(self, stack: ExitStack) -> Source:
        return self

    def chunks(self, fields: Fields, size: int, report: Report = lambda done: None) -> Iterator[Chunk]:
        yield Texts(self.name, 1, "\0".join([*self.texts, ""]).encode(errors="surrogateescape"), b"\0")


def find_sources(paths: Iterable[StrPath], format: str | None, encoding: str | None) -> list[Source]:
    """Each file, and the files under each folder in the order of their names."""
    if format not in (None, *FORMATS):
        raise SettingError(f"{quote(str(format))} is not an input format. {suggest(str(format), FORMATS)}")
    files: list[StrPath] = []
    for path in paths:
        try:
            is_folder = path != "-" and stat.S_ISDIR(Path(path).stat().st_mode)
        except OSError as error:
            raise DataError(f"{describe(error, 'read', path)} Check the path.") from error
        files += (
            files_under(Path(path), () if format else (*TABLE_SUFFIXES, *SUFFIXES)) if is_folder else [path]
        )
    return [
        Source(file, printable(display_name(file)), format or TABLE_SUFFIXES.get(suffix_of(file)), encoding)
        for file in files
    ]


def _as_utf8(blocks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    if not (head := next(blocks, b"")):
        return
    encoding = encoding_of(head, name, encoding)
    if encoding not in ("utf-8", "utf-8-sig"):
        texts = codecs.iterdecode(chain([head], blocks), encoding, "mingshi.mark")
        blocks = (text.encode(errors="surrogateescape") for text in texts)
        try:
            head = next(blocks, b"")
        except UnicodeError as error:
            raise DataError(f"{name}: is not {encoding} ({error}). Name another with --encoding.") from error
    yield head.removeprefix(codecs.BOM_UTF8)
    yield from blocks


def _with_newlines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Make every line end "\\n"."""
    after_return = False
    for block in blocks:
        if after_return:
            block = block.removeprefix(b"\n")
        after_return = block.endswith(b"\r")
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _whole_lines(blocks: Iterable[bytes], size: int) -> Iterator[tuple[bytes, bool]]:
    """Yield (lines, True) for about `size` bytes of whole lines, and (its start, False) for a huge one."""
    held: list[bytes | memoryview] = []
    held_size, skipping = 0, False
    for block in _sliced(blocks, size) if size else blocks:
        if skipping:
            _, end, block = block.partition(b"\n")
            skipping = not end
        held_size += len(block)
        if held_size >= size and (cut := block.rfind(b"\n") + 1):
            yield b"".join([*held, memoryview(block)[:cut]]), True
            held, held_size = [block[cut:]], len(block) - cut
            continue
        held.append(block)
        if held_size > size + MAX_LINE_BYTES:
            lines, end, start = b"".join(held).rpartition(b"\n")
            if end:
                yield lines + end, True
            yield start[:1000], False
            held, held_size, skipping = [], 0, True
    if rest := b"".join(held):
        yield rest if rest.endswith(b"\n") else rest + b"\n", True


def _sliced(blocks: Iterable[bytes], size: int) -> Iterator[bytes]:
    return (block[start : start + size] for block in blocks for start in range(0, len(block), size))


def _csv_lines(blocks: Iterable[bytes], name: str) -> Iterator[str]:
    """Lines with their ends as written, since a line break may be part of a cell."""
    for data, whole in _whole_lines(blocks, 0):
        if not whole:
            raise DataError(f"{name}: {_TOO_LONG}")
        yield from io.StringIO(data.decode(errors="surrogateescape"), newline="")
