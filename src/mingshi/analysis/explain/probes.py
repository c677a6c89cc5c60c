"""Any model's reasons, found by changing the text and scoring it again."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mingshi.analysis.explain.readings import Contest, Reason, Sentence
from mingshi.chain import Spans, Trellis
from mingshi.compute.jit import Doubles, Ints, Longs
from mingshi.scorer import Scorer
from mingshi.text.lexicon import bundled_lexicon
from mingshi.text.packed import Packed, pack

HIDDEN = 0xFFFF  # Not a character, so every model reads it as unknown.
_REACH = 8  # How far from an entity characters are hidden.
_WORDS_TO_TRY = 10_000


def hiding_reasons(sentence: Sentence, contests: Sequence[Contest]) -> Iterator[list[Reason]]:
    """How much of each lead is lost when one character in or near the entity is hidden."""
    size, origin = len(sentence.batch.codes), sentence.origin
    nearby = [
        range(max(e.start - origin - _REACH, 0), min(e.end - origin + _REACH, size)) for e, *_ in contests
    ]
    hidden = np.unique(np.concatenate(nearby))
    copies = _Copies(sentence, hidden)
    own, words = copies.scores(sentence.path), sentence.words()
    tags = {
        t: sentence.scorer.tagset.tags[tag]
        for start, word, tag in zip(sentence.ranges[0].tolist(), words, sentence.path.tolist(), strict=True)
        for t in range(start, start + len(word))
    }
    for contest, near in zip(contests, nearby, strict=True):
        falls = contest.margin - (own - copies.scores(contest.rival))[hidden.searchsorted(near)]
        yield [
            Reason(fall, f"character at {origin + t}", tags.get(t, "O"), sentence.text[origin + t])
            for t, fall in zip(near, falls.tolist(), strict=True)
            if np.isfinite(fall)
        ]


class _Copies:
    """A sentence many times over, each time with another character hidden."""

    def __init__(self, sentence: Sentence, hidden: Longs) -> None:
        codes = np.tile(sentence.batch.codes, (len(hidden), 1))
        codes[np.arange(len(hidden)), hidden] = HIDDEN
        offsets = codes.shape[1] * np.arange(len(hidden) + 1)
        cuts = np.unique(offsets[:-1, None] + sentence.ranges.ravel())
        self._trellis = _trellis(sentence.scorer, Packed(codes.ravel(), offsets), cuts)
        # A scorer of words may now split one, and then the paths no longer fit that copy.
        self._lengths = np.diff(self._trellis.sentences.offsets)
        self._fitting = self._lengths == len(sentence.path)

    def scores(self, path: Ints) -> Doubles:
        """The path's score in each copy, or NaN."""
        paths = np.zeros(self._lengths.sum(), np.int32)
        paths[self._fitting.repeat(self._lengths)] = np.tile(path, self._fitting.sum())
        return np.where(self._fitting, self._trellis.path_scores(paths), np.nan)


def strongest_words(scorer: Scorer, fold: Callable[[Packed], Packed], count: int) -> dict[str, list[Reason]]:
    """For each label, the common words that the model, given one alone, most prefers as such an entity."""
    dictionary = bundled_lexicon()
    every = dictionary.words.strings()
    words = [
        every[index] for index in dictionary.counts.argsort(kind="stable")[::-1][:_WORDS_TO_TRY].tolist()
    ]
    trellis, best = _trellis(scorer, fold(pack(words))), {}
    offsets = trellis.sentences.offsets
    outside = trellis.path_scores(np.zeros(offsets[-1], np.int32))
    for number, label in enumerate(scorer.tagset.labels):
        spans = Spans(offsets[:-1], offsets[1:], np.full(len(words), number))
        able = np.flatnonzero(scorer.tagset.can_encode(spans))
        path = scorer.tagset.encode(Spans(*(part[able] for part in spans)), int(offsets[-1]))
        gains = trellis.path_scores(path) - outside
        ranked = able[np.argsort(-gains[able], kind="stable")[:count]].tolist()
        best[label] = [Reason(float(gains[word]), f"word={words[word]}", label) for word in ranked]
    return best


def _trellis(scorer: Scorer, batch: Packed, cuts: Longs | None = None) -> Trellis:
    scored = scorer.score(batch, cuts)
    return Trellis(scored.scores, scored.offsets, scorer.transitions, extra=scored.extra, threads=1)
