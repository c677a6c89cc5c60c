"""Files of vectors, as word2vec and GloVe write them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from mingshi.compute.jit import Floats
from mingshi.corpus.source import open_text, plain_name, read_blocks
from mingshi.errors import DataError, SettingError, quote, warn

Unit = Literal["characters", "bigrams", "words"]
UNITS: tuple[Unit, ...] = ("characters", "bigrams", "words")
MAX_WIDTH = 4096
MAX_NUMBERS = 1 << 28  # That are kept from one file: 1 GiB.

_SHAPE = "Each line must hold a token and its numbers, as word2vec and GloVe write them."
_CUT_SHORT = "It was cut short: copy it again, or correct that line."
_LARGEST = 1e6
_HEADER = re.compile(r" *([0-9]{1,12}) +([1-9][0-9]{0,8})")
_GAP = re.compile(" +")  # Not any white space: an ideographic space can be a token.
_NUMBER = re.compile(r"-?[0-9]*\.[0-9]+(e-?[0-9]+)?")


class Vectors(NamedTuple):
    tokens: list[str]  # The commonest first.
    matrix: Floats  # [tokens, width]


def write_vectors(vectors: Vectors, path: Path) -> None:
    """In word2vec's text format."""
    numbers = " %.5f" * vectors.matrix.shape[1]
    with path.open("w", encoding="utf-8", newline="\n") as file:
        print(*vectors.matrix.shape, file=file)
        for token, row in zip(*vectors, strict=True):
            print(token + numbers % tuple(row.tolist()), file=file)


def read_vectors(paths: Iterable[str], wanted: Sequence[Unit]) -> dict[Unit, tuple[Path, Vectors]]:
    """Read files, and the `wanted` files of folders that `mingshi embed` wrote. Say what each one holds."""
    found: dict[Unit, tuple[Path, Vectors]] = {}
    for path in chain.from_iterable(_files(Path(path), wanted) for path in paths):
        binary = plain_name(path).suffix.lower() == ".bin"
        vectors = _collect(_binary_rows(path) if binary else _text_rows(path), path)
        unit = next((unit for unit in UNITS if path.name == file_name(unit)), _unit(vectors.tokens))
        if unit in found:
            raise SettingError(f"{found[unit][0]} and {path}: both hold vectors of {unit}. Give one of them.")
        found[unit] = path, vectors
    return found


def file_name(unit: Unit) -> str:
    return f"{unit}.vec"


def _files(path: Path, wanted: Sequence[Unit]) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (path / file_name("characters")).exists():
        raise DataError(
            f"{path}: is not a folder that `mingshi embed` wrote. Name the file of vectors itself."
        )
    return [path / file_name(unit) for unit in wanted]


def _unit(tokens: Sequence[str]) -> Unit:
    """Published files of characters or bigrams also hold a few tokens such as </s>."""
    length, count = Counter(map(len, tokens)).most_common(1)[0]
    return UNITS[length - 1] if length <= 2 and count >= 0.9 * len(tokens) else "words"


def _collect(rows: Iterable[tuple[str, Floats]], path: Path) -> Vectors:
    tokens: list[str] = []
    numbers = bytearray()
    for token, row in rows:
        if len(numbers) >= 4 * MAX_NUMBERS:
            warn(f"{path}: only the first {len(tokens):,} vectors, {len(numbers) >> 20:,} MiB, are read.")
            break
        tokens.append(token)
        numbers += row.data
    if not tokens:
        raise DataError(f"{path}: holds no vectors. {_SHAPE}")
    matrix = np.frombuffer(numbers, np.float32).reshape(len(tokens), -1)
    if matrix.shape[1] > MAX_WIDTH:
        raise DataError(
            f"{path}: its vectors have {matrix.shape[1]:,} numbers, and the limit is {MAX_WIDTH:,}."
        )
    if not (sound := (abs(matrix) < _LARGEST).all(axis=1)).all():
        raise DataError(
            f"{path}: the vector of {quote(tokens[sound.argmin()])} is huge or undefined. Remove it."
        )
    return Vectors(tokens, matrix)


def _text_rows(path: Path) -> Iterator[tuple[str, Floats]]:
    promised, width, count = None, 0, 0
    with open_text(path) as lines:
        for number, line in enumerate(lines, 1):
            if not (line := line.replace("\t", " ").rstrip()):
                continue
            if not width:
                if header := _HEADER.fullmatch(line):
                    promised, width = map(int, header.groups())
                    continue
                width = len(_GAP.split(line)) - 1
            yield _parse(line, width, f"{path}, line {number}")
            count += 1
    if promised is not None and count < promised:
        raise DataError(f"{path}: has {count:,} vectors, and its first line says {promised:,}. {_CUT_SHORT}")


def _parse(line: str, width: int, place: str) -> tuple[str, Floats]:
    cells = _GAP.split(line) if "  " in line else line.split(" ")
    if not 0 < width < len(cells) or (len(cells) > width + 1 and _NUMBER.fullmatch(cells[-width - 1])):
        wanted = f", not {width}" if width else ""
        raise DataError(f"{place}: has {len(cells) - 1} values after its token{wanted}. {_SHAPE}")
    try:
        with np.errstate(over="ignore"):
            return " ".join(cells[:-width]) or " ", np.array(cells[-width:], np.float32)
    except ValueError as error:
        raise DataError(f"{place}: {quote(line)} is not a vector. {_SHAPE}") from error


def _binary_rows(path: Path) -> Iterator[tuple[str, Floats]]:
    """After a line of two sizes, each token is followed by a space and its raw numbers."""
    blocks = read_blocks(path)
    first, _, data = next(blocks, b"").partition(b"\n")
    header = _HEADER.fullmatch(first.decode("latin-1").strip())
    if not header or int(header[2]) > MAX_WIDTH:
        raise DataError(
            f"{path}: is not in word2vec's binary format. If it is text, give it a name without .bin."
        )
    promised, width = map(int, header.groups())
    entry, start = re.compile(rb"\n?([^ ]{0,1024}) (.{%d})" % (4 * width), re.DOTALL), 0
    for count in range(promised):
        if not (found := entry.match(data, start)):
            data = data[start:] + next(blocks, b"")
            if not (found := entry.match(data)):
                raise DataError(
                    f"{path}: has {count:,} vectors, and its first line says {promised:,}. {_CUT_SHORT}"
                )
        yield found[1].decode(errors="surrogateescape"), np.frombuffer(found[2], "<f4")
        start = found.end()
