"""One run of `era`: the annotator, its levels for the training text, and then the network that reads them."""

from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from mingshi.compute.jit import Doubles, Floats, Longs
from mingshi.errors import DataError, SettingError, quote, suggest
from mingshi.neural.annotator import Annotator
from mingshi.neural.layout import take_sentences
from mingshi.neural.learning.annotator import AttentionEncoder, Marked, Plan, mean_distances, teach
from mingshi.scorer import Examples, Scorer
from mingshi.training.examples import make_examples
from mingshi.training.job import History, Job
from mingshi.training.networks.run import own_torch, train_network
from mingshi.training.networks.start import earlier_network, first_vectors, start_network
from mingshi.training.networks.vectors import Known

if TYPE_CHECKING:
    from mingshi.training.networks.era import EraSettings

_SENTENCES_TO_SET_BOUNDS = 5000


def train_era(settings: "EraSettings", job: Job) -> tuple[Scorer, History]:
    if earlier := earlier_network(settings, job):
        # Its network knows what its own annotator's levels mean, so that annotator stays as it is.
        if not isinstance(stage := earlier.inputs.stage, Annotator):
            raise SettingError("the model to start from has no annotator. Use the recipe that made it.")
        return train_network(settings, job, stage)
    focus, known = _focus(settings.focus, job.examples.labels), first_vectors(settings, job)
    with own_torch(job):
        first = _StageOne(settings, job, focus, known)
        annotator, history = first.annotator()
        levels = first.cross_fitted() if settings.folds > 1 else None
    if report := job.progress:
        job = replace(job, progress=lambda done, total: report(first.epochs + done, first.epochs + total))
    scorer, later = train_network(settings, job, annotator, levels, known=known)
    return scorer, later | history


def _focus(name: str, labels: list[str]) -> str:
    alike = [label for label in labels if label.casefold() == name.casefold()]
    if not name or name in labels or len(alike) == 1:
        return alike[0] if len(alike) == 1 else name
    raise SettingError(f"the focus is {quote(name)}, which no training entity has. {suggest(name, labels)}")


class _StageOne:
    def __init__(self, settings: "EraSettings", job: Job, focus: str, known: dict[str, Known]) -> None:
        self.settings, self.job, self.focus = settings, job, focus
        self.epochs = settings.annotator_epochs * (1 + settings.folds * (settings.folds > 1))
        self._done, self._random = count(1), np.random.default_rng(job.seed)
        self._marked = Marked.of(job.examples, focus)
        self._usable = self._usable_sentences(self._marked, job.examples)
        if settings.folds > 1 and len(self._usable) < 2:
            raise DataError("only one training sentence can teach the annotator. Set folds=1.")
        network = start_network(settings, job, None, None, known)
        self._vocabulary, self._table = (
            network.inputs.vocabularies["characters"],
            network.tables["characters"],
        )

    def annotator(self) -> tuple[Annotator, History]:
        dev = make_examples(self.job.dev or [], self.job.cutter, quiet=True)
        marked = Marked.of(dev, self.focus)
        return self._train(self._usable, marked.take(self._usable_sentences(marked, dev)))

    def cross_fitted(self) -> Longs:
        """Each training sentence's levels from an annotator that never saw it, as a new text's will be."""
        text, folds = self._marked.text, self.settings.folds
        fold_of, levels = (
            self._random.integers(folds, size=self._marked.count),
            np.empty(len(text.codes), np.int64),
        )
        fold_of[self._usable] = self._random.permutation(len(self._usable)) % folds
        for fold in np.unique(fold_of):
            batch, positions = take_sentences(text, np.flatnonzero(fold_of == fold))
            levels[positions] = self._train(self._usable[fold_of[self._usable] != fold])[0].read(batch)
        return levels

    def _usable_sentences(self, marked: Marked, examples: Examples) -> Longs:
        """Those with an entity; and if they are to teach too, those that are known to have none."""
        usable = marked.having(marked.inside)
        if self.settings.without_entities == "zero":
            usable |= True if examples.unknown is None else ~marked.having(examples.unknown)
        return np.flatnonzero(usable)

    def _train(self, sentences: Longs, dev: Marked | None = None) -> tuple[Annotator, History]:
        encoder = AttentionEncoder(self._vocabulary, self._table, _plan(self.settings))
        history: History = {}
        for loss in teach(encoder, self._marked.take(sentences), self._random):
            figures = [loss, *(mean_distances(encoder, dev) if dev and dev.count > 1 else ())]
            for name, figure in zip(("annotator_loss", "dev_matched", "dev_shuffled"), figures, strict=False):
                history.setdefault(name, []).append(figure)
            if self.job.progress:
                self.job.progress(next(self._done), self.epochs + self.settings.epochs)
        annotator = Annotator(
            self._vocabulary, encoder.export(), self.settings.grading, np.empty(0, np.float32)
        )
        sample = self._marked.take(self._random.permutation(self._marked.count)[:_SENTENCES_TO_SET_BOUNDS])
        return replace(annotator, bounds=_bounds(annotator.strengths(sample.text), self.settings)), history


def _plan(settings: "EraSettings") -> Plan:
    return Plan(
        hidden_size=settings.annotator_size,
        entity_vector=settings.entity_vector,
        margin=settings.margin,
        dropout=settings.annotator_dropout,
        epochs=settings.annotator_epochs,
        learning_rate=settings.annotator_rate,
        embedding_rate=settings.annotator_embedding_rate,
    )


def _bounds(strengths: Doubles, settings: "EraSettings") -> Floats:
    """Levels of equal shares of the characters, or of equal widths up to all but the strongest hundredth."""
    shares = np.arange(1, settings.levels) / settings.levels
    bounds = (
        np.quantile(strengths, shares)
        if settings.bounds == "quantiles"
        else shares * np.quantile(strengths, 0.99)
    )
    return np.asarray(bounds, np.float32)
