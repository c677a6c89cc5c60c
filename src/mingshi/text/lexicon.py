"""Word lists: every match in a packed batch, and the most probable segmentation over those matches."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mingshi import archive
from mingshi.compute.hashing import SEED, extend, make_table, slot_of
from mingshi.compute.jit import Doubles, Ids, Keys, Longs, kernel
from mingshi.text.packed import Packed, offsets_of, pack, to_string

BUNDLED = Path(__file__).parents[1] / "data" / "lexicon.zip"
MAX_WORD_LENGTH = 255
_GOES_ON = 1  # In a table's value, the low bit says that longer words start so. The rest is 1 + a word's id.


class Matches(NamedTuple):
    """Occurrences of words in a batch, shortest first. `words` holds 1 + the word's index, or 0 for none."""

    starts: Ids
    lengths: Ids
    words: Ids


class Lexicon:
    """Distinct words, each with a count and a kind: a part of speech, or a user's label."""

    def __init__(self, words: Packed, counts: Ids, kinds: Ids, kind_names: Sequence[str]) -> None:
        self.words, self.counts, self.kinds, self.kind_names = words, counts, kinds, list(kind_names)

    @classmethod
    def from_kinds(cls, kinds: Mapping[str, str], counts: Sequence[int] | None = None) -> Self:
        ids = {name: index for index, name in enumerate(sorted(set(kinds.values())))}
        tallies = np.ones(len(kinds), np.uint32) if counts is None else np.array(counts, np.uint32)
        return cls(
            pack(list(kinds)),
            tallies,
            np.fromiter(map(ids.__getitem__, kinds.values()), np.uint32),
            list(ids),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.words, self.counts, self.kinds, self.kind_names)  # Without the large table.

    def dump(self) -> archive.Arrays:
        names = pack(self.kind_names)
        arrays: archive.Arrays = {"codes": self.words.codes, "lengths": np.diff(self.words.offsets)}
        arrays |= {"counts": self.counts, "kinds": self.kinds}
        arrays |= {"names": names.codes, "name_lengths": np.diff(names.offsets)}
        return {name: archive.narrow(array) for name, array in arrays.items()}

    @classmethod
    def restore(cls, arrays: archive.Arrays) -> Self:
        codes, lengths, counts, kinds, names, name_lengths = (
            archive.ids(arrays, name)
            for name in ("codes", "lengths", "counts", "kinds", "names", "name_lengths")
        )
        archive.require(
            len(lengths) == len(counts) == len(kinds) and lengths.sum() == len(codes), "lexicon sizes"
        )
        archive.require(
            ((lengths > 0) & (lengths <= MAX_WORD_LENGTH) & (kinds < len(name_lengths))).all(),
            "lexicon entries",
        )
        archive.require(name_lengths.sum() == len(names), "lexicon kinds")
        return cls(
            Packed(codes, offsets_of(lengths)),
            counts,
            kinds,
            Packed(names, offsets_of(name_lengths)).strings(),
        )

    def word(self, index: int) -> str:
        return to_string(self.words.part(index, index + 1).codes)

    @cached_property
    def _table(self) -> Keys:
        keys, values = np.empty(len(self.words.codes), np.uint64), np.empty(len(self.words.codes), np.uint32)
        count = _list_prefixes(*self.words, keys, values)
        return make_table(keys[:count], values[:count])

    @cached_property
    def _log_probabilities(self) -> Doubles:
        counts = np.maximum(np.append(1, self.counts), 1)  # An unlisted character counts as seen once.
        return np.asarray(np.log(counts) - np.log(max(self.counts.sum(), 1)))

    def matches(self, batch: Packed) -> Matches:
        """Every listed word within a sentence."""
        size = len(batch.codes)
        keys, live, room = np.empty(size, np.uint64), np.empty((2, size), np.uint32), 3 * size + 1
        while True:
            found = np.empty((3, room), np.uint32)
            if (count := _match(self._table, *batch, keys, live, found)) >= 0:
                return Matches(*found[:, :count])
            room *= 4

    def look_up(self, codes: Ids, starts: Longs, ends: Longs) -> Ids:
        """For each codes[start:end], 1 + its index among the words, or 0."""
        found = np.empty(len(starts), np.uint32)
        _look_up(self._table, codes, starts, ends, found)
        return found

    def cover(self, batch: Packed) -> Ids:
        """For each character, the kind of the longest word over it and its place in that word, or 0."""
        cover = np.zeros(len(batch.codes), np.uint32)
        _cover(*self.matches(batch), self.kinds, cover)
        return cover

    def show_cover(self, value: int) -> str:
        return f"{self.kind_names[(value - 1) // 4]}:{'SBME'[(value - 1) % 4]}" if value else "none"

    def segment(self, batch: Packed, matches: Matches) -> Matches:
        """The words of the most probable path. Unlisted ASCII letters and digits join up, as in jieba."""
        size = len(batch.codes)
        chains = np.empty(size + len(matches.starts) + 1, np.uint32)
        best, found = np.empty(size + 1), np.empty((3, size), np.uint32)
        count = _segment(*batch, *matches, self._log_probabilities, chains, best, found)
        return Matches(*found[:, :count])


@cache
def bundled_lexicon() -> Lexicon:
    """jieba's dictionary."""
    return archive.load(BUNDLED, lambda _, arrays: Lexicon.restore(arrays))


@kernel
def _list_prefixes(codes: Ids, offsets: Longs, keys: Keys, values: Ids) -> int:
    """A prefix that the word before also has is left out, which for sorted words is most of them."""
    count = 0
    for word in range(len(offsets) - 1):
        start, end, key = offsets[word], offsets[word + 1], SEED
        before = offsets[max(word - 1, 0)]
        shared = True
        for t in range(start, end):
            key = extend(key, codes[t])
            shared = shared and before + 1 < start and t + 1 < end and codes[before] == codes[t]
            before += 1
            if not shared:
                keys[count], values[count] = key, 2 * (word + 1) if t + 1 == end else _GOES_ON
                count += 1
    return count


@kernel
def _look_up(table: Keys, codes: Ids, starts: Longs, ends: Longs, found: Ids) -> None:
    for index in range(len(starts)):
        key = SEED
        for t in range(starts[index], ends[index]):
            key = extend(key, codes[t])
        found[index] = table[slot_of(table, key), 1] >> np.uint64(1)


@kernel
def _cover(starts: Ids, lengths: Ids, words: Ids, kinds: Ids, cover: Ids) -> None:
    for match in range(len(starts)):
        start, end = np.int64(starts[match]), np.int64(starts[match] + lengths[match])
        for t in range(start, end):
            place = 0 if end - start == 1 else 2 - (t == start) + (t == end - 1)
            cover[t] = 1 + 4 * kinds[words[match] - 1] + place


@kernel
def _match(table: Keys, codes: Ids, offsets: Longs, keys: Keys, live: Ids, found: Ids) -> int:
    """Grow all prefixes in step, so that cache misses overlap. Return -1 if `found` is too small."""
    for sentence in range(len(offsets) - 1):
        for t in range(offsets[sentence], offsets[sentence + 1]):
            keys[t], live[0, t], live[1, t] = SEED, t, offsets[sentence + 1]
    alive, count, length = np.uint64(len(codes)), np.uint64(0), np.uint32(0)
    while alive:
        if count + alive >= found.shape[1]:
            return -1
        for index in range(alive):
            keys[index] = extend(keys[index], codes[live[0, index] + length])
        length += np.uint32(1)
        kept = np.uint64(0)
        for index in range(alive):
            key, start, limit = keys[index], live[0, index], live[1, index]
            value = np.uint32(table[slot_of(table, key), 1])
            found[0, count], found[1, count], found[2, count] = start, length, value >> 1
            count += np.uint64(value > _GOES_ON)
            keys[kept], live[0, kept], live[1, kept] = key, start, limit
            kept += np.uint64(value & _GOES_ON & (start + length < limit))
        alive = kept
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _segment(
    codes: Ids,
    offsets: Longs,
    starts: Ids,
    lengths: Ids,
    words: Ids,
    log_p: Doubles,
    chains: Ids,
    best: Doubles,
    found: Ids,
) -> int:
    """best[t] = max over the words w at t of log_p[w] + best[t + len(w)]; the longer word wins a tie."""
    size = len(codes)
    # chains[t] is 1 + the longest match at t, and chains[size + 1 + m] the next shorter one after match m.
    for t in range(size):
        chains[t] = 0
    for match in range(len(starts)):
        chains[size + 1 + match] = chains[starts[match]]
        chains[starts[match]] = match + 1
    count = 0
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        best[end] = 0
        for t in range(end - 1, start - 1, -1):
            link = chains[t]
            high = -np.inf if link else log_p[0] + best[t + 1]
            while link:
                score = log_p[words[link - 1]] + best[t + lengths[link - 1]]
                if score > high:
                    high, chains[t] = score, link
                link = chains[size + link]
            best[t] = high
        t, joining = start, False
        while t < end:
            link = chains[t]
            length, word = (lengths[link - 1], words[link - 1]) if link else (np.uint32(1), np.uint32(0))
            alphanumeric = length == 1 and (48 <= codes[t] <= 57 or 97 <= codes[t] | 32 <= 122)
            if joining and alphanumeric:
                found[1, count - 1] += 1
                found[2, count - 1] = 0
            else:
                found[0, count], found[1, count], found[2, count] = t, length, word
                count += 1
            t, joining = t + length, alphanumeric
    return count
