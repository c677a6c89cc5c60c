"""One run of a neural recipe, from examples to an exported network."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from mingshi.chain import Tagset
from mingshi.compute.threads import thread_count
from mingshi.neural.blocks.network import Network
from mingshi.neural.blocks.precision import best_device
from mingshi.neural.learning.checkpoint import Checkpoint
from mingshi.neural.learning.lessons import Lessons
from mingshi.neural.learning.trainer import Schedule, Trainer
from mingshi.neural.scorer import OnnxScorer
from mingshi.neural.stage import Stage
from mingshi.scorer import Examples, Scorer
from mingshi.scores import evaluate
from mingshi.tagging import Tagger
from mingshi.tagging.model import Card, Model
from mingshi.text.packed import Packed
from mingshi.training.job import History, Job
from mingshi.training.networks.start import start_network
from mingshi.training.networks.vectors import Known
from mingshi.training.supervision import Costs, supervise

if TYPE_CHECKING:
    from mingshi.neural.blocks.transformer import Transformer
    from mingshi.training.networks.settings import NeuralSettings

_SENTENCES_TO_CHECK = 20


def train_network(
    settings: "NeuralSettings",
    job: Job,
    stage: Stage | None = None,
    staged: NDArray[Any] | None = None,
    transformer: "Transformer | None" = None,
    known: dict[str, Known] | None = None,
) -> tuple[OnnxScorer, History]:
    """`staged` is the stage's output for the examples. Without it, the stage reads each batch as it comes.

    `known` is `first_vectors`, where the caller has them already.
    """
    with own_torch(job):
        network = start_network(settings, job, stage, transformer, known).to(best_device())
        trainer = _trainer_of(network, settings, job, staged)
        checkpoint = Checkpoint(job.checkpoint, _identify(settings, job, trainer)) if job.checkpoint else None
        judged = any(document.entities for document in job.dev or [])
        trainer.fit(partial(_dev_f1, job) if judged else None, checkpoint, job.progress)
        scorer = trainer.network.cpu().export(sample_of(job), settings.quantise)
    if checkpoint:
        checkpoint.remove()
    return scorer, trainer.history


def sample_of(job: Job) -> Packed:
    """Some sentences to check an export on."""
    text = job.examples.batch
    return text.part(0, min(len(text.offsets) - 1, _SENTENCES_TO_CHECK))


def _trainer_of(
    network: Network, settings: "NeuralSettings", job: Job, staged: NDArray[Any] | None
) -> Trainer:
    schedule = Schedule(
        epochs=settings.epochs,
        patience=settings.patience,
        batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        embedding_rate=settings.embedding_rate,
        encoder_rate=getattr(settings, "encoder_rate", 0),
        decay=settings.decay,
        swapping=settings.swapping,
        averaging=settings.averaging,
        seed=job.seed,
    )
    lessons = make_lessons(job.examples, network.tagset)._replace(staged=staged)
    if job.teaching and settings.temperature:
        lessons.gold[job.teaching.first_raw :] = len(network.tagset)  # Any tag fits.
        lessons = lessons._replace(teaching=job.teaching.for_student(network.tagset, settings.temperature))
    return Trainer(network, lessons, schedule)


def make_lessons(examples: Examples, tagset: Tagset) -> Lessons:
    """The choices are each tag alone, any tag, and (where only names are labelled) any but probably O."""
    text, spans, tags = examples.batch, examples.spans, len(tagset)
    gold = supervise(tagset, examples.labels, spans, examples.unknown, text.offsets, Costs(0, 0, 0, 0), 1)[0]
    # A network soon grows sure of its first guess, so O must outweigh all the other tags together.
    probably_outside = np.where(np.arange(tags), -np.log(2 * tags), 0)
    choices = np.array([*np.where(np.eye(tags), 0, -np.inf), np.zeros(tags), probably_outside], np.float32)
    return Lessons(text, gold, choices, spans)


@contextmanager
def own_torch(job: Job) -> Iterator[None]:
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
        *([job.teaching.shortfalls, job.teaching.matrix] if job.teaching else []),
        *trainer.network.inputs.dump().values(),
    ):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
