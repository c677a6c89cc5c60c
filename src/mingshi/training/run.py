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
from mingshi.scores import evaluate
from mingshi.tagging import Tagger, load
from mingshi.tagging.model import Card, Model
from mingshi.tagging.word_list import WordList, read_word_list
from mingshi.text.cutting import Cutter
from mingshi.text.lexicon import Lexicon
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
    chosen = load_settings(recipe, settings)
    thread_count(threads)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 1 << 32:
        raise SettingError(f"the seed is {seed!r}. Give a whole number from 0 to {(1 << 32) - 1}.")
    earlier = start_from if start_from is None or isinstance(start_from, Tagger) else load(start_from)
    documents = chosen.prepare(_checked(documents))
    marked = {e.label for document in documents for e in document.entities}
    if earlier:
        documents = _with_unmarked_labels(documents, marked, earlier)
    if dev is None:
        documents, dev = chosen.hold_out(documents, int(seed))
    else:
        dev = chosen.prepare(_checked(dev))
    cutter = fit_cutter(documents, earlier.model.cutter if earlier else Cutter(chosen.folding()))
    examples = make_examples(documents, cutter)
    if not examples.labels:
        raise DataError(f"none of the {len(documents):,} training documents has an entity to learn from.")
    _warn_of_unlearnable(dev or [], examples.labels + (earlier.labels if earlier else []))
    job = Job(
        examples=examples,
        source=None if source is None else Path(source),
        cutter=cutter,
        dev=dev,
        earlier=earlier.model.scorer if earlier else None,
        lexicon=None if lexicon is None else _lexicon(lexicon, cutter),
        checkpoint=None if checkpoint is None else Path(checkpoint),
        seed=int(seed),
        threads=threads,
        progress=progress,
    )
    blocked = list(dict.fromkeys([*(earlier.model.blocked if earlier else ()), *chosen.blocked()]))
    with Team(threads) as team:
        calls: list[Any] = [
            partial(chosen.train, job),
            partial(calibrate_on_twin, chosen, job, [] if dev else documents),
        ]
        trained = team.map(lambda call: call(), calls)
    (scorer, history), calibration = trained
    counts = zip(examples.labels, np.bincount(examples.spans.labels).tolist(), strict=True)
    card = Card(
        recipe=Path(recipe).stem,
        settings=chosen.summary(),
        seed=int(seed),
        documents=len(documents),
        characters=len(examples.batch.codes),
        entities={label: count for label, count in counts if label in marked},
        history=history,
        notice=earlier.model.card.notice if earlier else "",
    )
    model = Model(card, cutter, scorer, blocked, earlier.model.calibration if earlier else calibration)
    if dev:
        predictions = list(Tagger(model, threads=threads).pipe(dev, scores=True))
        card.dev = evaluate(dev, predictions).to_dict()
        model = replace(model, calibration=calibrate(dev, predictions))
    return Tagger(model, threads=threads)


def _checked(documents: Iterable[Document]) -> list[Document]:
    if isinstance(documents, str | os.PathLike):
        raise DataError(f"{documents}: train takes Documents, not a path. Load them with mingshi.read(path).")
    return [check_document(document, index) for index, document in enumerate(documents)]


def _with_unmarked_labels(documents: list[Document], marked: set[str], earlier: Tagger) -> list[Document]:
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


def _lexicon(source: StrPath | Mapping[str, str], cutter: Cutter) -> Lexicon:
    if isinstance(source, str | os.PathLike):
        return read_word_list(source).lexicon(cutter)
    labels = dict(source) if isinstance(source, Mapping) else dict.fromkeys(source, "")
    return WordList(labels).lexicon(cutter)
