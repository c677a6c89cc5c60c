"""A hidden Markov model, counted from examples and stored as the linear model that it is."""

from typing import Literal

import numpy as np

from mingshi.chain import Tagset
from mingshi.compute.jit import Doubles
from mingshi.linear.characters import CharacterColumns
from mingshi.linear.features import FeatureIndex
from mingshi.linear.problem import SparseWeights, Weights
from mingshi.linear.scorer import LinearScorer
from mingshi.linear.templates import parse_templates
from mingshi.scorer import Examples

Smoothing = Literal["witten-bell", "none"]

_EMPTY_CELL = 1e-10


def count_hmm(examples: Examples, smoothing: Smoothing) -> LinearScorer:
    """Unknown characters, and the moves into and out of them, are not counted."""
    codes, offsets = examples.batch
    tagset = Tagset.for_spans(examples.labels, examples.spans)
    tags, path = len(tagset), tagset.encode(examples.spans, len(codes))
    known = np.ones(len(codes), np.bool_) if examples.unknown is None else ~examples.unknown
    index, ids = FeatureIndex.collect(parse_templates("U:%x[0,0]\nU", 1), codes[None], offsets)
    emitted = (
        np.bincount(ids[known, 0] * np.int64(tags) + path[known], minlength=(index.count - 1) * tags)
        .reshape(-1, tags)
        .astype(float)
    )

    previous, counted = np.roll(path, 1), known & np.roll(known, 1)
    previous[offsets[:-1]], counted[offsets[:-1]] = tags, known[offsets[:-1]]
    moves = np.bincount((previous * tags + path)[counted], minlength=(tags + 1) * tags).reshape(-1, tags)
    transitions = np.zeros((tags + 1, tags + 1), np.float32)
    transitions[:, :-1] = _log_shares(moves.T.astype(float)).T

    unseen = np.zeros(tags)
    if smoothing == "witten-bell":
        variety = np.count_nonzero(emitted, axis=0)
        emitted += np.outer(emitted.sum(axis=1) / max(emitted.sum(), 1), variety)
        unseen = np.log(np.maximum(variety, _EMPTY_CELL) / np.maximum(emitted.sum(axis=0), 1))
    # The second template is always on and holds the emission of an unseen character; a seen one corrects it.
    table = np.vstack([_log_shares(emitted) - unseen, unseen]).astype(np.float32)
    features, columns = np.indices(table.shape, np.uint32).reshape(2, -1)
    weights = Weights(
        SparseWeights(features, columns, table.ravel()), transitions, np.empty((0, tags, tags), np.float32)
    )
    return LinearScorer(tagset, CharacterColumns(), index, FeatureIndex([], []), weights)


def _log_shares(counts: Doubles) -> Doubles:
    """Each column as log probabilities."""
    counts = np.where(counts > 0, counts, _EMPTY_CELL)
    return np.asarray(np.log(counts / counts.sum(axis=0)))
