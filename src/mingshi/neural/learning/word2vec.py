"""Character, bigram and word vectors from raw text, by gensim's word2vec."""

import operator
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np

from mingshi.compute.threads import thread_count
from mingshi.errors import needs_extra
from mingshi.neural.learning.vectors import Unit, Vectors
from mingshi.text.folding import SPACE
from mingshi.text.lexicon import bundled_lexicon
from mingshi.text.packed import Packed

with needs_extra("neural"):
    from gensim.models import Word2Vec


def learn_vectors(
    batches: Iterable[Packed],
    sizes: Mapping[Unit, int],
    *,
    epochs: int,
    min_count: int,
    seed: int,
    threads: int | None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[Unit, Vectors]:
    """Skip-gram vectors from batches of folded sentences, which are read once and spooled to disk."""

    def learn(unit: Unit) -> Vectors:
        # Several workers would race for the weights, and no two runs would agree.
        model = Word2Vec(
            vector_size=sizes[unit], sg=1, min_count=min_count, sample=1e-4, seed=seed, workers=1
        )
        path = str(Path(folder, unit))
        model.build_vocab(corpus_file=path)
        if len(model.wv):
            model.train(corpus_file=path, total_words=model.corpus_total_words, epochs=epochs)
        return Vectors(model.wv.index_to_key, model.wv.vectors)

    learnt: dict[Unit, Vectors] = {}
    # Unlike an executor's, these threads do not hold up an interrupted program.
    with tempfile.TemporaryDirectory() as folder, ThreadPool(thread_count(threads)) as pool:
        _spool(batches, sizes, Path(folder))
        for unit, vectors in zip(sizes, pool.imap(learn, sizes), strict=True):
            learnt[unit] = vectors
            if progress:
                progress(len(learnt), len(sizes))
    return learnt


def _spool(batches: Iterable[Packed], units: Iterable[Unit], folder: Path) -> None:
    with ExitStack() as stack:
        files = {
            unit: stack.enter_context((folder / unit).open("w", encoding="utf-8", errors="replace"))
            for unit in units
        }
        for batch in batches:
            for unit, file in files.items():
                file.writelines(f"{line}\n" for line in _spaced(batch, unit))


def _spaced(batch: Packed, unit: Unit) -> Iterator[str]:
    """Each sentence as its tokens, with spaces between them."""
    if unit == "words":
        dictionary = bundled_lexicon()
        starts = dictionary.segment(batch, dictionary.matches(batch)).starts.astype(np.int64)
        offsets = batch.offsets + starts.searchsorted(batch.offsets)
        return iter(Packed(np.insert(batch.codes, starts, SPACE), offsets).strings())
    if unit == "characters":
        return map(" ".join, batch.strings())
    return (
        " ".join(pair for pair in map(operator.add, text, text[1:]) if " " not in pair)
        for text in batch.strings()
    )
