"""What the CRF trainer is given, and what it returns. Neither knows about text or templates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mingshi.compute.jit import Bools, Floats, Ids, Ints, Longs
from mingshi.compute.simd import aligned, padded
from mingshi.linear.rows import Features


class SparseWeights(NamedTuple):
    """Weight k is for the feature `features[k]` under the tag `tags[k]`."""

    features: Ids
    tags: Ids
    values: Floats

    def table(self, features: int, tags: int) -> Floats:
        """A row for each feature and a row of zeros, padded for `sum_rows`."""
        table = aligned(features + 1, padded(tags), zero=True)
        table[self.features, self.tags] = self.values
        return table


class Weights(NamedTuple):
    states: SparseWeights
    transitions: Floats  # [tags + 1, tags + 1], as `Transitions` takes them
    edges: Floats  # [edge features, tags, tags]


class Prior(NamedTuple):
    """An earlier model's scores for the training text. The new weights are learnt as a correction to it."""

    scores: Floats  # [positions, tags]
    transitions: Floats
    extra: Floats | None


@dataclass(frozen=True, kw_only=True)
class Problem:
    tags: int
    offsets: Longs  # Sentence s covers the positions offsets[s] : offsets[s + 1].
    gold: Ints  # A tag for each position, or else `tags` + a row of `choices`.
    states: Features
    state_count: int
    edges: Features | None = (
        None  # Features of the move into a position. Each has a weight for every pair of tags.
    )
    edge_count: int = 0
    # Which transitions have a weight, [tags + 1, tags + 1]; by default, those between tags that `gold` shows.
    weighted: Bools | None = None
    legal: Bools | None = None  # By default, every sequence of tags competes with the gold.
    # For partial labels, [rows, tags]: the log weight of each tag among those that training sums over.
    choices: Floats | None = None
    costs: Floats | None = None  # For a softmax margin: costs[gold, tag] is added to the competitors' scores.
    prior: Prior | None = None
    min_count: float = 1  # A feature that is seen less often has no weights.
    all_tags_from: float = (
        np.inf
    )  # One that is seen this often has a weight for each tag; others, for their gold tags.
    excluded: Longs | None = None  # Pairs that have no weight all the same, as feature * tags + tag.
