"""What each choice in the `student` recipe is worth, on dev alone.

python benchmarks/students.py TEACHER RAW_TEXT... [--variants NAME...] [--set KEY=VALUE...]

UNER's dev set is small, so the last thirtieth of each file is held out too. Agreement is the student's F1
against the teacher's labels there. Training uses a GPU if there is one.
"""

import argparse
import time
from contextlib import nullcontext
from typing import Any
from unittest import mock

from measure import splits

import mingshi
from mingshi.cli.training import parse_settings
from mingshi.corpus import raw_texts
from mingshi.training.distilling.labelling import Labeller
from mingshi.training.distilling.run import default_cache

CONVOLUTIONS = {"dilations": [1, 2, 4, 1], "directions": 0}
VARIANTS: dict[str, dict[str, Any]] = {
    "recipe": {},
    "both": {"dilations": [1]},
    "convolutions": CONVOLUTIONS,
    "narrow": CONVOLUTIONS | {"convolution_size": 128},
    "no-dropout": CONVOLUTIONS | {"dropout": 0},
    "no-swapping": CONVOLUTIONS | {"swapping": 0},
    "hard-labels": CONVOLUTIONS | {"temperature": 0},
    "random-embeddings": CONVOLUTIONS,
    "no-dictionary": CONVOLUTIONS | {"words": "none", "segments": False},
}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("teacher")
    parser.add_argument("texts", nargs="+")
    parser.add_argument("--variants", nargs="*", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--set", nargs="+", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    teacher, (gold, dev, _), raw, held = mingshi.load(arguments.teacher), splits("uner"), [], []
    for path in arguments.texts:
        lines = [document.text for document in raw_texts(path)]
        raw, held = raw + lines[: -len(lines) // 30], held + lines[-len(lines) // 30 :]
    wanted = Labeller(teacher.model, default_cache(), None).label(held).documents
    for name in arguments.variants:
        no_vectors = mock.patch("mingshi.training.networks.start.teacher_vectors", return_value={})
        started, settings = time.process_time(), parse_settings(arguments.set) | VARIANTS[name]
        with no_vectors if name == "random-embeddings" else nullcontext():
            student = mingshi.distill(teacher, raw, gold=gold, dev=dev, **settings)
        agreement, seconds = mingshi.evaluate(wanted, student.pipe(wanted)).f1, time.process_time() - started
        print(
            f"{name}: dev {100 * student.model.card.dev['f1']:.2f}, agreement {100 * agreement:.2f}, "
            f"{len(student.model.to_bytes()) / 1e6:.1f} MB, {seconds:.0f} CPU seconds",
            flush=True,
        )
