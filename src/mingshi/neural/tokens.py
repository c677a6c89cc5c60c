"""Characters as a pretrained encoder's tokens, in windows that it can read.

Each character is tokenised alone, once, when a model is made. So no space is dropped, no digits are merged,
and tagging needs no tokenizer.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mingshi import archive
from mingshi.compute.jit import Ids, Longs
from mingshi.text.packed import Packed, offsets_of, ranges

MIN_WINDOW, MAX_WINDOW = 16, 8192
_MARGINS_PER_WINDOW = 8


class Windows(NamedTuple):
    tokens: Packed  # Each window, between the tokens that open and close it.
    places: Longs  # For each character, the index in `tokens.codes` of the token that stands for it.


@dataclass(frozen=True)
class Tokens:
    spellings: Packed  # String c is the tokens of the character c. The last serves for all later ones too.
    rims: Ids  # The tokens that open and close a window, such as [CLS] and [SEP].
    window: int  # The most tokens in one, with those two.

    def windows(self, batch: Packed) -> Windows:
        """Long sentences get windows that overlap. A token is taken from one that sees past it both ways."""
        rows = np.minimum(batch.codes, len(self.spellings.offsets) - 2)
        first, stop = self.spellings.offsets[rows], self.spellings.offsets[rows + 1]
        tokens, bounds = self.spellings.codes[ranges(first, stop)], offsets_of(stop - first)
        starts, lengths = bounds[batch.offsets[:-1]], np.diff(bounds[batch.offsets])
        room, margin = self.window - 2, self.window // _MARGINS_PER_WINDOW
        step = room - 2 * margin
        counts = 1 - np.minimum((room - lengths) // step, 0)
        sizes = np.minimum(lengths, room).repeat(counts)
        origins = np.minimum(step * ranges(0 * counts, counts), lengths.repeat(counts) - sizes)
        origins += starts.repeat(counts)
        offsets = offsets_of(sizes + 2)
        framed = np.empty(offsets[-1], np.uint32)
        framed[offsets[:-1]], framed[offsets[1:] - 1] = self.rims
        framed[ranges(offsets[:-1] + 1, offsets[1:] - 1)] = tokens[ranges(origins, origins + sizes)]
        sentence, last = np.arange(len(counts)).repeat(np.diff(batch.offsets)), bounds[1:] - 1
        nth = np.clip((last - starts[sentence] - margin) // step, 0, counts[sentence] - 1)
        window = offsets_of(counts)[sentence] + nth
        return Windows(Packed(framed, offsets), offsets[window] + 1 + last - origins[window])

    def dump(self) -> archive.Arrays:
        arrays: archive.Arrays = {"codes": self.spellings.codes, "lengths": np.diff(self.spellings.offsets)}
        arrays |= {"rims": self.rims, "window": np.array([self.window])}
        return {name: archive.narrow(array) for name, array in arrays.items()}

    @classmethod
    def restore(cls, arrays: archive.Arrays) -> Self:
        codes, lengths, rims, (window,) = (
            archive.ids(arrays, name) for name in ("codes", "lengths", "rims", "window")
        )
        archive.require(len(lengths) and lengths.all() and lengths.sum() == len(codes), "tokens")
        archive.require(len(rims) == 2 and MIN_WINDOW <= window <= MAX_WINDOW, "window")
        return cls(Packed(codes, offsets_of(lengths)), rims, int(window))
