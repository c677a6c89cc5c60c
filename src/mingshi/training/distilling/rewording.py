"""More raw text for a teacher to label: the same sentences with other names and nouns in them."""

from collections.abc import Sequence

import numpy as np

from mingshi.compute.jit import Longs
from mingshi.text.clusters import simplifications
from mingshi.text.cutting import Cutter
from mingshi.text.lexicon import Lexicon, bundled_lexicon
from mingshi.text.packed import Packed, offsets_of, pack, ranges

# By jieba's parts of speech: people, foreign names, places, organisations and other proper nouns.
_NAMES = ("nr", "nrt", "ns", "nt", "nz")
# Common nouns change too, or every rare word would seem to be a name.
_CHANCES = dict.fromkeys(_NAMES, 0.6) | {"n": 0.15}
_COUNT_POWER = 0.3  # Rare words, which the raw text lacks, must get their turn.


def reworded(texts: Sequence[str], seed: int) -> list[str]:
    """Each sentence in which a name happened to be changed for another of its kind in the dictionary."""
    lexicon, cutter, random = bundled_lexicon(), Cutter(simplifications()), np.random.default_rng(seed)
    packed = pack(texts)
    pieces = cutter.pieces(packed)
    starts, lengths, words = (
        part.astype(np.int64) for part in lexicon.segment(pieces.batch, lexicon.matches(pieces.batch))
    )
    order = np.argsort(starts)
    starts, lengths, words = starts[order], lengths[order], words[order] - 1
    sentences = pieces.batch.offsets.searchsorted(starts, side="right") - 1
    starts += (pieces.origins - pieces.batch.offsets[:-1])[sentences]
    renamed = np.zeros(len(pieces.origins), np.bool_)
    for kind, chance in _CHANCES.items():
        fellows = _words_of(lexicon, kind)
        changed = np.isin(words, fellows) & (random.random(len(words)) < chance)
        weights = lexicon.counts[fellows] ** _COUNT_POWER
        others = random.choice(fellows, changed.sum(), p=weights / weights.sum())
        starts[changed] = len(packed.codes) + lexicon.words.offsets[others]
        lengths[changed] = np.diff(lexicon.words.offsets)[others]
        renamed[sentences[changed]] |= kind in _NAMES
    kept = renamed[sentences]
    codes = np.concatenate([packed.codes, lexicon.words.codes])[
        ranges(starts[kept], (starts + lengths)[kept])
    ]
    sizes = np.bincount(sentences, lengths, len(renamed))[renamed]
    return Packed(codes, offsets_of(sizes)).strings()


def _words_of(lexicon: Lexicon, kind: str) -> Longs:
    """Single characters are too ambiguous to stand for their part of speech."""
    return np.flatnonzero(
        (lexicon.kinds == lexicon.kind_names.index(kind)) & (np.diff(lexicon.words.offsets) > 1)
    )
