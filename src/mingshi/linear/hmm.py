"""A hidden Markov model, counted from examples and stored as the linear model that it is."""

from typing import Literal

import numpy as np

from mingshi.chain import Tagset
from mingshi.compute.jit import Doubles
from mingshi.linear.characters import CharacterColumns
from mingshi.linear.features import FeatureIndex
from mingshi.linear.problem import SparseWeights, Weights
from mingshi.linear.scorer import LinearScorer, wanted_columns
from mingshi.linear.templates import parse_templates
from mingshi.scorer import Examples
from mingshi.text.lexicon import Lexicon

Smoothing = Literal["witten-bell", "none"]

_EMPTY_CELL = 1e-10


def count_hmm(examples: Examples, smoothing: Smoothing, listed: Lexicon | None) -> LinearScorer:
    """Unknown characters are not counted. A word list's match is a second, independent emission."""
    offsets, columns = examples.batch.offsets, CharacterColumns(listed=listed)
    tagset = Tagset.for_spans(examples.labels, examples.spans)
    tags, path = len(tagset), tagset.encode(examples.spans, offsets[-1])
    known = np.ones(len(path), np.bool_) if examples.unknown is None else ~examples.unknown
    # The last template is always on and holds the emissions of unseen values, which the others correct.
    templates = parse_templates(
        "U0:%x[0,char]\n" + "U1:%x[0,listed]\n" * bool(listed) + "U:unseen", columns.names
    )
    index, ids = FeatureIndex.collect(
        templates, columns.rows(examples.batch, wanted_columns(templates)).columns, offsets
    )
    counts = np.bincount(
        (ids[known] * np.int64(tags) + path[known, None]).ravel(), minlength=index.count * tags
    )
    table = counts.reshape(-1, tags).astype(float)
    table[-1] = 0
    for emitted in np.split(table[:-1], index.firsts[1:-2]):
        unseen = np.zeros(tags)
        if smoothing == "witten-bell":
            variety = np.count_nonzero(emitted, axis=0)
            emitted += np.outer(emitted.sum(axis=1) / emitted.sum(), variety)
            unseen = np.log(np.maximum(variety, _EMPTY_CELL) / np.maximum(emitted.sum(axis=0), 1))
        emitted[:] = _log_shares(emitted) - unseen
        table[-1] += unseen
    table -= table[:, :1]  # As in a CRF, a tag with no weights is then neither likely nor unlikely.

    previous, counted = np.roll(path, 1), known & np.roll(known, 1)
    previous[offsets[:-1]], counted[offsets[:-1]] = tags, known[offsets[:-1]]
    moves = np.bincount((previous * tags + path)[counted], minlength=(tags + 1) * tags).reshape(-1, tags)
    transitions = np.zeros((tags + 1, tags + 1), np.float32)
    transitions[:, :-1] = _log_shares(moves.T.astype(float)).T

    features, their_tags = np.indices(table.shape, np.uint32).reshape(2, -1)
    states = SparseWeights(features, their_tags, table.astype(np.float32).ravel())
    weights = Weights(states, transitions, np.empty((0, tags, tags), np.float32))
    return LinearScorer(tagset, columns, index, FeatureIndex([], []), weights)


def _log_shares(counts: Doubles) -> Doubles:
    """Each column as log probabilities."""
    counts = np.where(counts > 0, counts, _EMPTY_CELL)
    return np.asarray(np.log(counts / counts.sum(axis=0)))
