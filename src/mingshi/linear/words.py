"""The columns of a model that tags words: word, part of speech, ending word, place name, end of sentence."""

from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from mingshi import archive
from mingshi.compute.jit import Bools, Ids, Longs
from mingshi.linear.columns import Rows
from mingshi.text.clusters import CAPITAL, DIGIT, LETTER, category_table
from mingshi.text.folding import SPACE
from mingshi.text.lexicon import MAX_WORD_LENGTH, Lexicon
from mingshi.text.packed import Packed

NAMES = ("word", "pos", "ending", "place-name", "sentence-end", "listed")
FLAGS = {2: ("0", "1"), 3: ("notloc", "isloc"), 4: ("notend", "isend")}
PLAIN, ENDING, STOP = "plain", "ending", "stop"


class WordColumns:
    """`vocabulary` holds the words that the model knows, with the kinds PLAIN, ENDING and STOP.

    `pos_names` starts with the lexicon's parts of speech.
    """

    kind: ClassVar[str] = "words"
    names: ClassVar[tuple[str, ...]] = NAMES

    def __init__(
        self, lexicon: Lexicon, vocabulary: Lexicon, pos_names: Sequence[str], listed: Lexicon | None
    ) -> None:
        self.lexicon, self.vocabulary, self.listed = lexicon, vocabulary, listed
        self.pos_names = list(dict.fromkeys([*lexicon.kind_names, *pos_names, "x", "m", "eng", "ns"]))

    @staticmethod
    def make_vocabulary(words: Iterable[str], endings: Iterable[str], stop_words: Iterable[str]) -> Lexicon:
        kinds = dict.fromkeys(words, PLAIN) | dict.fromkeys(endings, ENDING) | dict.fromkeys(stop_words, STOP)
        return Lexicon.from_kinds(
            {word: kind for word, kind in kinds.items() if 0 < len(word) <= MAX_WORD_LENGTH}
        )

    def _is(self, kind: str) -> Bools:
        """By 1 + a word's index in the vocabulary."""
        return np.append(
            False,
            np.array([name == kind for name in self.vocabulary.kind_names], bool)[self.vocabulary.kinds],
        )

    @cached_property
    def _tables(self) -> tuple[Bools, Bools, Ids, Ids]:
        unlisted = np.full(category_table().max() + 1, self.pos_names.index("x"), np.uint32)
        unlisted[DIGIT], unlisted[[CAPITAL, LETTER]] = self.pos_names.index("m"), self.pos_names.index("eng")
        return self._is(STOP), self._is(ENDING), np.append(np.uint32(0), self.lexicon.kinds), unlisted

    def known(self, kind: str | None = None) -> list[str]:
        """The vocabulary's words, or those of one kind."""
        words = self.vocabulary.words.strings()
        return words if kind is None else [words[index] for index in np.flatnonzero(self._is(kind)[1:])]

    def segment(self, batch: Packed, cuts: Longs | None = None) -> tuple[Longs, Ids]:
        """Each word's characters, as [(start, end), words], and its part of speech."""
        parts = batch if cuts is None else Packed(batch.codes, np.union1d(batch.offsets, cuts))
        words = self.lexicon.segment(parts, self.lexicon.matches(parts))
        listed_pos, unlisted_pos = self._tables[2:]
        category = category_table().take(batch.codes[words.starts], mode="clip")
        pos = np.where(words.words, listed_pos[words.words], unlisted_pos[category])
        return np.array([words.starts, words.starts + words.lengths], np.int64), pos

    def rows(self, batch: Packed, wanted: Set[int], cuts: Longs | None = None) -> Rows:
        return self.rows_of(batch, *self.segment(batch, cuts))

    def rows_of(self, batch: Packed, ranges: Longs, pos: Ids) -> Rows:
        """The table of words that are already cut and tagged, less blanks and stop words."""
        is_stop, is_ending = self._tables[:2]
        words = self.vocabulary.look_up(batch.codes, *ranges)
        kept = ~is_stop[words] & (batch.codes[ranges[0]] != SPACE)
        ranges, words, pos = np.ascontiguousarray(ranges[:, kept]), words[kept], pos[kept]
        offsets = ranges[0].searchsorted(batch.offsets)
        table = np.zeros((len(NAMES), len(words)), np.uint32)
        table[:4] = words, pos, is_ending[words], pos == self.pos_names.index("ns")
        table[4, offsets[1:][offsets[1:] > 0] - 1] = 1
        if self.listed is not None:
            table[5] = self.listed.cover(batch)[ranges[1] - 1]
        return Rows(table, offsets, ranges)

    def show(self, column: int, value: int) -> str:
        if column == 0:
            return self.vocabulary.word(value - 1) if value else "unknown"
        if column == 1:
            return self.pos_names[value]
        if column in FLAGS:
            return FLAGS[column][value]
        return self.listed.show_cover(value) if self.listed else "none"

    def dump(self) -> tuple[dict[str, Any], archive.Arrays]:
        arrays = archive.nest_parts(lexicon=self.lexicon, vocabulary=self.vocabulary, listed=self.listed)
        return {"pos_names": self.pos_names}, arrays

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: archive.Arrays) -> Self:
        lexicon, vocabulary, listed = (
            archive.unnest(name, arrays) for name in ("lexicon", "vocabulary", "listed")
        )
        pos_names = msgspec.convert(config["pos_names"], list[str])
        return cls(
            Lexicon.restore(lexicon),
            Lexicon.restore(vocabulary),
            pos_names,
            Lexicon.restore(listed) if listed else None,
        )
