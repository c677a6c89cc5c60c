"""`crf_test`: label a table with a CRF++ model, and print it as CRF++ does."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mingshi.chain import Transitions, Trellis, bordered
from mingshi.compat.spelling import Speller
from mingshi.compute.jit import Floats, Longs
from mingshi.compute.simd import aligned, padded
from mingshi.compute.threads import map_ahead, thread_count
from mingshi.corpus.table import TokenTable
from mingshi.errors import DataError
from mingshi.linear.crfpp.model import CrfppModel, blamed_on
from mingshi.linear.rows import Features, sum_rows
from mingshi.linear.templates import Template
from mingshi.text.packed import offsets_of, ranges, runs_of_about

_CELLS_AT_ONCE = 1 << 21

Pieces = list[NDArray[np.integer] | int]


def label_table(
    model: CrfppModel,
    table: TokenTable[bytes],
    *,
    model_name: str | os.PathLike[str],
    table_name: str,
    verbosity: int = 0,
    n_best: int = 0,
    cost_factor: float = 1,
) -> Iterator[bytes]:
    """The output, a block of sentences at a time."""
    if not len(table):
        return
    if len(table.columns) < model.columns:
        raise DataError(
            f"{table_name}, line {table.lines[0]}: has {len(table.columns)} columns, "
            f"and the model reads {model.columns}."
        )
    run = _Run(model, table, verbosity, n_best, cost_factor)
    tags = len(model.labels)
    cells = padded(tags) * max(n_best, 1) + tags * tags * bool(run.edges)
    with blamed_on(model_name):
        blocks = runs_of_about(table.offsets, max(_CELLS_AT_ONCE // cells, 256))
        yield from map_ahead(lambda block: run.label(*block), blocks, thread_count(None))


class _Run:
    def __init__(
        self, model: CrfppModel, table: TokenTable[bytes], verbosity: int, n_best: int, factor: float
    ) -> None:
        self._model, self._table, self._factor = model, table, np.float32(factor)
        self._verbosity, self._n_best = verbosity, n_best
        self._speller = Speller(table, model.templates)
        self._states = [t for t in model.templates if not t.on_edges]
        self._plain = [t for t in model.templates if t.on_edges and not t.cells]
        self.edges = [t for t in model.templates if t.on_edges and t.cells]
        add = self._speller.pool.add
        self._tab, self._newline, self._slash, self._hash = (
            add([mark]) for mark in (b"\t", b"\n", b"/", b"# ")
        )
        self._labels = add(label.encode("latin-1") for label in model.labels)
        self._units, self._digits = add([b"0.", b"1."]), add(b"%03d" % k for k in range(1000))
        self._ranks = add(b"%d " % rank for rank in range(n_best))

    def _scores(self, templates: Sequence[Template], first: int, stop: int, on_edges: bool) -> Floats:
        ids, data, offsets = self._speller.features(templates, first, stop)
        found = self._model.trie.find(data, offsets)
        known = found >= 0
        weights = self._model.weights_at(found[known], on_edges)
        table = aligned(len(weights) + 1, padded(weights.shape[1]), zero=True)
        np.multiply(weights, self._factor, out=table[1:, : weights.shape[1]])
        return sum_rows(Features.from_matrix((known.cumsum(dtype=np.uint32) * known)[ids]), table)

    def _trellis(self, first: int, stop: int, offsets: Longs) -> Trellis:
        tags = len(self._model.labels)

        def pairs(templates: Sequence[Template], stop: int) -> Floats:
            return self._scores(templates, first, stop, True)[:, : tags * tags].reshape(-1, tags, tags)

        transitions = Transitions(bordered(pairs(self._plain, first + 1)[0]))
        extra = pairs(self.edges, stop) if self.edges else None
        states = self._scores(self._states, first, stop, False)
        return Trellis(states, offsets, transitions, extra=extra, threads=1)

    def label(self, first: int, stop: int) -> bytes:
        offsets = self._table.offsets[first : stop + 1] - self._table.offsets[first]
        trellis = self._trellis(first, stop, offsets)
        rows, path, ranks, sentences = (
            np.arange(offsets[-1]),
            trellis.viterbi(),
            None,
            np.arange(stop - first),
        )
        if not self._n_best and not self._verbosity:
            return self._print(first, rows, offsets, [], [self._labels + path])
        posterior, scores = trellis.posterior(), trellis.path_scores(path)
        if self._n_best:
            paths, totals = zip(*trellis.n_best(self._n_best), strict=True)
            counts = np.array(list(map(len, totals)))
            path, scores = np.concatenate([some.ravel() for some in paths]), np.concatenate(totals)
            sentences, ranks = sentences.repeat(counts), ranges(0 * counts, counts)
            rows = ranges(offsets[sentences], offsets[sentences + 1])
            offsets = offsets_of(np.diff(offsets)[sentences])
        head: Pieces = [self._hash, 0 if ranks is None else self._ranks + ranks]
        head += [*self._decimal(np.exp(scores - posterior.log_z[sentences])), self._newline]
        tail: Pieces = [self._labels + path]
        if self._verbosity:
            tail += [self._slash, *self._decimal(posterior.marginals[rows, path])]
        for tag in range(len(self._model.labels) if self._verbosity > 1 else 0):
            tail += [
                self._tab,
                self._labels + tag,
                self._slash,
                *self._decimal(posterior.marginals[rows, tag]),
            ]
        return self._print(first, rows, offsets, head, tail)

    def _decimal(self, probabilities: NDArray[np.floating]) -> Pieces:
        """As "%f" prints them."""
        millionths = np.rint(probabilities.clip(0, 1) * 1e6).astype(np.int32)
        return [
            self._units + millionths // 10**6,
            self._digits + millionths // 1000 % 1000,
            self._digits + millionths % 1000,
        ]

    def _print(
        self, first: int, rows: NDArray[np.integer], offsets: NDArray[np.integer], head: Pieces, tail: Pieces
    ) -> bytes:
        """Each sentence's `head`, each row's cells and `tail`, and a blank line."""

        def only_at(places: NDArray[np.integer], piece: NDArray[np.integer] | int) -> NDArray[np.integer]:
            spread = np.zeros(len(rows), np.uint32)
            spread[places] = piece
            return spread

        pieces: Pieces = [only_at(offsets[:-1], piece) for piece in head]
        for number, column in zip(self._speller.firsts, self._table.columns, strict=True):
            pieces += [number + column.ids[self._table.offsets[first] + rows], self._tab]
        pieces += [*tail, self._newline, only_at(offsets[1:] - 1, self._newline)]
        return self._speller.pool.join(len(rows), pieces)[0].tobytes()
