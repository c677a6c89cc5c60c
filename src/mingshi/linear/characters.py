"""The columns of a model that tags characters."""

from collections.abc import Set
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from mingshi import archive
from mingshi.compute.jit import Ids, Longs
from mingshi.linear import character_kernels as fill
from mingshi.linear.character_kernels import COLUMNS, LONG_MATCH, PLACES
from mingshi.linear.columns import Rows
from mingshi.text.clusters import (
    CATEGORIES,
    FIRST_RUN,
    FIRST_WORD,
    LONGEST_RUN,
    Clusters,
    bundled_clusters,
    category_table,
    word_ids,
)
from mingshi.text.lexicon import Lexicon, bundled_lexicon
from mingshi.text.packed import Packed

NAMES = tuple(COLUMNS)
_LISTED = NAMES.index("listed")
_FROM_LEXICON = range(NAMES.index("place"), _LISTED)


class CharacterColumns:
    """It holds a lexicon and clusters only if its templates read them. `listed` is the user's word list."""

    kind: ClassVar[str] = "characters"
    names: ClassVar[tuple[str, ...]] = NAMES

    def __init__(
        self, lexicon: Lexicon | None = None, clusters: Clusters | None = None, listed: Lexicon | None = None
    ) -> None:
        self.lexicon, self.clusters, self.listed = lexicon, clusters, listed

    def extended(self, wanted: Set[int], listed: Lexicon | None) -> Self:
        """These columns, with whatever bundled data they lack for filling the `wanted` ones."""
        if self.lexicon is None and not wanted.isdisjoint(_FROM_LEXICON):
            return type(self)(bundled_lexicon(), bundled_clusters(), listed)
        return type(self)(self.lexicon, self.clusters, listed)

    @cached_property
    def _word_facts(self) -> Ids:
        """For 1 + a word's index: 1 + its part of speech, and its frequency band."""
        assert self.lexicon is not None
        facts = np.zeros((len(self.lexicon.kinds) + 1, 2), np.uint32)
        facts[1:, 0], facts[1:, 1] = self.lexicon.kinds + 1, np.log2(self.lexicon.counts + 1.0) // 2
        return facts

    def rows(self, batch: Packed, wanted: Set[int], cuts: Longs | None = None) -> Rows:
        if wanted <= {0}:
            return Rows(batch.codes[None], batch.offsets)
        table = np.zeros((len(NAMES), len(batch.codes)), np.uint32)
        fill.from_text(batch.codes, category_table(), table)
        if self.lexicon is not None and self.clusters is not None:
            matches = self.lexicon.matches(batch)
            words = self.lexicon.segment(batch, matches)
            facts = word_ids(batch.codes, words), self._word_facts, len(self.lexicon.kind_names)
            fill.from_words(batch.offsets, *words, *facts, *self.clusters.tables, table)
            fill.from_matches(*matches, self.lexicon.kinds, table)
            fill.from_clauses(batch.offsets, table)
            fill.from_endings(batch.offsets, self.clusters.is_ending, table)
        if self.listed is not None:
            table[_LISTED] = self.listed.cover(batch)
        return Rows(table, batch.offsets)

    def show(self, column: int, value: int) -> str:
        meaning, lexicon = COLUMNS[NAMES[column]], self.lexicon
        if meaning == "cover" and self.listed is not None:
            return self.listed.show_cover(value)
        if meaning == "place":
            return PLACES[value % len(PLACES)] + str(value // len(PLACES) or "")
        if meaning == "number":
            return str(value)
        if not value:
            return "none"
        if meaning == "category" and value < len(CATEGORIES):
            return CATEGORIES[value]
        if meaning == "pos" and lexicon is not None:
            names = ["none", *lexicon.kind_names, *CATEGORIES]
            return names[value]
        if meaning == "match" and lexicon is not None:
            kind, length = divmod(value, LONG_MATCH + 1)
            return f"{lexicon.kind_names[kind]}:{length}"
        if meaning == "entry" and lexicon is not None:
            return lexicon.word(value - 1)
        if value > FIRST_WORD and lexicon is not None:
            return lexicon.word(value - FIRST_WORD - 1)
        if value >= FIRST_RUN:
            category, length = divmod(value - FIRST_RUN, LONGEST_RUN + 1)
            return f"{CATEGORIES[category]}×{length}"
        return chr(value)

    def dump(self) -> tuple[dict[str, Any], archive.Arrays]:
        return {}, archive.nest_parts(lexicon=self.lexicon, clusters=self.clusters, listed=self.listed)

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: archive.Arrays) -> Self:
        lexicon, clusters, listed = (
            archive.unnest(name, arrays) for name in ("lexicon", "clusters", "listed")
        )
        return cls(
            Lexicon.restore(lexicon) if lexicon else None,
            Clusters.restore(clusters) if clusters else None,
            Lexicon.restore(listed) if listed else None,
        )
