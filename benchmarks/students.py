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

VARIANTS: dict[str, dict[str, Any]] = {
    "recipe": {},
    "reworded": {"rewordings": 3, "min_count": 12},
    "hard-labels": {"temperature": 0},
    "no-swapping": {"swapping": 0},
    "random-embeddings": {},
    "no-dictionary": {"words": "none", "segments": False},
    "no-bigrams": {"bigrams": False},
    "bilstm": {"dilations": [], "directions": 2},
    "both": {"dilations": [1, 2], "directions": 2},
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
        started, settings = time.perf_counter(), VARIANTS[name] | parse_settings(arguments.set)
        with no_vectors if name == "random-embeddings" else nullcontext():
            student = mingshi.distill(teacher, raw, gold=gold, dev=dev, **settings)
        agreement, seconds = mingshi.evaluate(wanted, student.pipe(wanted)).f1, time.perf_counter() - started
        print(
            f"{name}: dev {100 * student.model.card.dev['f1']:.2f}, agreement {100 * agreement:.2f}, "
            f"{len(student.model.to_bytes()) / 1e6:.1f} MB, {seconds:.0f} s",
            flush=True,
        )
