"""The public face of a model: strings in, Documents out."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, pairwise, repeat, starmap
from typing import Any, cast

import numpy as np

from mingshi.compute.jit import Ids, Longs, kernel
from mingshi.compute.threads import map_ahead, thread_count
from mingshi.document import Document, Entity
from mingshi.errors import DataError, SettingError
from mingshi.files import replacing
from mingshi.linear.crfpp.model import is_crfpp_model
from mingshi.tagging.finder import Finder, Found
from mingshi.tagging.model import BUILT_IN, Model
from mingshi.text.batching import batches
from mingshi.text.packed import Packed, pack, to_string

_BATCH_CHARACTERS = 48_000
_NO_SOURCE = Document("")

RuleSources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_Batch = list[str | Document]


class Tagger:
    """Finds entities. It is safe to share among threads, to pickle, and to use after a fork."""

    def __init__(
        self, model: Model, *, threads: int | None = None, rules: RuleSources = (), min_score: float = 0
    ) -> None:
        thread_count(threads)
        if not 0 <= min_score <= 1:
            raise SettingError(f"the minimum score is {min_score}. Give a probability, from 0 to 1.")
        self.model, self.threads, self.min_score = model, threads, min_score
        self._finder = Finder(model, [rules] if isinstance(rules, str | os.PathLike) else list(rules))
        self._label_objects = np.array(self.labels, object)

    @property
    def labels(self) -> list[str]:
        return list(self._finder.labels)

    def __repr__(self) -> str:
        return f"<Tagger {self.model.card.recipe}: {', '.join(self.labels)}>"

    def __call__(self, text: str | Document, *, scores: bool = False) -> Document:
        """Tag one text. For many, `pipe` is far faster."""
        (batch,) = batches([text], 0)
        return next(self._documents(*self._find_in(scores, batch)))

    def pipe(self, texts: Iterable[str | Document], *, scores: bool = False) -> Iterator[Document]:
        """Tag texts lazily and in order. A Document's id and meta are kept, and its entities replaced."""
        if isinstance(texts, str | Document):
            raise DataError(
                "pipe takes many texts, but was given one. Call tagger(text), or put it in a list."
            )

        jobs = batches(texts, self._finder.stride or _BATCH_CHARACTERS)
        results = map_ahead(partial(self._find_in, scores), jobs, thread_count(self.threads))
        return chain.from_iterable(starmap(self._documents, results))

    def find(self, documents: Packed, *, scores: bool = False) -> Found:
        """`pipe` for callers that hold arrays: it makes no Python object for a text or an entity."""
        found = self._finder.find(documents, scores or self.min_score > 0, thread_count(self.threads))
        if self.min_score > 0:
            found = found.at_least(self.min_score)
        return found if scores else found._replace(scores=None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file, which appears whole or not at all."""
        with replacing(path) as scratch:
            scratch.write_bytes(self.model.to_bytes())

    def _find_in(self, scores: bool, batch: _Batch) -> tuple[_Batch, list[str], Packed, Found]:
        plain = all(map(isinstance, batch, repeat(str)))
        texts = cast(list[str], batch) if plain else [x if isinstance(x, str) else x.text for x in batch]
        packed = pack(texts)
        return batch, texts, packed, self.find(packed, scores=scores)

    def _documents(self, batch: _Batch, texts: list[str], packed: Packed, found: Found) -> Iterator[Document]:
        """Made one by one in C, so that a reader who drops them never wakes the garbage collector."""
        labels = self._label_objects[found.labels].tolist()
        scores: Iterable[Any] = repeat(None) if found.scores is None else found.scores.tolist()
        starts, ends = found.starts.tolist(), found.ends.tolist()
        if len(texts) == 1:
            quotes = [texts[0][start:end] for start, end in zip(starts, ends, strict=True)]
        else:
            quotes = _quotes(packed, found)
        entities = map(Entity, starts, ends, labels, quotes, scores)
        lists = map(list, map(islice, repeat(entities), (found.offsets[1:] - found.offsets[:-1]).tolist()))
        if texts is batch:
            return map(Document, texts, lists)
        sources = [_NO_SOURCE if isinstance(given, str) else given for given in batch]
        return map(Document, texts, lists, (s.id for s in sources), (s.meta.copy() for s in sources))


def _quotes(documents: Packed, found: Found) -> list[str]:
    """Each entity's text. One split makes them three times as fast as a slice for each."""
    codes = np.empty(len(documents.codes) + len(found.starts), np.uint32)
    joined = to_string(codes[: _join_entities(*documents, *found[:3], codes)])
    quotes = joined.split("\0")
    if len(quotes) == len(found.starts) + 1:
        return quotes
    bounds = np.append(0, np.cumsum(found.ends - found.starts + 1)).tolist()  # An entity holds the separator.
    return [joined[start : end - 1] for start, end in pairwise(bounds)]


@kernel
def _join_entities(
    codes: Ids, documents: Longs, offsets: Longs, starts: Longs, ends: Longs, joined: Ids
) -> int:
    size = document = 0
    for entity in range(len(starts)):
        while offsets[document + 1] <= entity:
            document += 1
        for t in range(documents[document] + starts[entity], documents[document] + ends[entity]):
            joined[size] = codes[t]
            size += 1
        joined[size] = 0
        size += 1
    return size


def load(
    path: str | os.PathLike[str] | None = None,
    *,
    threads: int | None = None,
    rules: RuleSources = (),
    min_score: float = 0,
) -> Tagger:
    """Open a model file, ours or CRF++'s, or the built-in model.

    By default the tagger uses every core. `rules` names rule files or bundled rule sets. Entities whose
    probability is under `min_score` are left out.
    """
    if path is not None and is_crfpp_model(path):
        from mingshi.tagging.foreign import from_crfpp  # It brings in the file readers, which take time.

        model = from_crfpp(path)
    else:
        model = Model.load(BUILT_IN if path is None else path)
    return Tagger(model, threads=threads, rules=rules, min_score=min_score)
