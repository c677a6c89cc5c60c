"""F1 on UNER against tagging speed, for our recipes and the peers, as a table and as docs/frontier.svg.

python benchmarks/frontier.py FOLDER TEXT --pipeline-f1 F1

FOLDER keeps a model of each recipe, and those that are missing are trained. `bert`, `albert` and the
pipeline's F1 are best made on a GPU first, with transformers_accuracy.py. Every system is timed in this one
run, on every core that it can use, from strings to entities, on the sentences of TEXT.
"""

import argparse
import random
import re
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pipeline_peer
import pycrfsuite
import torch
from crfsuite import features, peer_pipe, tagged_sentences
from frontier_plot import Point, draw
from measure import splits, timed

import mingshi
from mingshi import Document
from mingshi.corpus import raw_texts

RECIPES = ["hmm", "crf-basic", "crf", "bilstm-crf", "lattice", "softlexicon", "albert", "bert"]
BATCH_SIZES = (1, 4, 8, 16, 32, 64)
SECONDS, ROUNDS, FEWEST_SENTENCES = 2.0, 3, 256
PICTURE = Path(__file__).parents[1] / "docs" / "frontier.svg"

Pipe = Callable[[list[str]], Iterable[Document]]


class System(NamedTuple):
    name: str
    pipe: Pipe
    is_ours: bool
    f1: float | None = None  # If it was measured elsewhere.


def our_systems(folder: Path) -> list[System]:
    (train, dev, _), systems = splits("uner"), [System("built-in", mingshi.load().pipe, True)]
    for recipe in RECIPES:
        if not (path := folder / f"{recipe}.mingshi").exists():
            settings = {"encoder": pipeline_peer.ENCODER} if recipe == "albert" else {}
            mingshi.train(train, recipe, dev=dev, **settings).save(path)
        systems.append(System(recipe, mingshi.load(path).pipe, True))
    return systems


def crfsuite(folder: Path) -> System:
    if not (path := folder / "peer.crfsuite").exists():
        trainer = pycrfsuite.Trainer(params={"c1": 0.1, "c2": 0.1, "max_iterations": 100}, verbose=False)
        for text, tags in tagged_sentences(splits("uner")[0]):
            trainer.append(features(text), tags)
        trainer.train(str(path))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return System("python-crfsuite", partial(peer_pipe, tagger), False)


def pipeline(dtype: torch.dtype, sentences: list[str], f1: float) -> System:
    """At its best batch size. Its classifier always says O, which spares it all work on entities."""
    peer = pipeline_peer.make(["LOC", "ORG", "PER"], dtype=dtype)
    peer.model.classifier.bias.data[0] = 100

    def pipe(batch_size: int, texts: list[str]) -> list[Document]:
        return pipeline_peer.tag(peer, list(map(Document, texts)), batch_size)

    pipe(8, sentences[:8])
    best = min(BATCH_SIZES, key=lambda size: timed(partial(pipe, size, sentences[:FEWEST_SENTENCES]))[0])
    name = f"transformers, {str(dtype).removeprefix('torch.')}"
    print(f"{name}: the best batch size is {best}")
    return System(name, partial(pipe, best), False, f1)


def speed(pipe: Pipe, texts: list[str]) -> float:
    return sum(map(len, texts)) / timed(lambda: deque(pipe(texts), maxlen=0))[0]


def workload(pipe: Pipe, sentences: list[str]) -> list[str]:
    """As many sentences as take about SECONDS."""
    deque(pipe(sentences[:8]), maxlen=0)
    characters = SECONDS * speed(pipe, sentences[:64])
    count = max(int(characters * len(sentences) / sum(map(len, sentences))), FEWEST_SENTENCES)
    return (sentences * (count // len(sentences) + 1))[:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("text")
    parser.add_argument("--pipeline-f1", type=float, required=True)
    arguments = parser.parse_args()
    found = (s for document in raw_texts(arguments.text) for s in re.findall("[^。]+。", document.text))
    sentences, test = sorted({sentence for sentence in found if len(sentence) < 500}), splits("uner")[2]
    random.Random(0).shuffle(sentences)
    peers = [pipeline(dtype, sentences, arguments.pipeline_f1) for dtype in (torch.bfloat16, torch.float32)]
    systems = [*our_systems(arguments.folder), crfsuite(arguments.folder), *peers]
    loads = [workload(system.pipe, sentences) for system in systems]
    rounds = [[speed(s.pipe, texts) for s, texts in zip(systems, loads, strict=True)] for _ in range(ROUNDS)]
    speeds, points = [max(column) for column in zip(*rounds, strict=True)], []
    print("| System | F1 | Characters a second | Against the float32 pipeline |\n|---|---|---|---|")
    for system, rate in zip(systems, speeds, strict=True):
        f1 = system.f1 or 100 * mingshi.evaluate(test, system.pipe([document.text for document in test])).f1
        points.append(Point(system.name, rate, f1, system.is_ours))
        print(f"| {system.name} | {f1:.1f} | {rate:,.0f} | {rate / speeds[-1]:,.1f}× |", flush=True)
    draw(points, PICTURE)


if __name__ == "__main__":
    main()
