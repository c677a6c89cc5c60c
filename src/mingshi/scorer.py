"""What every kind of model offers the tagger, and what every kind learns from."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import msgspec

from mingshi.archive import Arrays
from mingshi.chain import Spans, Tagset, Transitions
from mingshi.compute.jit import Bools, Floats, Longs
from mingshi.text.packed import Packed


class Scored(NamedTuple):
    """Tag scores for the positions of a batch. A position is a character unless there are `ranges`."""

    scores: Floats  # [positions, tags], padded with finite numbers to a multiple of LANES
    offsets: Longs  # Sentence s covers the positions offsets[s] : offsets[s + 1].
    extra: Floats | None = None  # [positions, tags, tags], added to the transitions into each position
    ranges: Longs | None = None  # [(start, end), positions]: the characters of each, in the batch


class Scorer(Protocol):
    """A slow one may also have a `stride`: how many characters to hand to one thread at a time."""

    tagset: Tagset
    transitions: Transitions  # With the tag set's illegal moves forbidden.

    @property
    def kind(self) -> str:
        """Its name in model files."""

    def score(self, batch: Packed, cuts: Longs | None = None) -> Scored:
        """Score folded, non-empty sentences, each as if it were alone. Threads may call this at once.

        No position may reach across one of the character offsets in `cuts`.
        """

    def dump(self) -> tuple[Any, Arrays]:
        """What the model file keeps: something that encodes as JSON, and arrays."""

    @classmethod
    def restore(cls, config: msgspec.Raw, arrays: Arrays) -> Self:
        """The reverse of `dump`. Check everything with `archive.require`: the file may be damaged."""


@dataclass(frozen=True)
class Examples:
    """Labelled sentences, folded and packed."""

    batch: Packed
    labels: list[str]
    spans: Spans  # In order, without overlaps, each within a sentence. Its labels index `labels`.
    unknown: Bools | None  # The characters that nobody has labelled, if there are any.
