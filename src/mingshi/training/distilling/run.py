"""`distill`: a teacher labels raw text, and a student learns from that and from the gold."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mingshi.corpus.public import cache_folder
from mingshi.corpus.source import StrPath
from mingshi.document import Document
from mingshi.errors import DataError, quote, warn
from mingshi.neural.learning.teaching import Teaching
from mingshi.tagging import Tagger, load
from mingshi.training.distilling.labelling import Labeller
from mingshi.training.holding_out import hold_out
from mingshi.training.job import Progress
from mingshi.training.run import Run, checked, with_unmarked_labels

DEFAULT_STUDENT = "student"
_GOLD_SHARE, _MAX_REPEATS = 0.1, 4  # The gold is repeated, up to this share of the raw text.


def distill(
    teacher: Tagger | StrPath,
    texts: Iterable[str | Document],
    recipe: StrPath = DEFAULT_STUDENT,
    *,
    gold: Iterable[Document] = (),
    dev: Iterable[Document] | None = None,
    seed: int = 0,
    lexicon: StrPath | Mapping[str, str] | None = None,
    cache: StrPath | None = None,
    checkpoint: StrPath | None = None,
    threads: int | None = None,
    labelling: Progress | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Tagger:
    """Train a student by any recipe, on `gold` and on `texts` as the teacher's model labels them.

    dev: by default, a tenth of the gold is held out.
    cache: a folder for the teacher's labels. By default it is in the user's cache folder.
    labelling: called as `labelling(done, total)` with the characters labelled so far.
    The other arguments are those of `train`.
    """
    run = Run(recipe, settings, seed, threads, lexicon, checkpoint, progress)
    model = (teacher if isinstance(teacher, Tagger) else load(teacher)).model
    teacher = Tagger(model, threads=threads)
    gold, dev = split_gold(teacher, checked(gold), None if dev is None else checked(dev))
    marked = {e.label for document in gold for e in document.entities}
    if unknown := sorted(marked.difference(teacher.labels)):
        raise DataError(
            "the gold has labels that the teacher lacks, which the student would learn to miss: "
            f"{', '.join(map(quote, unknown))}. Train the teacher on this gold first."
        )
    gold = [document for document in with_unmarked_labels(gold, marked, teacher) if document.text]
    raw = _new_texts(texts, gold, dev or [])
    labeller = Labeller(model, Path(cache) if cache is not None else default_cache(), threads)
    # The teacher reads the gold too, for its word on the stretches that nobody has labelled.
    documents, shortfalls = labeller.label([*(document.text for document in gold), *raw], labelling)
    gold_size, raw_size = sum(len(document.text) for document in gold), sum(map(len, raw))
    repeats = min(max(int(_GOLD_SHARE * raw_size / max(gold_size, 1)), 1), _MAX_REPEATS)
    teaching = None
    if shortfalls is not None:
        shortfalls = np.concatenate([shortfalls[:gold_size]] * (repeats - 1) + [shortfalls])
        teaching = Teaching(
            model.scorer.tagset, shortfalls, model.scorer.transitions.matrix, repeats * gold_size
        )
    prepare = run.settings.prepare
    documents = prepare(gold) * repeats + prepare(documents[len(gold) :])
    student = run.fit(documents, dev and prepare(dev), teacher=model.scorer, teaching=teaching)
    card = student.model.card
    card.teacher, card.model_labelled, card.notice = model.card.recipe, raw_size, model.card.notice
    return student


def split_gold(
    teacher: Tagger, gold: list[Document], dev: list[Document] | None
) -> tuple[list[Document], list[Document] | None]:
    """With no dev set, hold out the texts that a neural teacher held out of the same gold."""
    return hold_out(gold, teacher.model.card.seed) if dev is None else (gold, dev)


def default_cache() -> Path:
    return cache_folder() / "labels"


def _new_texts(texts: Iterable[str | Document], gold: list[Document], dev: list[Document]) -> list[str]:
    """Each text once, less those whose true labels we have. One from dev would flatter the student."""
    if isinstance(texts, str | os.PathLike):
        raise DataError(f"{quote(str(texts))}: distill takes many texts, not a path or one string.")
    given = [text.text if isinstance(text, Document) else text for text in texts]
    if strange := [index for index, text in enumerate(given) if not isinstance(text, str)]:
        raise DataError(f"raw text {strange[0] + 1} is not a string or a Document.")
    known = {"", *(document.text.strip() for document in (*gold, *dev))}
    raw, left_out = [], []
    for index, text in enumerate(given):
        if text.strip() not in known:
            raw.append(text)
            known.add(text.strip())
        elif text.strip():
            left_out.append(index)
    if not raw:
        raise DataError("there is no raw text, besides what the gold and dev already hold.")
    if left_out:
        warn(
            "raw texts left out because they repeat one of the gold, of dev or of the raw text: "
            f"{len(left_out):,}, the first being text {left_out[0] + 1:,}."
        )
    return raw
