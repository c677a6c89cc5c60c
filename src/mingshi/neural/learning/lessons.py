"""What a network learns from, and how it is varied and batched for each epoch."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mingshi.chain import Spans
from mingshi.compute.jit import Floats, Ints, Longs
from mingshi.neural.learning.teaching import Teaching
from mingshi.text.packed import Packed, offsets_of, ranges

_MIN_STEPS_PER_EPOCH = 40  # A small corpus gets smaller batches, or it would end its epochs untaught.
_MAX_CELLS_PER_BATCH = 1 << 14
_LENGTH_JITTER = 0.1


class Lessons(NamedTuple):
    text: Packed
    gold: Ints  # For each position, a row of `choices`.
    choices: Floats  # [rows, tags]: the log of the weight with which each tag fits the labels
    spans: Spans
    staged: NDArray[Any] | None = None  # For each position, the first stage's output, if that is kept.
    teaching: Teaching | None = None  # In the network's own tags.

    def choices_at(self, positions: Longs) -> Floats:
        choices = self.choices[self.gold[positions]]
        return choices + self.teaching.scores_at(positions) if self.teaching else choices

    def swapped(self, share: float, random: np.random.Generator) -> tuple[Packed, Longs]:
        """The text with a share of its entities replaced by others of the same label, and the position that
        each character came from.

        A name then turns up in many contexts, so the network cannot learn the two by heart together.
        """
        starts, ends, labels = self.spans
        stand_ins = np.arange(len(starts))
        for label in np.unique(labels):
            own = np.flatnonzero(labels == label)
            stand_ins[own] = np.where(random.random(len(own)) < share, random.choice(own, len(own)), own)
        # Each position gives way to a stretch of the text: itself, a stand-in, or nothing.
        sources, lengths = np.arange(len(self.gold)), np.ones(len(self.gold), np.int64)
        lengths[ranges(starts, ends)] = 0
        sources[starts], lengths[starts] = starts[stand_ins], (ends - starts)[stand_ins]
        positions = ranges(sources, sources + lengths)
        return Packed(self.text.codes[positions], offsets_of(lengths)[self.text.offsets]), positions


def batches_by_length(lengths: Longs, size: int, random: np.random.Generator) -> list[Longs]:
    """Sentences of about one length, in other company and another order on each call."""
    size = max(min(size, len(lengths) // _MIN_STEPS_PER_EPOCH), 1)
    order = np.argsort(-lengths * random.uniform(1 - _LENGTH_JITTER, 1 + _LENGTH_JITTER, len(lengths)))
    batches, start = [], 0
    while start < len(order):
        count = max(min(size, _MAX_CELLS_PER_BATCH // int(lengths[order[start]])), 1)
        batches.append(order[start : start + count])
        start += count
    return [batches[index] for index in random.permutation(len(batches))]
