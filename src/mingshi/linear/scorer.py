"""The scorer of every linear model: a tag's score is the sum of its weights for the features present."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from mingshi import archive
from mingshi.chain import Tagset, Transitions
from mingshi.compute.jit import Floats, Longs
from mingshi.compute.simd import aligned, padded
from mingshi.linear.characters import CharacterColumns
from mingshi.linear.columns import Columns, Rows
from mingshi.linear.features import FeatureIndex
from mingshi.linear.problem import SparseWeights, Weights
from mingshi.linear.rows import Features, sum_rows
from mingshi.linear.templates import Template, parse_templates
from mingshi.linear.words import WordColumns
from mingshi.scorer import Scored
from mingshi.text.packed import Packed

_COLUMN_KINDS: dict[str, type[Columns]] = {kind.kind: kind for kind in (CharacterColumns, WordColumns)}


class _Config(msgspec.Struct):
    tags: list[str]
    templates: list[str]
    column_kind: str
    columns: dict[str, Any]


def wanted_columns(templates: Sequence[Template]) -> set[int]:
    return {column for template in templates for _, column in template.cells}


def split_templates(templates: Sequence[Template]) -> tuple[list[Template], list[Template]]:
    """Those for one tag, and those for a pair. A bare `B` is neither: it stands for the plain transitions."""
    return [t for t in templates if not t.on_edges], [t for t in templates if t.on_edges and t.cells]


class LinearScorer:
    kind: ClassVar[str] = "linear"

    def __init__(
        self, tagset: Tagset, columns: Columns, states: FeatureIndex, edges: FeatureIndex, weights: Weights
    ) -> None:
        self.tagset, self.columns, self.weights = tagset, columns, weights
        self.states, self.edges = states, edges
        self.transitions = Transitions(weights.transitions, tagset.legal)
        self.templates = states.templates + edges.templates
        self._wanted = wanted_columns(self.templates)

    def pruned(self) -> Self:
        """The same model without its zero weights, or the features that have no others."""
        features, tags, values = (part[self.weights.states.values != 0] for part in self.weights.states)
        used = np.zeros(self.states.count, np.bool_)
        used[features] = True
        sparse = SparseWeights((used.cumsum(dtype=np.uint32) - 1)[features], tags, values)
        return type(self)(
            self.tagset,
            self.columns,
            self.states.select(used),
            self.edges,
            self.weights._replace(states=sparse),
        )

    def plus(self, earlier: Self) -> Self:
        """This model with an earlier one's weights added, whose tags must be among its own."""
        tag_of = np.array(self.tagset.indexes_of(earlier.tagset), np.uint32)
        states, ours, theirs = self.states.union(earlier.states)
        own, added, count = self.weights.states, earlier.weights.states, len(self.tagset)
        cells = np.concatenate(
            [ours[own.features] * count + own.tags, theirs[added.features] * count + tag_of[added.tags]]
        )
        cells, places = np.unique(cells, return_inverse=True)
        values = np.bincount(places, np.concatenate([own.values, added.values]), len(cells))
        sparse = SparseWeights(
            (cells // count).astype(np.uint32), (cells % count).astype(np.uint32), values.astype(np.float32)
        )
        edges, ours, theirs = self.edges.union(earlier.edges)
        edge_values = np.zeros((edges.count, count, count), np.float32)
        edge_values[ours] = self.weights.edges
        edge_values[np.ix_(theirs, tag_of, tag_of)] += earlier.weights.edges
        transitions, rimmed = self.weights.transitions.copy(), np.append(tag_of, count)
        transitions[np.ix_(rimmed, rimmed)] += earlier.weights.transitions
        return type(self)(self.tagset, self.columns, states, edges, Weights(sparse, transitions, edge_values))

    @cached_property
    def table(self) -> Floats:
        """[features + 1, padded tags]."""
        return self.weights.states.table(self.states.count, len(self.tagset))

    @cached_property
    def _edge_table(self) -> Floats:
        cells = len(self.tagset) ** 2
        table = aligned(self.edges.count + 1, padded(cells), zero=True)
        table[:-1, :cells] = self.weights.edges.reshape(-1, cells)
        return table

    def score(self, batch: Packed, cuts: Longs | None = None) -> Scored:
        return self.score_rows(self.columns.rows(batch, self._wanted, cuts))

    def score_rows(self, rows: Rows) -> Scored:
        scores = sum_rows(Features.from_matrix(self.states.find(rows.columns, rows.offsets)), self.table)
        extra, tags = None, len(self.tagset)
        if self.edges.templates:
            extra = sum_rows(
                Features.from_matrix(self.edges.find(rows.columns, rows.offsets)), self._edge_table
            )
            extra = extra[:, : tags * tags].reshape(-1, tags, tags)
        return Scored(scores, rows.offsets, extra, rows.ranges)

    def dump(self) -> tuple[Any, archive.Arrays]:
        columns, column_arrays = self.columns.dump()
        features, tags, values = self.weights.states
        order = np.argsort(features, kind="stable")
        arrays: archive.Arrays = {
            "sizes": archive.narrow(np.bincount(features, minlength=self.states.count)),
            "tags": archive.narrow(tags[order]),
            "values": archive.halved(values[order]),
            "transitions": self.weights.transitions,
            "edge_values": self.weights.edges,
        }
        arrays |= archive.nest_parts(states=self.states, edges=self.edges) | archive.nest(
            "columns", column_arrays
        )
        return _Config(self.tagset.tags, [t.line for t in self.templates], self.columns.kind, columns), arrays

    @classmethod
    def restore(cls, config: msgspec.Raw, arrays: archive.Arrays) -> Self:
        stored = msgspec.json.decode(config, type=_Config)
        tagset, count = Tagset(stored.tags), len(stored.tags)
        archive.require(tagset.tags == stored.tags, "tags")
        columns = _COLUMN_KINDS[stored.column_kind].restore(stored.columns, archive.unnest("columns", arrays))
        of_states, of_edges = split_templates(parse_templates("\n".join(stored.templates), columns.names))
        states = FeatureIndex.restore(of_states, archive.unnest("states", arrays))
        edges = FeatureIndex.restore(of_edges, archive.unnest("edges", arrays))
        sizes, tags = archive.ids(arrays, "sizes"), archive.ids(arrays, "tags", count)
        archive.require(len(sizes) == states.count and sizes.sum() == len(tags), "weights")
        weights = Weights(
            SparseWeights(
                np.arange(states.count, dtype=np.uint32).repeat(sizes),
                tags,
                archive.floats(arrays, "values", len(tags)),
            ),
            archive.floats(arrays, "transitions", count + 1, count + 1),
            archive.floats(arrays, "edge_values", edges.count, count, count),
        )
        return cls(tagset, columns, states, edges, weights)
