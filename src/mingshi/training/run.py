"""`train`: documents and a recipe in, a tagger out."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from mingshi.compute.threads import thread_count
from mingshi.document import Document, check_document
from mingshi.errors import DataError, SettingError, quote, warn
from mingshi.scores import evaluate
from mingshi.tagging import Tagger, load
from mingshi.tagging.model import Card, Model
from mingshi.training.examples import fit_cutter, make_examples
from mingshi.training.job import Job, Progress
from mingshi.training.settings import DEFAULT_RECIPE, load_settings


def train(
    documents: Iterable[Document],
    recipe: str | os.PathLike[str] = DEFAULT_RECIPE,
    *,
    dev: Iterable[Document] | None = None,
    seed: int = 0,
    start_from: Tagger | str | os.PathLike[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Tagger:
    """Train a model by a bundled recipe or a TOML file, with any of its `settings` replaced.

    `start_from` is a model to go on training. `progress(done, total)` is called after each step.
    """
    chosen = load_settings(recipe, settings)
    thread_count(threads)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 1 << 32:
        raise SettingError(f"the seed is {seed!r}. Give a whole number from 0 to {(1 << 32) - 1}.")
    earlier = (
        None
        if start_from is None
        else (start_from if isinstance(start_from, Tagger) else load(start_from)).model
    )
    documents = chosen.prepare(_checked(documents))
    if dev is None:
        documents, dev = chosen.hold_out(documents, int(seed))
    else:
        dev = chosen.prepare(_checked(dev))
    cutter = fit_cutter(documents, earlier.cutter if earlier else None)
    examples = make_examples(documents, cutter)
    if not examples.labels:
        raise DataError(
            f"none of the {len(documents):,} training documents has an entity, so there is nothing to learn."
        )
    _warn_of_unlearnable(dev or [], examples.labels + (earlier.scorer.tagset.labels if earlier else []))
    job = Job(
        examples=examples,
        cutter=cutter,
        dev=dev,
        earlier=earlier.scorer if earlier else None,
        lexicon=None,
        checkpoint=None if checkpoint is None else Path(checkpoint),
        seed=int(seed),
        threads=threads,
        progress=progress,
    )
    scorer, history = chosen.train(job)
    card = Card(
        recipe=Path(recipe).stem,
        settings=chosen.summary(),
        seed=int(seed),
        documents=len(documents),
        characters=len(examples.batch.codes),
        entities=dict(zip(examples.labels, np.bincount(examples.spans.labels).tolist(), strict=True)),
        history=history,
    )
    tagger = Tagger(Model(card, cutter, scorer), threads=threads)
    if dev:
        card.dev = evaluate(dev, tagger.pipe(dev)).to_dict()
    return tagger


def _checked(documents: Iterable[Document]) -> list[Document]:
    if isinstance(documents, str | os.PathLike):
        raise DataError(f"{documents}: train takes Documents, not a path. Load them with mingshi.read(path).")
    return [check_document(document, index) for index, document in enumerate(documents)]


def _warn_of_unlearnable(dev: list[Document], labels: list[str]) -> None:
    if missing := {e.label for document in dev for e in document.entities}.difference(labels):
        warn(
            f"labels that are in dev but not in the training data, and will score 0: {', '.join(map(quote, sorted(missing)))}."
        )
