"""Many strings as one array of code points."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mingshi.compute.jit import Ids, Longs


class Packed(NamedTuple):
    """String s is codes[offsets[s] : offsets[s + 1]]."""

    codes: Ids
    offsets: Longs

    def part(self, first: int, stop: int) -> "Packed":
        """The strings from `first` up to `stop`."""
        offsets = self.offsets[first : stop + 1]
        return Packed(self.codes[offsets[0] : offsets[-1]], offsets - offsets[0])

    def strings(self) -> list[str]:
        joined = to_string(self.codes)
        return [joined[start:end] for start, end in pairwise(self.offsets.tolist())]


def to_codes(text: str) -> Ids:
    # Copied, because Numba would compile each kernel again for read-only arrays.
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), np.uint32)


def to_string(codes: Ids) -> str:
    return str(np.ascontiguousarray(codes, np.uint32).data, "utf-32-le", "surrogatepass")


def offsets_of(lengths: Sequence[int] | np.ndarray) -> Longs:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = lengths
    return offsets.cumsum(out=offsets)


def pack(texts: Sequence[str]) -> Packed:
    return Packed(to_codes("".join(texts)), offsets_of(np.fromiter(map(len, texts), np.int64, len(texts))))


def ranges(starts: Longs, ends: Longs) -> Longs:
    """The positions of each [start, end), one after the other."""
    lengths = ends - starts
    return np.asarray(np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths))


def runs_of_about(offsets: Longs, size: int) -> Iterator[tuple[int, int]]:
    """Divide strings into even runs (first, stop) of about `size` characters."""
    count = round(int(offsets[-1]) / size)
    inner = np.searchsorted(offsets, np.arange(1, count) * offsets[-1] // count).tolist() if count > 1 else []
    return pairwise(sorted({0, *inner, len(offsets) - 1}))
