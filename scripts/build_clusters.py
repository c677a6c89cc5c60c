"""Build the bundled clusters of characters and words, and the map from traditional to simplified.

Usage: build_clusters.py RAW_TEXT...  (needs scikit-learn; NOTICE lists the text that we used)
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

import mingshi
from mingshi import archive
from mingshi.text.clusters import BUNDLED, Clusters, word_ids
from mingshi.text.cutting import Cutter
from mingshi.text.folding import standard_folding
from mingshi.text.lexicon import Lexicon, bundled_lexicon
from mingshi.text.packed import pack

Integers = NDArray[np.integer]


def simplifications() -> dict[str, str]:
    """What each character mostly becomes between the two scripts of UNER's training sentences."""
    pairs: Counter[tuple[str, str]] = Counter()
    for traditional, simplified in zip(mingshi.read("uner-traditional"), mingshi.read("uner"), strict=True):
        if len(traditional.text) == len(simplified.text):
            pairs.update(zip(traditional.text, simplified.text, strict=True))
    usual = dict(pair for pair, _ in reversed(pairs.most_common()))
    return {
        old: new
        for old, new in sorted(usual.items())
        if old != new and min(old, new) >= "\u3400" and usual.get(new, new) == new
    }


def embed(tokens: Integers, min_count: int, traits: list[Integers]) -> tuple[Integers, NDArray[np.floating]]:
    """Frequent tokens and their vectors: an SVD of their positive PMI with neighbours and with own traits."""
    distinct, inverse, counts = np.unique(tokens, return_inverse=True, return_counts=True)
    frequent = counts >= min_count
    rows = np.where(frequent, frequent.cumsum() - 1, -1)[inverse]
    blocks = []
    for context in [*(np.roll(rows, shift) for shift in (-2, -1, 1, 2)), *traits]:
        both = (rows >= 0) & (context >= 0)
        shape = frequent.sum(), context.max() + 1
        table = sparse.csr_array(
            (np.ones(both.sum(), np.float32), (rows[both], context[both])), shape
        ).tocoo()
        own, other = table.sum(axis=1), table.sum(axis=0) ** 0.75
        pmi = np.log(table.data * other.sum() / own[table.row] / other[table.col])
        table.data = np.maximum(pmi, 0) * np.sqrt(np.minimum(table.data, 30))
        blocks.append(table)
    vectors, strengths, _ = randomized_svd(
        normalize(sparse.hstack(blocks).tocsr()), 64, n_iter=4, random_state=0
    )
    return distinct[frequent], normalize(vectors * strengths**0.5)


def cluster(tokens: Integers, vectors: NDArray[np.floating], sizes: tuple[int, int]) -> NDArray[np.uint32]:
    numbers = [KMeans(size, n_init=2, max_iter=40, random_state=0).fit_predict(vectors) + 1 for size in sizes]
    return np.array([tokens, *numbers], np.uint32)


def endings(lexicon: Lexicon) -> NDArray[np.uint32]:
    """The characters that end one of the lexicon's organisations in 3% of their uses."""
    codes, offsets = lexicon.words
    uses, last = np.bincount(codes), codes[offsets[1:] - 1][lexicon.kinds == lexicon.kind_names.index("nt")]
    return np.flatnonzero(np.bincount(last, minlength=len(uses)) >= 0.03 * (uses + 3)).astype(np.uint32)


def main() -> None:
    simplified, lexicon = simplifications(), bundled_lexicon()
    lines = [line for path in sorted(sys.argv[1:]) for line in Path(path).read_text("utf-8").splitlines()]
    batch = Cutter(standard_folding() | simplified).sentences(pack(lines))
    words = lexicon.segment(batch, lexicon.matches(batch))
    traits = [np.append(0, lexicon.kinds + 1)[words.words], batch.codes[words.starts + words.lengths - 1]]
    clusters = Clusters(
        cluster(*embed(batch.codes, 5, []), (256, 64)),
        cluster(
            *embed(word_ids(batch.codes, words), 4, [trait.astype(np.int64) for trait in traits]), (500, 100)
        ),
        endings(lexicon),
    )
    BUNDLED.write_bytes(archive.dumps({"simplified": simplified}, clusters.dump()))
    print(
        f"{len(simplified):,} simplifications, {clusters.characters.shape[1]:,} characters, "
        f"{clusters.words.shape[1]:,} words"
    )


if __name__ == "__main__":
    main()
