"""A teacher's labels for raw text, kept on disk chunk by chunk."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from mingshi import archive
from mingshi.compute.jit import Longs
from mingshi.compute.threads import map_ahead, thread_count
from mingshi.document import Document, Entity
from mingshi.errors import ModelError
from mingshi.files import replacing
from mingshi.neural.learning.teaching import Bytes, as_shortfalls
from mingshi.scorer import Scored, Scorer
from mingshi.tagging import Tagger
from mingshi.tagging.model import Model
from mingshi.text.packed import Packed, pack, ranges
from mingshi.training.job import Progress

_CHUNK = 1 << 15  # Characters, on average.


class Labelled(NamedTuple):
    documents: list[Document]
    shortfalls: Bytes | None  # [characters, tags], unless the teacher's scores are more than that can hold


class Labeller:
    """The cache holds positions and scores, and none of the text."""

    def __init__(self, teacher: Model, cache: Path, threads: int | None) -> None:
        self.folder = cache / hashlib.sha256(teacher.to_bytes(compress=False)).hexdigest()[:16]
        self._teacher, self._threads = replace(teacher, scorer=_on_best_device(teacher.scorer)), threads

    def label(self, texts: Sequence[str], progress: Progress | None = None) -> Labelled:
        documents, shortfalls, done, total = [], [], 0, sum(map(len, texts))
        for part in map_ahead(self._recall, _chunks(texts), thread_count(self._threads)):
            documents += part.documents
            shortfalls += [] if part.shortfalls is None else [part.shortfalls]
            done += sum(len(document.text) for document in part.documents)
            if progress:
                progress(done, total)
        return Labelled(documents, np.concatenate(shortfalls) if shortfalls else None)

    def _recall(self, texts: Sequence[str]) -> Labelled:
        packed = pack(texts)
        path = (
            self.folder / hashlib.sha256(packed.offsets.tobytes() + packed.codes.tobytes()).hexdigest()[:32]
        )
        with suppress(ModelError):  # A chunk that is missing or damaged is labelled again.
            return archive.load(path, lambda _, arrays: self._labelled(texts, arrays))
        arrays = self._ask(packed)
        with replacing(path) as scratch:
            scratch.write_bytes(archive.dumps(None, arrays))
        return self._labelled(texts, arrays)

    def _ask(self, packed: Packed) -> archive.Arrays:
        listener = _Listener(self._teacher.scorer)
        found = Tagger(replace(self._teacher, scorer=cast(Scorer, listener)), threads=1).find(packed)
        arrays: archive.Arrays = {"offsets": found.offsets, "spans": np.array(found[1:4])}
        if all(scored.ranges is None and scored.extra is None for scored in listener.heard):
            scores = np.concatenate([scored.scores[:, : len(listener.tagset)] for scored in listener.heard])
            pieces = self._teacher.cutter.pieces(packed)
            shift = pieces.batch.offsets[:-1] - pieces.origins
            arrays["shortfalls"] = as_shortfalls(
                scores[ranges(pieces.shares[:-1] + shift, pieces.shares[1:] + shift)]
            )
        return arrays

    def _labelled(self, texts: Sequence[str], arrays: archive.Arrays) -> Labelled:
        spans, bounds, names = (
            arrays["spans"].T.tolist(),
            arrays["offsets"].tolist(),
            self._teacher.scorer.tagset.labels,
        )
        documents = [
            Document(
                text, [Entity(start, end, names[n], text[start:end]) for start, end, n in spans[first:stop]]
            )
            for text, first, stop in zip(texts, bounds[:-1], bounds[1:], strict=True)
        ]
        return Labelled(documents, arrays.get("shortfalls"))


class _Listener:
    """A scorer that keeps what it gave, so that one pass yields both entities and scores."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self.tagset, self.transitions = scorer, scorer.tagset, scorer.transitions
        self.heard: list[Scored] = []

    def score(self, batch: Packed, cuts: Longs | None = None) -> Scored:
        self.heard.append(self._scorer.score(batch, cuts))
        return self.heard[-1]


def _chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """A text itself decides whether it ends a chunk, so adding or removing some leaves most chunks alone."""
    first = size = 0
    for stop, text in enumerate(texts, 1):
        size += len(text)
        ends = zlib.crc32(text.encode(errors="surrogatepass")) % _CHUNK < len(text) or size > 4 * _CHUNK
        if ends or stop == len(texts):
            yield texts[first:stop]
            first, size = stop, 0


def _on_best_device(scorer: Scorer) -> Scorer:
    """A pretrained encoder goes to the GPU, if there is one."""
    from mingshi.neural.encoder import Encoder
    from mingshi.neural.scorer import OnnxScorer

    if not (isinstance(scorer, OnnxScorer) and isinstance(scorer.inputs.stage, Encoder)):
        return scorer
    if not (find_spec("torch") and find_spec("transformers")):
        return scorer
    from mingshi.neural.blocks.precision import best_device

    if best_device().type == "cpu":
        return scorer
    from mingshi.neural.blocks.transformer import Transformer

    stage = cast(Encoder, Transformer.reopen(scorer.inputs.stage).to(best_device()))
    return OnnxScorer(scorer.tagset, scorer.matrix, replace(scorer.inputs, stage=stage), scorer.graph)
