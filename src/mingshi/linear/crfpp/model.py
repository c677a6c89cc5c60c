"""Reading and writing CRF++'s binary and text models."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import numpy as np

from mingshi.archive import MAX_UNPACKED_BYTES, require
from mingshi.compute.jit import Floats, Longs
from mingshi.errors import ModelError, SettingError, describe
from mingshi.linear.crfpp.trie import Trie
from mingshi.linear.templates import Template, parse_template

MAX_LABELS = 4096
MAX_COLUMNS = 8192
_VERSION = 100
_HEADER = struct.Struct("=IidIII")  # version, type, cost factor, weights, columns, bytes of trie
_SIZE = struct.Struct("=I")


@dataclass(frozen=True)
class CrfppModel:
    """With L labels, a U feature owns the L weights from its id on, and a B feature L²."""

    labels: list[str]
    templates: list[Template]
    columns: int
    trie: Trie
    weights: Floats

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with Path(path).open("rb") as stream, blamed_on(path):
                require(os.fstat(stream.fileno()).st_size <= MAX_UNPACKED_BYTES, "size: more than 4 GiB")
                data = stream.read()
                if data.startswith(b"PK"):
                    raise ModelError(
                        f"{path}: is not a CRF++ model. If it is mingshi's own, use `mingshi tag`."
                    )
                return cls._from_text(data) if data.startswith(b"version:") else cls._from_binary(data)
        except OSError as error:
            raise ModelError(describe(error, "read", path)) from error

    @classmethod
    def _from_binary(cls, data: bytes) -> Self:
        version, _, _, count, columns, trie_bytes = _HEADER.unpack_from(data)
        require(version // 100 == _VERSION // 100, "version")
        blocks, at = [], _HEADER.size
        for _ in ("labels", "templates"):
            start = at + _SIZE.size
            at = start + _SIZE.unpack_from(data, at)[0]
            blocks.append([part for part in data[start:at].split(b"\0") if part])
        require(at + trie_bytes + 4 * count == len(data) and trie_bytes >= 8, "length")
        units = np.frombuffer(data, np.int32, trie_bytes // 8 * 2, at).reshape(-1, 2).copy()
        return cls._checked(
            *blocks,
            columns=columns,
            trie=Trie(units),
            weights=np.frombuffer(data, np.float32, count, at + trie_bytes),
        )

    @classmethod
    def _from_text(cls, data: bytes) -> Self:
        require(data.endswith(b"\n"), "ending")
        blocks = data.replace(b"\r\n", b"\n").replace(b"\n\n\n", b"\n\n \n\n").split(b"\n\n", 4)
        *lists, numbers = blocks
        head, labels, templates, features = (block.split(b"\n") if block.strip() else [] for block in lists)
        header = {name: float(value) for name, value in (line.split(b":") for line in head)}
        with np.errstate(over="ignore"):
            weights = np.array(list(map(float, numbers.split())), np.float32)
        require(header[b"version"] // 100 == _VERSION // 100 and header[b"maxid"] == len(weights), "header")
        ids = {feature: int(number) for number, feature in (line.split(b" ", 1) for line in features)}
        require(all(0 <= number < len(weights) for number in ids.values()), "feature id")
        return cls._checked(
            labels, templates, columns=int(header[b"xsize"]), trie=Trie.build(ids), weights=weights
        )

    @classmethod
    def _checked(
        cls, labels: list[bytes], templates: list[bytes], *, columns: int, trie: Trie, weights: Floats
    ) -> Self:
        require(
            0 < len(set(labels)) == len(labels) <= MAX_LABELS and 0 <= columns <= MAX_COLUMNS,
            "labels or columns",
        )
        require(templates and (abs(weights) < 1e20).all(), "templates or weights")
        parsed = [parse_template(line.decode("latin-1"), [""] * columns) for line in templates]
        return cls([label.decode("latin-1") for label in labels], parsed, columns, trie, weights)

    def weights_at(self, ids: Longs, on_edges: bool) -> Floats:
        """[features, L] or [features, L²]. Raises ValueError if the model is damaged."""
        size = len(self.labels) ** (1 + on_edges)
        if not len(ids):
            return np.empty((0, size), np.float32)
        require(ids.max() + size <= len(self.weights), "feature id")
        return np.lib.stride_tricks.sliding_window_view(self.weights, size)[ids]

    def write_binary(self, stream: IO[bytes]) -> None:
        labels, templates = (_lines(block, "\0") for block in (self.labels, [t.line for t in self.templates]))
        templates += b"\0" * (-len(labels + templates) % 4)
        stream.write(_HEADER.pack(_VERSION, 0, 1.0, len(self.weights), self.columns, self.trie.units.nbytes))
        stream.writelines(_SIZE.pack(len(block)) + block for block in (labels, templates))
        stream.writelines((self.trie.units.data, self.weights.data))

    def write_text(self, stream: IO[bytes]) -> None:
        head = [
            f"version: {_VERSION}",
            "cost-factor: 1",
            f"maxid: {len(self.weights)}",
            f"xsize: {self.columns}",
        ]
        stream.write(_lines([*head, "", *self.labels, "", *(t.line for t in self.templates), ""], "\n"))
        stream.writelines(
            b"%d %s\n" % (number, feature) for feature, number in sorted(self.trie.items().items())
        )
        stream.write(b"\n")
        for first in range(0, len(self.weights), 1 << 16):
            values = self.weights[first : first + (1 << 16)].tolist()
            stream.write(b"%.16f\n" * len(values) % tuple(values))


def is_crfpp_model(path: str | os.PathLike[str]) -> bool:
    if not Path(path).is_file() or not os.access(path, os.R_OK):
        return False
    with Path(path).open("rb") as stream:
        return stream.read(8).startswith((b"version:", _SIZE.pack(_VERSION)))


@contextmanager
def blamed_on(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever a damaged model raises into a plain error."""
    try:
        yield
    except (ValueError, LookupError, OverflowError, struct.error, SettingError) as error:
        raise ModelError(
            f"{path}: is damaged, or is not a CRF++ model ({error}). Copy it again, or train it again."
        ) from error


def _lines(lines: list[str], ending: str) -> bytes:
    return "".join(line + ending for line in lines).encode("latin-1")
