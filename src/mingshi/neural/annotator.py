"""The entity-related annotator: a network's attention to each character, graded into levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from mingshi import archive
from mingshi.compute.jit import Doubles, Floats, Longs
from mingshi.neural.inputs import rows_of
from mingshi.neural.layout import Feed, even_groups, lay_out
from mingshi.neural.session import open_session
from mingshi.text.packed import Packed, pack, ranges

# What is graded: the attention weight itself; times the sentence's length; or over the sentence's highest.
# "random" is a control, which ignores the attention. Model files keep the index.
Grading = Literal["weight", "length", "peak", "random"]
GRADINGS: tuple[Grading, ...] = get_args(Grading)
MAX_LEVELS = 100


def character_feed(vocabulary: Longs, batch: Packed) -> Feed:
    return lay_out(batch.offsets, 2) | {"characters": rows_of(vocabulary, batch.codes.astype(np.int64))}


@dataclass(frozen=True)
class Annotator:
    """`graph` takes characters to the logits of attention. Level k starts above `bounds[k - 1]`."""

    name: ClassVar[str] = "levels"

    vocabulary: Longs
    graph: bytes
    grading: Grading
    bounds: Floats

    @property
    def size(self) -> int:
        return len(self.bounds) + 1

    def read(self, batch: Packed) -> Longs:
        return self.bounds.searchsorted(self.strengths(batch))

    def strengths(self, batch: Packed) -> Doubles:
        """The attention to each position, on the scale that is graded."""
        if self.grading == "random":
            return _noise(batch)
        logits = self.logits(batch).astype(np.float64)
        of_peak = np.exp(logits - _by_sentence(np.maximum, logits, batch))
        if self.grading == "peak":
            return np.asarray(of_peak)
        lengths = np.diff(batch.offsets)
        weights = of_peak / _by_sentence(np.add, of_peak, batch)
        return np.asarray(weights * lengths.repeat(lengths) if self.grading == "length" else weights)

    def logits(self, batch: Packed) -> Floats:
        logits = np.empty(len(batch.codes), np.float32)
        for group, positions in even_groups(batch):
            logits[positions] = self._run(character_feed(self.vocabulary, group))[:, 0]
        return logits

    @cached_property
    def _run(self) -> Any:
        return open_session(self.graph)

    def dump(self) -> archive.Arrays:
        return {
            "vocabulary": self.vocabulary,
            "graph": np.frombuffer(self.graph, np.uint8),
            "grading": np.array([GRADINGS.index(self.grading)], np.uint8),
            "bounds": self.bounds,
        }

    @classmethod
    def restore(cls, arrays: archive.Arrays) -> Self:
        keys, (grading,) = arrays["vocabulary"], archive.ids(arrays, "grading", len(GRADINGS))
        rising = keys.ndim == 1 and keys.dtype == np.int64 and (np.diff(keys) > 0).all()
        archive.require(rising and keys[0] == -1, "vocabulary")
        bounds = archive.floats(arrays, "bounds", arrays["bounds"].size)
        archive.require(len(bounds) < MAX_LEVELS and (np.diff(bounds) >= 0).all(), "bounds of levels")
        annotator = cls(keys, arrays["graph"].tobytes(), GRADINGS[grading], bounds)
        feed = character_feed(keys, pack(["青禾科技", "在"]))
        feed["characters"][:] = len(keys) - 1
        try:
            logits = annotator._run(feed)
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise ValueError(f"bad annotator: {error}") from error
        archive.require(
            logits.shape == (len(feed["characters"]), 1) and np.isfinite(logits).all(), "attention"
        )
        return annotator

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.vocabulary, self.graph, self.grading, self.bounds)


def _by_sentence(operation: np.ufunc, values: NDArray[Any], batch: Packed) -> NDArray[Any]:
    """Each sentence's values reduced to one, which is repeated at each of its positions."""
    return np.asarray(operation.reduceat(values, batch.offsets[:-1]).repeat(np.diff(batch.offsets)))


def _noise(batch: Packed) -> Doubles:
    """Even over [0, 1) and fixed by the sentence, but saying nothing of the character."""
    places = ranges(0 * batch.offsets[1:], np.diff(batch.offsets)).astype(np.uint64)
    seeds = _by_sentence(np.add, _scrambled(places << np.uint64(32) | batch.codes), batch)
    return np.asarray((_scrambled(seeds + places) >> np.uint64(11)) / (1 << 53))


def _scrambled(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for _ in range(3):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return bits
