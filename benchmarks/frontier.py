"""F1 on UNER against tagging speed, for our recipes and the peers, as a table and as docs/frontier.svg.

python benchmarks/frontier.py FOLDER TEXT

FOLDER keeps a model of each system, and those that are missing are trained. Every system is then timed in
this one run, on every core that it can use, from strings to entities, on the sentences of TEXT.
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
BATCH_SIZES = (4, 8, 16, 32)
SECONDS, ROUNDS, FEWEST_SENTENCES = 1.5, 3, 128
PICTURE = Path(__file__).parents[1] / "docs" / "frontier.svg"

Pipe = Callable[[list[str]], Iterable[Document]]


class System(NamedTuple):
    name: str
    pipe: Pipe
    is_ours: bool


def our_systems(folder: Path) -> list[System]:
    folder.mkdir(exist_ok=True)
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


def pipeline(dtype: torch.dtype, sentences: list[str], folder: Path) -> System:
    """At its best batch size."""
    if not (path := folder / "peer").exists():
        pipeline_peer.make(mingshi.load(folder / "bert.mingshi"), splits("uner")[0], path)
    peer = pipeline_peer.load(path, dtype)

    def pipe(batch_size: int, texts: list[str]) -> list[Document]:
        return pipeline_peer.tag(peer, list(map(Document, texts)), batch_size)

    pipe(8, sentences[:8])
    best = min(BATCH_SIZES, key=lambda size: timed(partial(pipe, size, sentences[:FEWEST_SENTENCES]))[0])
    name = f"transformers, {str(dtype).removeprefix('torch.')}"
    print(f"{name}: the best batch size is {best}")
    return System(name, partial(pipe, best), False)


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
    arguments = parser.parse_args()
    found = (s for document in raw_texts(arguments.text) for s in re.findall("[^。]+。", document.text))
    sentences, test = sorted({sentence for sentence in found if len(sentence) < 500}), splits("uner")[2]
    random.Random(0).shuffle(sentences)
    systems = [*our_systems(arguments.folder), crfsuite(arguments.folder)]
    systems += [pipeline(dtype, sentences, arguments.folder) for dtype in (torch.bfloat16, torch.float32)]
    loads = [workload(system.pipe, sentences) for system in systems]
    rounds = [[speed(s.pipe, texts) for s, texts in zip(systems, loads, strict=True)] for _ in range(ROUNDS)]
    speeds, points = [max(column) for column in zip(*rounds, strict=True)], []
    print("| System | F1 | Characters a second | Against the float32 pipeline |\n|---|---|---|---|")
    for system, rate in zip(systems, speeds, strict=True):
        f1 = 100 * mingshi.evaluate(test, system.pipe([document.text for document in test])).f1
        points.append(Point(system.name, rate, f1, system.is_ours))
        print(f"| {system.name} | {f1:.1f} | {rate:,.0f} | {rate / speeds[-1]:,.1f}× |", flush=True)
    draw(points, PICTURE)


if __name__ == "__main__":
    main()
