"""Making a model's probabilities true, on text that it has not learnt from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mingshi.document import Document
from mingshi.scores import judged_spans
from mingshi.tagging import Tagger
from mingshi.tagging.calibration import Calibration
from mingshi.tagging.model import Card, Model
from mingshi.training.examples import make_examples
from mingshi.training.job import Job, Settings

_MIN_DOCUMENTS = 100
_MAX_TWIN_CHARACTERS = 600_000
_BLOCKS = 40  # Neighbouring sentences share names, so they are held out together.


def calibrate(gold: Sequence[Document], predictions: Sequence[Document]) -> Calibration:
    scores, right = [], []
    for truth, guess in zip(gold, predictions, strict=True):
        wanted, found = judged_spans(truth, guess)
        for e in guess.entities:
            if (e.start, e.end, e.label) in found:
                scores.append(e.score)
                right.append((e.start, e.end, e.label) in wanted)
    return Calibration.fit(np.array(scores, float), np.array(right, bool))


def calibrate_on_twin(settings: Settings, job: Job, documents: Sequence[Document]) -> Calibration:
    """The model learns from every document. A twin that has not seen some shows how sure it should be."""
    share = settings.share_to_calibrate_on()
    # Where text is unlabelled, or is model-labelled, wrong entities cannot be told from right ones.
    if not share or len(documents) < _MIN_DOCUMENTS or job.examples.unknown is not None or job.earlier:
        return Calibration()
    block = np.arange(len(documents)) * _BLOCKS // len(documents)
    is_held = (block + 1) * share // 1 > block * share // 1
    stride = -(-len(job.examples.batch.codes) // _MAX_TWIN_CHARACTERS)
    held, taught = (
        [documents[index] for index in np.flatnonzero(side)[::stride]] for side in (is_held, ~is_held)
    )
    examples = make_examples(taught, job.cutter, quiet=True)
    if not examples.labels:
        return Calibration()
    twin, _ = settings.train(replace(job, examples=examples, source=None, threads=1, progress=None))
    tagger = Tagger(Model(Card(recipe="twin"), job.cutter, twin), threads=1)
    return calibrate(held, list(tagger.pipe(held, scores=True)))
