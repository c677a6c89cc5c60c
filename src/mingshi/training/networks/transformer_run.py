"""One run of a recipe that stands on a pretrained encoder: fine-tuned, or frozen and read only once."""

import hashlib
import tempfile
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from mingshi.compute.jit import Floats
from mingshi.compute.threads import map_ahead, thread_count
from mingshi.neural.blocks.precision import best_device
from mingshi.neural.blocks.pretrained import open_pretrained
from mingshi.neural.blocks.transformer import Transformer
from mingshi.neural.encoder import Encoder
from mingshi.neural.layout import even_groups
from mingshi.neural.scorer import OnnxScorer
from mingshi.neural.stage import Stage
from mingshi.text.packed import Packed
from mingshi.training.job import History, Job
from mingshi.training.networks.run import own_torch, sample_of, train_network
from mingshi.training.networks.start import earlier_network

if TYPE_CHECKING:
    from mingshi.training.networks.transformer import TransformerSettings


def train_on_encoder(settings: "TransformerSettings", job: Job) -> tuple[OnnxScorer, History]:
    earlier = earlier_network(settings, job)
    encoder = cast(Encoder, earlier.inputs.stage) if earlier else None
    with own_torch(job):
        transformer = (
            Transformer.reopen(encoder) if encoder else open_pretrained(settings.encoder, settings.window)
        )
        if not settings.frozen:
            transformer.check_exportable()  # Now, and not after hours of training.
            return train_network(settings, job, transformer=transformer)
        encoder = encoder or transformer.export(sample_of(job), settings.quantise)
    # On a CPU the export is the faster, and the layers above then learn the very states that they will get.
    on_cpu = best_device().type == "cpu"
    stage = _Remembering(encoder if on_cpu else transformer.to(best_device()))
    del transformer
    staged = stage.read_all(job.examples.batch, thread_count(job.threads) if on_cpu else 1)
    scorer, history = train_network(settings, job, cast(Stage, stage), staged)
    return OnnxScorer(
        scorer.tagset, scorer.matrix, replace(scorer.inputs, stage=encoder), scorer.graph
    ), history


class _Remembering:
    """A frozen encoder that reads the training text once, and the dev text once."""

    name = Encoder.name

    def __init__(self, encoder: Encoder | Transformer) -> None:
        self._encoder, self.size = encoder, encoder.size
        self._states: dict[bytes, Floats] = {}

    def read_all(self, text: Packed, threads: int) -> NDArray[Any]:
        """On disk, since a large corpus makes gigabytes."""
        with tempfile.TemporaryFile() as file:
            states = np.memmap(file, np.float16, shape=(len(text.codes), self.size))
        for some, positions in map_ahead(
            lambda g: (self._encoder.read(g[0]), g[1]), even_groups(text), threads
        ):
            states[positions] = some
        self._digest = hashlib.sha256(states.data).digest()
        return states

    def read(self, batch: Packed) -> Floats:
        key = batch.offsets.tobytes() + batch.codes.tobytes()
        if key not in self._states:
            self._states[key] = self._encoder.read(batch)
        return self._states[key]

    def dump(self) -> dict[str, NDArray[Any]]:
        """What tells one run's checkpoint from another's."""
        return {"digest": np.frombuffer(self._digest, np.uint8)}
