"""`train`: documents and a recipe in, a tagger out."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mingshi.compute.threads import Team, thread_count
from mingshi.corpus.source import StrPath
from mingshi.document import Document, check_document, locate
from mingshi.errors import DataError, SettingError, quote, warn
from mingshi.neural.learning.teaching import Teaching
from mingshi.scorer import Scorer
from mingshi.scores import evaluate
from mingshi.tagging import Tagger, load
from mingshi.tagging.model import Card, Model
from mingshi.tagging.word_list import WordList, read_word_list
from mingshi.text.cutting import Cutter
from mingshi.training.calibrating import calibrate, calibrate_on_twin
from mingshi.training.examples import fit_cutter, make_examples
from mingshi.training.job import Job, Progress
from mingshi.training.settings import DEFAULT_RECIPE, load_settings


def train(
    documents: Iterable[Document],
    recipe: StrPath = DEFAULT_RECIPE,
    *,
    dev: Iterable[Document] | None = None,
    seed: int = 0,
    lexicon: StrPath | Mapping[str, str] | None = None,
    start_from: Tagger | StrPath | None = None,
    source: StrPath | None = None,
    checkpoint: StrPath | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Tagger:
    """Train a model by a bundled recipe or a TOML file, with any of its `settings` replaced.

    dev: documents to score the model and calibrate its probabilities on.
    lexicon: a word list, or words with their labels, whose matches become features.
    start_from: a model to go on training.
    source: the file that `documents` were read from. `crf-org` takes a six-column file's own columns from it.
    checkpoint: a file in which a neural recipe keeps its state, and from which it resumes.
    progress: called as `progress(done, total)` after each step.
    """
    run = Run(recipe, settings, seed, threads, lexicon, checkpoint, progress)
    earlier = start_from if start_from is None or isinstance(start_from, Tagger) else load(start_from)
    documents = run.settings.prepare(checked(documents))
    marked = {e.label for document in documents for e in document.entities}
    if earlier:
        documents = with_unmarked_labels(documents, marked, earlier)
    if dev is None:
        documents, dev = run.settings.hold_out(documents, run.seed)
    else:
        dev = run.settings.prepare(checked(dev))
    tagger = run.fit(documents, dev, source=source, earlier=earlier.model if earlier else None)
    card = tagger.model.card
    card.entities = {label: count for label, count in card.entities.items() if label in marked}
    return tagger


class Run:
    """All that is given besides the documents. It is checked at once, ahead of any long work."""

    def __init__(
        self,
        recipe: StrPath,
        settings: Mapping[str, Any],
        seed: int,
        threads: int | None,
        lexicon: StrPath | Mapping[str, str] | None,
        checkpoint: StrPath | None,
        progress: Progress | None,
    ) -> None:
        self.name, self.settings = Path(recipe).stem, load_settings(recipe, settings)
        thread_count(threads)
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 1 << 32:
            raise SettingError(f"the seed is {seed!r}. Give a whole number from 0 to {(1 << 32) - 1}.")
        self.seed, self.threads, self.progress = int(seed), threads, progress
        self.checkpoint = None if checkpoint is None else Path(checkpoint)
        self.words = None if lexicon is None else _word_list(lexicon)
        self.settings.require_extras()

    def fit(
        self,
        documents: list[Document],
        dev: list[Document] | None,
        *,
        source: StrPath | None = None,
        earlier: Model | None = None,
        teacher: Scorer | None = None,
        teaching: Teaching | None = None,
    ) -> Tagger:
        cutter = fit_cutter(documents, earlier.cutter if earlier else Cutter(self.settings.folding()))
        examples = make_examples(documents, cutter)
        if not examples.labels:
            raise DataError(f"none of the {len(documents):,} training documents has an entity to learn from.")
        _warn_of_unlearnable(dev or [], examples.labels + (earlier.scorer.tagset.labels if earlier else []))
        job = Job(
            examples=examples,
            source=None if source is None else Path(source),
            cutter=cutter,
            dev=dev,
            earlier=earlier.scorer if earlier else None,
            teacher=teacher,
            teaching=teaching,
            lexicon=None if self.words is None else self.words.lexicon(cutter),
            checkpoint=self.checkpoint,
            seed=self.seed,
            threads=self.threads,
            progress=self.progress,
        )
        with Team(self.threads) as team:
            calls: list[Any] = [
                partial(self.settings.train, job),
                partial(calibrate_on_twin, self.settings, job, [] if dev or teacher else documents),
            ]
            (scorer, history), calibration = team.map(lambda call: call(), calls)
        card = Card(
            recipe=self.name,
            settings=self.settings.summary(),
            seed=self.seed,
            documents=len(documents),
            characters=len(examples.batch.codes),
            entities=dict(zip(examples.labels, np.bincount(examples.spans.labels).tolist(), strict=True)),
            history=history,
            notice=earlier.card.notice if earlier else "",
        )
        blocked = list(dict.fromkeys([*(earlier.blocked if earlier else ()), *self.settings.blocked()]))
        model = Model(card, cutter, scorer, blocked, earlier.calibration if earlier else calibration)
        if dev:
            predictions = list(Tagger(model, threads=self.threads).pipe(dev, scores=True))
            card.dev = evaluate(dev, predictions).to_dict()
            model = replace(model, calibration=calibrate(dev, predictions))
        return Tagger(model, threads=self.threads)


def checked(documents: Iterable[Document]) -> list[Document]:
    if isinstance(documents, str | os.PathLike):
        raise DataError(f"{documents}: train takes Documents, not a path. Load them with mingshi.read(path).")
    return [check_document(document, index) for index, document in enumerate(documents)]


def with_unmarked_labels(documents: list[Document], marked: set[str], earlier: Tagger) -> list[Document]:
    """Data says nothing of a label that it never uses, so the earlier model's word stands for those."""
    if not marked or marked.issuperset(earlier.labels):
        return documents
    completed, counts = [], []
    for document, guess in zip(documents, earlier.pipe(documents), strict=True):
        taken = {t for e in document.entities for t in range(e.start, e.end)}
        added = [
            e for e in guess.entities if e.label not in marked and taken.isdisjoint(range(e.start, e.end))
        ]
        completed.append(msgspec.structs.replace(document, entities=[*document.entities, *added]))
        counts.append(len(added))
    if any(counts):
        first, names = int(np.flatnonzero(counts)[0]), ", ".join(sorted(set(earlier.labels) - marked))
        warn(
            f"model-labelled entities added, so that {names} will not be unlearnt: {sum(counts):,}, "
            f"the first in {locate(documents[first], first)}."
        )
    return completed


def _warn_of_unlearnable(dev: list[Document], labels: list[str]) -> None:
    if missing := {e.label for document in dev for e in document.entities}.difference(labels):
        names = ", ".join(map(quote, sorted(missing)))
        warn(f"labels that are in dev but not in the training data, and will score 0: {names}.")


def _word_list(source: StrPath | Mapping[str, str]) -> WordList:
    if isinstance(source, str | os.PathLike):
        return read_word_list(source)
    return WordList(dict(source) if isinstance(source, Mapping) else dict.fromkeys(source, ""))
