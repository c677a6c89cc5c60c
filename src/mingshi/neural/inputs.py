"""What a network reads of a text: characters, bigrams, segments and words, as rows of its tables."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from mingshi import archive
from mingshi.compute.jit import Floats, Longs
from mingshi.neural.layout import Feed, find_neighbours, lay_out, schedule_words
from mingshi.neural.stage import Stage, restore_stage
from mingshi.text.lexicon import Lexicon, Matches
from mingshi.text.packed import Packed, ranges

ROLES = BEGIN, MIDDLE, END, SINGLE = range(4)  # Of a character in a word.
_CODE_BITS = 21
_LONG_WORD = 4
_COUNT_BANDS = (10, 1000)

WordUse = Literal["none", "sets", "lattice"]
Keys = dict[str, Longs]  # By the name of a table.


class Choice(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The inputs, and how they are read: by convolutions, and then by an LSTM in up to two directions."""

    directions: Literal[0, 1, 2]
    bigrams: bool
    segments: bool
    words: WordUse
    characters: bool = True
    dilations: tuple[Annotated[int, msgspec.Meta(ge=1, le=1024)], ...] = ()

    @property
    def needs_dictionary(self) -> bool:
        return self.segments or self.words != "none"


@dataclass(frozen=True)
class Reader:
    """Turns text into keys, which name a token in the same way whatever the vocabulary."""

    choice: Choice
    dictionary: Lexicon | None
    lexicon: Lexicon | None  # The user's word list.

    def read(self, batch: Packed) -> tuple[Keys, Matches | None, Matches | None]:
        """The keys, the dictionary's words that they name, and the words from the user's list."""
        codes = batch.codes.astype(np.int64)
        keys, words, listed = {"characters": codes} if self.choice.characters else {}, None, None
        if self.choice.bigrams:
            following = np.roll(codes, -1)
            following[batch.offsets[1:] - 1] = 0
            keys["bigrams"] = bigram_keys(codes, following)
        if self.dictionary is not None:
            matches = self.dictionary.matches(batch)
            if self.choice.segments:
                keys["segments"] = spell_out(self.dictionary.segment(batch, matches))[2]
            if self.choice.words != "none":
                kept = matches.lengths >= (2 if self.choice.words == "lattice" else 1)
                words = Matches(*(part[kept] for part in matches))
                keys["words"] = words.words.astype(np.int64) - 1
                keys["classes"] = self.classes(keys["words"])
        if self.lexicon is not None:
            listed = self.lexicon.matches(batch)
            match, _, roles = spell_out(listed)
            keys["listed"] = self._label_keys[self.lexicon.kinds[listed.words[match] - 1]] + roles
        return keys, words, listed

    def classes(self, words: Longs) -> Longs:
        """Part of speech, length and commonness: what is known of a word that training never met."""
        assert self.dictionary is not None
        offsets = self.dictionary.words.offsets
        lengths = np.minimum(offsets[words + 1] - offsets[words], _LONG_WORD)
        bands = np.digitize(self.dictionary.counts[words], _COUNT_BANDS)
        return np.asarray((self.dictionary.kinds[words].astype(np.int64) * 8 + lengths) * 8 + bands)

    @cached_property
    def _label_keys(self) -> Longs:
        assert self.lexicon is not None
        names = (name.encode(errors="surrogatepass") for name in self.lexicon.kind_names)
        return len(ROLES) * np.fromiter(map(zlib.crc32, names), np.int64)


def bigram_keys(first: Longs, second: Longs) -> Longs:
    return first << _CODE_BITS | second


def spell_out(words: Matches) -> tuple[Longs, Longs, Longs]:
    """For each character of each word: the word's index, the character's position, and its role."""
    starts = words.starts.astype(np.int64)
    ends = starts + words.lengths
    word, positions = np.arange(len(starts)).repeat(words.lengths), ranges(starts, ends)
    first, last = positions == starts[word], positions == ends[word] - 1
    return word, positions, np.array([MIDDLE, BEGIN, END, SINGLE])[first + 2 * last]


def rows_of(vocabulary: Longs, keys: Longs) -> Longs:
    """A vocabulary is sorted keys, after a -1. So row 0 stands for every key that it lacks."""
    rows = vocabulary.searchsorted(keys, side="right") - 1
    return np.where(vocabulary[rows] == keys, rows, 0)


@dataclass(frozen=True)
class Inputs:
    reader: Reader
    vocabularies: Keys
    word_counts: Floats  # For each row of the words' table, its weight in a set.
    stage: Stage | None = None

    def feed(self, batch: Packed, staged: NDArray[Any] | None = None) -> Feed:
        """Everything that the network needs to score these sentences. `staged` is the stage's output."""
        (keys, words, listed), choice = self.reader.read(batch), self.reader.choice
        feed = lay_out(batch.offsets, choice.directions) if choice.directions else {}
        if choice.dilations:
            feed["neighbours"] = find_neighbours(batch.offsets, choice.dilations)
        if self.stage:
            staged = self.stage.read(batch) if staged is None else staged
            if self.stage.name in self.vocabularies:
                keys[self.stage.name] = staged
            else:
                feed[self.stage.name] = staged
        feed |= {name: rows_of(self.vocabularies[name], found) for name, found in keys.items()}
        if listed is not None:
            feed["listed_positions"] = spell_out(listed)[1]
        if words is not None and choice.words == "lattice":
            starts = words.starts.astype(np.int64)
            feed |= schedule_words(feed, starts, starts + words.lengths)
        elif words is not None:
            feed |= _word_sets(words, self.word_counts[feed["words"]], len(batch.codes))
        return feed

    def dump(self) -> archive.Arrays:
        arrays = archive.nest("vocabulary", self.vocabularies) | {"word_counts": self.word_counts}
        if self.stage:
            arrays |= archive.nest(self.stage.name, self.stage.dump())
        return arrays | archive.nest_parts(dictionary=self.reader.dictionary, lexicon=self.reader.lexicon)

    @classmethod
    def restore(cls, choice: Choice, arrays: archive.Arrays) -> Self:
        dictionary, lexicon = (
            Lexicon.restore(part) if (part := archive.unnest(name, arrays)) else None
            for name in ("dictionary", "lexicon")
        )
        archive.require((dictionary is not None) == choice.needs_dictionary, "dictionary")
        vocabularies = archive.unnest("vocabulary", arrays)
        for keys in vocabularies.values():
            rising = keys.ndim == 1 and keys.dtype == np.int64 and (np.diff(keys) > 0).all()
            archive.require(rising and keys[0] == -1, "vocabulary")
        counts = archive.floats(arrays, "word_counts", len(vocabularies.get("words", ())))
        archive.require((counts > 0).all(), "word counts")
        return cls(Reader(choice, dictionary, lexicon), vocabularies, counts, restore_stage(arrays))


def _word_sets(words: Matches, counts: Floats, size: int) -> Feed:
    """SoftLexicon's four sets for each position. Member m is the word `members[m]` in the set `sets[m]`.

    `shares[m]` is its 4 z / Z, and `vacancies[position, role]` is the same for an empty set's placeholder.
    """
    members, positions, roles = spell_out(words)
    sets, counts = positions * len(ROLES) + roles, counts[members]
    empty = np.bincount(sets, minlength=size * len(ROLES)).reshape(size, -1) == 0
    scale = (len(ROLES) / (np.bincount(positions, counts, size) + empty.sum(axis=1))).astype(np.float32)
    return {
        "members": members,
        "sets": sets,
        "shares": (counts * scale[positions])[:, None],
        "vacancies": (empty * scale[:, None])[:, :, None],
    }
