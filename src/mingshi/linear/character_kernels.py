"""Kernels that fill the character columns. Saved models rely on them: append columns, never change one."""

import numpy as np

from mingshi.compute.jit import Bools, Ids, Longs, kernel, subroutine
from mingshi.text.clusters import CATEGORIES, DIGIT

# Each column's name, and what its values stand for. 0 is "none".
COLUMNS = {
    "char": "character",
    "glyph": "character",  # With every digit as 0.
    "category": "category",  # Or the character itself, if it is in none.
    "place": "place",  # In the segmenter's word.
    "sized-place": "place",  # With the word's length.
    "word": "word",
    "word-before": "word",
    "word-after": "word",
    "pos": "pos",
    "pos-before": "pos",
    "pos-after": "pos",
    "word-head": "character",  # Its first glyph.
    "word-tail": "character",
    "tail-after": "character",
    "frequency": "number",
    "word-cluster": "number",
    "word-group": "number",  # A group is a coarser cluster.
    "group-before": "number",
    "group-after": "number",
    "char-cluster": "number",
    "char-group": "number",
    "clause-head": "word",  # A clause runs from one punctuation mark to the next.
    "clause-tail": "word",
    "from-mark": "number",
    "to-mark": "number",
    "mark-before": "character",
    "mark-after": "character",
    "bracket": "character",  # The one that is open.
    "ending-before": "character",  # The nearest end of a word in the clause that often ends an organisation.
    "ending-after": "character",
    "from-ending": "number",  # In words.
    "to-ending": "number",
    "match-start": "match",  # The kind and length of the longest lexicon word that starts here,
    "match-inside": "match",  # that passes through,
    "match-end": "match",  # and that ends here.
    "starting-word": "entry",
    "ending-word": "entry",
    "listed": "cover",  # The label of the longest word of the user's list here, and the place in it.
}
PLACES = "SBME"
LONG_MATCH = 5
_FAR = 8

(
    _CHAR, _GLYPH, _CATEGORY, _PLACE, _SIZED_PLACE,
    _WORD, _WORD_BEFORE, _WORD_AFTER, _POS, _POS_BEFORE, _POS_AFTER, _HEAD, _TAIL, _TAIL_AFTER, _FREQUENCY,
    _CLUSTER, _GROUP, _GROUP_BEFORE, _GROUP_AFTER, _CHAR_CLUSTER, _CHAR_GROUP,
    _CLAUSE_HEAD, _CLAUSE_TAIL, _FROM_MARK, _TO_MARK, _MARK_BEFORE, _MARK_AFTER, _BRACKET,
    _ENDING_BEFORE, _ENDING_AFTER, _FROM_ENDING, _TO_ENDING,
    _MATCH_START, _MATCH_INSIDE, _MATCH_END, _STARTING_WORD, _ENDING_WORD, _LISTED,
) = range(len(COLUMNS))  # fmt: skip
_MARKS, _OPENERS, _CLOSERS = (tuple(map(ord, marks)) for marks in (",。、;:!? ", "《“(「【", "》”)」】"))
_CATEGORY_COUNT = len(CATEGORIES)


@kernel
def from_text(codes: Ids, categories: Ids, table: Ids) -> None:
    for t in range(len(codes)):
        code = codes[t]
        category = categories[min(code, np.uint32(len(categories) - 1))]
        table[_CHAR, t] = code
        table[_GLYPH, t] = np.uint32(48) if category == DIGIT else code
        table[_CATEGORY, t] = category if category else code


@subroutine
def _pass_along(offsets: Longs, table: Ids, source: int, before: int, after: int) -> None:
    """Give each character the `source` of the words around its own. A `before` of 0 is not wanted."""
    places, values, earlier, later = table[_PLACE], table[source], table[before], table[after]
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        held = own = np.uint32(0)
        for t in range(start, end if before else start):
            held = own if places[t] <= 1 else held
            earlier[t], own = held, values[t]
        held = own = np.uint32(0)
        for t in range(end - 1, start - 1, -1):
            held = own if places[t] % 3 == 0 else held
            later[t], own = held, values[t]


@kernel
def from_words(
    offsets: Longs,
    starts: Ids,
    lengths: Ids,
    words: Ids,
    ids: Ids,
    facts: Ids,
    pos_count: int,
    character_clusters: Ids,
    word_clusters: Ids,
    table: Ids,
) -> None:
    index = np.uint64(0)
    for t in range(np.uint64(table.shape[1])):
        start, length, word, name = starts[index], lengths[index], words[index], ids[index]
        first, last = t == start, t + np.uint64(1) == start + length
        place = 0 if length == 1 else 2 - first + last
        table[_PLACE, t], table[_SIZED_PLACE, t] = place, place + 4 * min(length, LONG_MATCH)
        table[_WORD, t], table[_FREQUENCY, t] = name, facts[word, 1]
        # An unlisted word's part of speech is its category.
        category = table[_CATEGORY, start] if table[_CATEGORY, start] < _CATEGORY_COUNT else 0
        table[_POS, t] = np.int64(facts[word, 0]) if word else 1 + pos_count + category
        table[_HEAD, t], table[_TAIL, t] = table[_GLYPH, start], table[_GLYPH, start + length - np.uint32(1)]
        row = min(name, np.uint32(len(word_clusters) - 1))
        table[_CLUSTER, t], table[_GROUP, t] = word_clusters[row, 0], word_clusters[row, 1]
        row = min(table[_CHAR, t], np.uint32(len(character_clusters) - 1))
        table[_CHAR_CLUSTER, t], table[_CHAR_GROUP, t] = (
            character_clusters[row, 0],
            character_clusters[row, 1],
        )
        index += np.uint64(last)
    for source, before, after in (
        (_WORD, _WORD_BEFORE, _WORD_AFTER),
        (_POS, _POS_BEFORE, _POS_AFTER),
        (_GROUP, _GROUP_BEFORE, _GROUP_AFTER),
        (_TAIL, 0, _TAIL_AFTER),
    ):
        _pass_along(offsets, table, source, before, after)


@kernel
def from_matches(starts: Ids, lengths: Ids, words: Ids, kinds: Ids, table: Ids) -> None:
    """Matches come shortest first, so the longest is written last."""
    for match in range(len(starts)):
        start, length, word = np.int64(starts[match]), np.int64(lengths[match]), words[match]
        if length > 1:
            last, value = start + length - 1, kinds[word - 1] * (LONG_MATCH + 1) + min(length, LONG_MATCH)
            table[_MATCH_START, start], table[_STARTING_WORD, start] = value, word
            table[_MATCH_END, last], table[_ENDING_WORD, last] = value, word
            for t in range(start + 1, last):
                table[_MATCH_INSIDE, t] = value


@kernel
def from_clauses(offsets: Longs, table: Ids) -> None:
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        head, mark, bracket = start, np.uint32(0), np.uint32(0)
        for t in range(start, end):
            code = table[_CHAR, t]
            bracket = code if code in _OPENERS else np.uint32(0) if code in _CLOSERS else bracket
            table[_BRACKET, t], table[_MARK_BEFORE, t] = bracket, mark
            table[_CLAUSE_HEAD, t], table[_FROM_MARK, t] = table[_WORD, head], min(t - head, _FAR)
            if code in _MARKS:
                head, mark = t + 1, code
        tail, mark = end - 1, np.uint32(0)
        for t in range(end - 1, start - 1, -1):
            if table[_CHAR, t] in _MARKS:
                tail, mark = t - 1, table[_CHAR, t]
            table[_CLAUSE_TAIL, t], table[_MARK_AFTER, t] = table[_WORD, max(tail, t)], mark
            table[_TO_MARK, t] = min(max(tail - t, 0), _FAR)


@kernel
def from_endings(offsets: Longs, is_ending: Bools, table: Ids) -> None:
    tails, places, other = table[_TAIL], table[_PLACE], np.uint32(len(is_ending) - 1)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        ending, words = np.uint32(0), 0
        for t in range(start, end):
            table[_ENDING_BEFORE, t], table[_FROM_ENDING, t] = ending, min(words, 3) if ending else 0
            if places[t] % 3 == 0:
                ending, words = (tails[t], 1) if is_ending[min(tails[t], other)] else (ending, words + 1)
                ending = np.uint32(0) if tails[t] in _MARKS else ending
        ending, words = np.uint32(0), 0
        for t in range(end - 1, start - 1, -1):
            table[_ENDING_AFTER, t], table[_TO_ENDING, t] = ending, min(words, 4) if ending else 0
            if places[t] <= 1:
                ending, words = (tails[t], 1) if is_ending[min(tails[t], other)] else (ending, words + 1)
                ending = np.uint32(0) if tails[t] in _MARKS else ending
