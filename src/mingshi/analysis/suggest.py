"""Choose the sentences whose labels would teach a model the most for each character read."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from mingshi.chain import Spans
from mingshi.compute.jit import Doubles, Longs
from mingshi.compute.threads import map_ahead, thread_count
from mingshi.document import Document, check_document
from mingshi.errors import DataError, SettingError
from mingshi.tagging import Tagger
from mingshi.tagging.decoding import Decoding
from mingshi.tagging.model import Model
from mingshi.text.batching import batches
from mingshi.text.packed import Packed, pack, ranges, runs_of_about

LONGEST_WHOLE = 200  # Longer texts are offered sentence by sentence.
_BATCH_CHARACTERS = 40_000
_SHORTLIST = 50  # Candidates held in memory for each sentence wanted.
_OVERHEAD = 10  # What opening a sentence costs a labeller, in characters. It keeps out scraps.
_COMMONNESS = 0.25  # A pair weighs its doubt in the whole input to this power, so that oddities rank lower.
_FADING = 0.1  # What is left of a pair's weight once a chosen sentence holds it.
_PAIR_BITS = 20
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class _Weighed(NamedTuple):
    sentences: list[Document]
    offsets: Longs
    doubts: Doubles
    pairs: Longs


class _Candidate(NamedTuple):
    worth: float  # Its doubt for each character of its cost.
    sentence: Document
    doubts: Doubles


def suggest(
    tagger: Tagger, texts: Iterable[str | Document], count: int = 100, *, exclude: Iterable[Document] = ()
) -> list[Document]:
    """Up to `count` distinct sentences, tagged, the most useful first. `texts` is read once, lazily.

    `exclude` holds what is labelled already. A sentence cut from a longer text has `meta["source"]`:
    that text's id (or else its number, from 1) and the sentence's offset in it.
    """
    if not isinstance(count, int) or count < 1:
        raise SettingError(f"the number of sentences is {count!r}. Give a whole number from 1 up.")
    if isinstance(texts, str | Document):
        raise DataError("suggest takes many texts, but was given one. Put it in a list.")
    model = tagger.model
    labelled = {sentence.text.strip() for sentence in _sentences(model, exclude)}
    fresh = (s for s in _sentences(model, texts) if s.text.strip() and s.text.strip() not in labelled)
    jobs = batches(fresh, _at_once(model))
    weighed = map_ahead(lambda batch: _weigh(model, batch), jobs, thread_count(tagger.threads))
    candidates, totals = _shortlist(weighed, count * _SHORTLIST)
    return list(tagger.pipe(islice(_varied(model, candidates, totals**_COMMONNESS), count)))


def doubt(model: Model, texts: Packed) -> Doubles:
    """For each character, the probability that its likeliest tag is wrong."""
    pieces, doubts = model.cutter.pieces(texts), np.zeros(len(texts.codes))
    homes = ranges(pieces.origins, pieces.origins + np.diff(pieces.batch.offsets))
    for first, stop in runs_of_about(pieces.batch.offsets, _at_once(model)):
        decoding = Decoding(model.scorer, pieces.batch.part(first, stop))
        best = decoding.trellis.posterior().marginals[:, : len(decoding.tagset)].max(axis=1)
        positions = np.arange(len(best))
        starts, ends, _ = decoding.to_characters(Spans(positions, positions + 1, positions))
        characters = homes[ranges(starts, ends) + pieces.batch.offsets[first]]
        doubts[characters] = 1 - np.minimum(best, 1).repeat(ends - starts)
    return doubts


def _at_once(model: Model) -> int:
    return getattr(model.scorer, "stride", None) or _BATCH_CHARACTERS


def _sentences(model: Model, texts: Iterable[str | Document]) -> Iterator[Document]:
    for index, given in enumerate(texts):
        document = Document(given) if isinstance(given, str) else check_document(given, index)
        cuts = model.cutter.sentences(pack([document.text])).offsets if document.text[LONGEST_WHOLE:] else ()
        if len(cuts) <= 2:
            yield document
            continue
        name = index + 1 if document.id is None else document.id
        for start, end in pairwise(map(int, cuts)):
            meta = document.meta | {"source": {"document": name, "start": start}}
            yield Document(document.text[start:end], meta=meta)


def _weigh(model: Model, sentences: list[Document]) -> _Weighed:
    packed = pack([sentence.text for sentence in sentences])
    return _Weighed(sentences, packed.offsets, doubt(model, packed), _pairs(model, packed))


def _pairs(model: Model, texts: Packed) -> Longs:
    """[2, characters]: the hashes of the pairs that each character forms with its two neighbours."""
    codes = model.cutter.fold(texts).codes.astype(np.uint64)
    before, after = np.roll(codes, 1), np.roll(codes, -1)
    before[texts.offsets[:-1]] = after[texts.offsets[1:] - 1] = 0
    keys = np.array([before << np.uint64(21) | codes, codes << np.uint64(21) | after])
    return np.asarray(keys * _MIXER >> np.uint64(64 - _PAIR_BITS), np.int64)


def _shortlist(weighed: Iterable[_Weighed], size: int) -> tuple[list[_Candidate], Doubles]:
    """The `size` most promising distinct sentences, and the doubt on each pair in the whole input."""
    kept: dict[str, _Candidate] = {}
    bar, totals = -1.0, np.zeros(1 << _PAIR_BITS)
    for sentences, offsets, doubts, pairs in weighed:
        for side in pairs:
            np.add.at(totals, side, doubts)
        worths = np.add.reduceat(doubts, offsets[:-1]) / (np.diff(offsets) + _OVERHEAD)
        for s in np.flatnonzero(worths > bar).tolist():
            own = doubts[offsets[s] : offsets[s + 1]].copy()
            kept.setdefault(sentences[s].text.strip(), _Candidate(float(worths[s]), sentences[s], own))
        if len(kept) > 2 * size:
            best, bar = _thinned(kept.values(), size)
            kept = {candidate.sentence.text.strip(): candidate for candidate in best}
    return _thinned(kept.values(), size)[0], totals


def _thinned(candidates: Iterable[_Candidate], size: int) -> tuple[list[_Candidate], float]:
    """The best `size`, by worth, and the lowest claim among them.

    The nth sentence whose doubt peaks on the same three characters claims an nth of its worth, so that
    one template repeated a million times cannot fill the shortlist.
    """
    ranked = sorted(candidates, key=lambda candidate: -candidate.worth)
    peaks: Counter[str] = Counter()
    claims = []
    for worth, sentence, doubts in ranked:
        at = int(doubts.argmax())
        peak = sentence.text[max(at - 1, 0) : at + 2]
        peaks[peak] += 1
        claims.append(worth / peaks[peak])
    best = sorted(range(len(ranked)), key=lambda index: -claims[index])[:size]
    return [ranked[index] for index in sorted(best)], claims[best[-1]] if best else 0


def _varied(model: Model, candidates: list[_Candidate], weights: Doubles) -> Iterator[Document]:
    """Rank greedily by doubt on weighty pairs. Each choice lowers the `weights` of the pairs in it.

    Worths only fall, so a sentence needs weighing again only when it comes to the top of the heap.
    """
    packed = pack([candidate.sentence.text for candidate in candidates])
    pairs = _pairs(model, packed)
    heap = [(-np.inf, index) for index in range(len(candidates))]
    while heap:
        index = heapq.heappop(heap)[1]
        _, sentence, doubts = candidates[index]
        own = pairs[:, packed.offsets[index] : packed.offsets[index + 1]]
        worth = float((weights[own] * doubts).sum()) / (len(doubts) + _OVERHEAD)
        if heap and (-worth, index) > heap[0]:
            heapq.heappush(heap, (-worth, index))
        else:
            weights[own] *= _FADING
            yield sentence
