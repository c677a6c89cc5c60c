"""One run of a recurrent recipe, from examples to an exported network."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import torch

from mingshi.chain import Tagset
from mingshi.compute.threads import thread_count
from mingshi.neural.checkpoint import Checkpoint
from mingshi.neural.lessons import Lessons
from mingshi.neural.network import Network
from mingshi.neural.trainer import Schedule, Trainer
from mingshi.scorer import Examples, Scorer
from mingshi.scores import evaluate
from mingshi.tagging import Tagger
from mingshi.tagging.model import Card, Model
from mingshi.training.job import History, Job
from mingshi.training.neural_start import start_network
from mingshi.training.supervision import Costs, supervise

if TYPE_CHECKING:
    from mingshi.training.neural import NeuralSettings

_SENTENCES_TO_CHECK = 20


def train_network(settings: "NeuralSettings", job: Job) -> tuple[Scorer, History]:
    with _own_torch(job):
        trainer = make_trainer(settings, job)
        checkpoint = Checkpoint(job.checkpoint, _identify(settings, job, trainer)) if job.checkpoint else None
        judged = any(document.entities for document in job.dev or [])
        trainer.fit(partial(_dev_f1, job) if judged else None, checkpoint, job.progress)
        text = job.examples.batch
        scorer = trainer.network.cpu().export(text.part(0, min(len(text.offsets) - 1, _SENTENCES_TO_CHECK)))
    if checkpoint:
        checkpoint.remove()
    return scorer, trainer.history


def make_trainer(settings: "NeuralSettings", job: Job) -> Trainer:
    network = start_network(settings, job).to("cuda" if torch.cuda.is_available() else "cpu")
    schedule = Schedule(
        epochs=settings.epochs,
        patience=settings.patience,
        batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        embedding_rate=settings.embedding_rate,
        swapping=settings.swapping,
        averaging=settings.averaging,
        seed=job.seed,
    )
    return Trainer(network, make_lessons(job.examples, network.tagset), schedule)


def make_lessons(examples: Examples, tagset: Tagset) -> Lessons:
    """The choices are each tag alone, any tag, and (where only names are labelled) any but probably O."""
    text, spans, tags = examples.batch, examples.spans, len(tagset)
    gold = supervise(tagset, examples.labels, spans, examples.unknown, text.offsets, Costs(0, 0, 0, 0), 1)[0]
    # A network soon grows sure of its first guess, so O must outweigh all the other tags together.
    probably_outside = np.where(np.arange(tags), -np.log(2 * tags), 0)
    choices = np.array([*np.where(np.eye(tags), 0, -np.inf), np.zeros(tags), probably_outside], np.float32)
    return Lessons(text, gold, choices, spans)


@contextmanager
def _own_torch(job: Job) -> Iterator[None]:
    """Set PyTorch's threads and seed, and give the caller's back afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(thread_count(job.threads))
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count())), torch.enable_grad():
            torch.manual_seed(job.seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _dev_f1(job: Job, network: Network) -> float:
    assert job.dev is not None
    scorer = cast(Scorer, network.scorer())  # It scores, which is all that a tagger asks. It cannot be saved.
    return evaluate(job.dev, Tagger(Model(Card(recipe=""), job.cutter, scorer), threads=1).pipe(job.dev)).f1


def _identify(settings: "NeuralSettings", job: Job, trainer: Trainer) -> str:
    """A digest of all that the result depends on. The first weights stand for vectors or an earlier model."""
    dev = [(d.text, d.unknown, [(e.start, e.end, e.label) for e in d.entities]) for d in job.dev or []]
    digest = hashlib.sha256(ascii((settings.summary(), job.seed, trainer.network.tagset.tags, dev)).encode())
    weights = [weight.numpy(force=True) for weight in trainer.network.parameters()]
    for array in (
        *trainer.lessons.text,
        trainer.lessons.gold,
        *weights,
        *trainer.network.inputs.dump().values(),
    ):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
