"""`crf_learn`: train on a table as CRF++ does, with its features, objective, stopping rule and log."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from mingshi.chain import Trellis
from mingshi.compat.spelling import Speller
from mingshi.compute.jit import Longs
from mingshi.compute.threads import Team
from mingshi.corpus.source import read_bytes
from mingshi.corpus.table import Column, TokenTable
from mingshi.errors import DataError, SettingError, quote
from mingshi.linear.crfpp.model import MAX_COLUMNS, MAX_LABELS, CrfppModel
from mingshi.linear.crfpp.trie import Trie
from mingshi.linear.likelihood import Chunk
from mingshi.linear.mira import Mira
from mingshi.linear.objective import Objective
from mingshi.linear.problem import Problem, Weights
from mingshi.linear.rows import Features
from mingshi.linear.templates import Template, parse_template
from mingshi.linear.trainer import iterates
from mingshi.linear.twins import Twins
from mingshi.text.packed import offsets_of

ALGORITHMS = ("CRF", "CRF-L2", "CRF-L1", "MIRA")
_MACRO = re.compile(r"%x\[-?[0-9]+,[0-9]+\]")

Log = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Options:
    freq: int
    maxiter: int
    cost: float
    eta: float
    algorithm: str
    threads: int
    shrinking_size: int


def read_templates(path: str | os.PathLike[str], columns: int) -> list[Template]:
    """The lines that start with U, and then those that start with B. CRF++ skips all others."""
    lines = read_bytes(path).removeprefix(b"\xef\xbb\xbf").splitlines()
    templates = [
        parse_template(line.decode("latin-1"), [""] * columns, f"{path}, line {number}")
        for number, line in enumerate(lines, 1)
        if line.startswith((b"U", b"B"))
    ]
    if loose := next((t for t in templates if "%" in _MACRO.sub("", t.line)), None):
        raise SettingError(
            f"{path}: CRF++ could not read {quote(loose.line)}. Write no space or + in %x[-1,0]."
        )
    if not templates:
        raise SettingError(f"{path}: holds no template. Write lines such as U00:%x[0,0], in ASCII or UTF-8.")
    return sorted(templates, key=lambda template: template.on_edges)


class Learner:
    def __init__(
        self, table: TokenTable[bytes], name: str, templates: Sequence[Template], options: Options
    ) -> None:
        self._templates, self._options, labels = list(templates), options, table.columns[-1]
        self._labels, self.sentences = sorted(labels.values), len(table.offsets) - 1
        if len(self._labels) > MAX_LABELS or len(table.columns) > MAX_COLUMNS:
            raise DataError(
                f"{name}: has {len(self._labels):,} labels and {len(table.columns):,} columns; the limits "
                f"are {MAX_LABELS:,} and {MAX_COLUMNS:,}. The label must be the last column."
            )
        tags, speller = len(self._labels), Speller(table, templates)
        moves = np.ones(len(table), np.bool_)
        moves[table.offsets[:-1]] = False
        # A lone line with no macro is the plain transitions, which cost far less than edge features.
        plain = [t for t in templates if t.on_edges and not t.cells and templates.count(t) == 1][:1]
        self._plain = [t.line.encode("latin-1") for t in plain if moves.sum() >= options.freq]
        edge_templates = [t for t in templates if t.on_edges and t not in plain]
        self._states, states = self._features(
            speller, [t for t in templates if not t.on_edges], np.ones_like(moves)
        )
        self._edges, edges = self._features(speller, edge_templates, moves)
        self.size = (len(self._states) + (len(self._plain) + len(self._edges)) * tags) * tags
        self._problem = Problem(
            tags=tags,
            offsets=table.offsets,
            gold=np.array(list(map(self._labels.index, labels.values)), np.int32)[labels.ids],
            states=states,
            state_count=len(self._states),
            edges=edges if self._edges else None,
            edge_count=len(self._edges),
            weighted=np.pad(np.full((tags, tags), bool(self._plain)), (0, 1)),
            all_tags_from=0,
        )

    def _features(
        self, speller: Speller, templates: Sequence[Template], fires: np.ndarray
    ) -> tuple[list[bytes], Features]:
        """A feature is its spelling, so two templates can share one. Those seen too seldom are left out."""
        cells, data, offsets = speller.features(templates, 0, self.sentences)
        joined = data.tobytes()
        spellings = Column.of(joined[start:end] for start, end in pairwise(offsets.tolist()))
        ids = spellings.ids[cells]
        counts = np.bincount(ids[fires].ravel(), minlength=len(spellings.values))
        frequent = counts >= max(self._options.freq, 1)
        kept = frequent[ids] & fires[:, None]
        numbers = frequent.cumsum(dtype=np.uint32) - np.uint32(1)
        names = [spellings.values[k] for k in np.flatnonzero(frequent).tolist()]
        return names, Features(offsets_of(kept.sum(axis=1)), numbers[ids[kept]])

    def learn(self, log: Log) -> CrfppModel:
        weights = self._mira(log) if self._options.algorithm == "MIRA" else self._likelihood(log)
        tags, pairs = len(self._labels), self._plain + self._edges
        firsts: Longs = offsets_of([tags] * len(self._states) + [tags * tags] * len(pairs))
        trie = Trie.build(dict(zip(self._states + pairs, firsts.tolist(), strict=False)))
        plain = weights.transitions[:-1, :-1].ravel()[: len(self._plain) * tags * tags]
        columns = max((column + 1 for template in self._templates for _, column in template.cells), default=1)
        labels = [label.decode("latin-1") for label in self._labels]
        values = np.concatenate([weights.states.values, plain, weights.edges.ravel()])
        return CrfppModel(labels, self._templates, columns, trie, values)

    def _errors(self, iteration: int, wrong_tags: int, wrong_sentences: int) -> str:
        tags, sentences = wrong_tags / len(self._problem.gold), wrong_sentences / self.sentences
        return f"iter={iteration} terr={tags:.5f} serr={sentences:.5f}"

    def _likelihood(self, log: Log) -> Weights:
        options, mistakes = self._options, dict[int, tuple[int, int]]()

        def count_mistakes(chunk: Chunk, trellis: Trellis) -> None:
            wrong = np.add.reduceat(trellis.viterbi() != chunk.gold, chunk.sentences.offsets[:-1])
            mistakes[id(chunk)] = int(wrong.sum()), int(np.count_nonzero(wrong))

        c1, c2 = (1 / options.cost, 0.0) if options.algorithm == "CRF-L1" else (0.0, 0.5 / options.cost)
        twins = None if c1 else Twins(self._problem)
        with Team(options.threads) as team:
            objective = Objective(twins.merged if twins else self._problem, team, watch=count_mistakes)
            previous, calm = 0.0, 0
            for iteration, (vector, value) in enumerate(iterates(objective, team, c1=c1, c2=c2, memory=5)):
                change = abs(previous - value) / previous if previous else 1.0
                active = np.count_nonzero(vector) if c1 else self.size
                errors = self._errors(iteration, *np.sum(list(mistakes.values()), axis=0))
                log(f"{errors} act={active} obj={value:.5f} diff={change:.5f}")
                previous, calm = value, calm + 1 if change < options.eta else 0
                if calm == 3 or (iteration and objective.evaluations >= options.maxiter):
                    break
        weights = objective.weights(vector)
        if twins:
            return weights._replace(
                states=weights.states._replace(values=twins.spread(weights.states.values))
            )
        return weights

    def _mira(self, log: Log) -> Weights:
        mira, options = Mira(self._problem), self._options
        for iteration, done in enumerate(
            islice(mira.passes(options.cost, options.shrinking_size), options.maxiter)
        ):
            errors = self._errors(iteration, done.wrong_tags, done.wrong_sentences)
            log(
                f"{errors} act={done.visited} uact={done.capped} obj={done.squared_norm:.5f} "
                f"kkt={done.violation:.5f}"
            )
        return mira.weights()
