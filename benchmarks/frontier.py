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
from typing import Any, NamedTuple

import pycrfsuite
import torch
import transformers
from crfsuite import features, peer_pipe
from frontier_plot import Point, draw
from measure import splits, timed

import mingshi
from mingshi import Document
from mingshi.corpus import raw_texts

RECIPES = ["hmm", "crf-basic", "crf", "bilstm-crf", "lattice", "softlexicon", "albert", "bert"]
ENCODER = "google-bert/bert-base-chinese"
BATCH_SIZES = (1, 4, 8, 16, 32, 64)
SECONDS, ROUNDS, FEWEST_SENTENCES = 2, 3, 128
PICTURE = Path(__file__).parents[1] / "docs" / "frontier.svg"

Pipe = Callable[[list[str]], Iterable[Document]]


class System(NamedTuple):
    name: str
    pipe: Pipe
    is_ours: bool
    is_trained: bool = True


def our_systems(folder: Path) -> list[System]:
    folder.mkdir(exist_ok=True)
    (train, dev, _), systems = splits("uner"), [System("built-in", mingshi.load().pipe, True)]
    for recipe in RECIPES:
        if not (path := folder / f"{recipe}.mingshi").exists():
            settings = {"encoder": ENCODER} if recipe == "albert" else {}
            mingshi.train(train, recipe, dev=dev, **settings).save(path)
        systems.append(System(recipe, mingshi.load(path).pipe, True))
    return systems


def crfsuite(folder: Path) -> System:
    if not (path := folder / "peer.crfsuite").exists():
        trainer = pycrfsuite.Trainer(params={"c1": 0.1, "c2": 0.1, "max_iterations": 100}, verbose=False)
        for document in splits("uner")[0]:
            tags = ["O"] * len(document.text)
            for e in document.entities:
                roles = "S" if e.end - e.start == 1 else f"B{'M' * (e.end - e.start - 2)}E"
                tags[e.start : e.end] = [f"{role}-{e.label}" for role in roles]
            trainer.append(features(document.text), tags)
        trainer.train(str(path))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return System("python-crfsuite", partial(peer_pipe, tagger), False)


def pipeline(dtype: torch.dtype, sentences: list[str]) -> System:
    """At its best batch size. Its classifier always says O, which spares it all work on entities."""
    tags = ["O", *(f"{role}-{label}" for label in ("LOC", "ORG", "PER") for role in "BI")]
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        ENCODER, id2label=dict(enumerate(tags)), dtype=dtype
    )
    model.classifier.bias.data[0] = 100
    peer = transformers.pipeline(
        "token-classification", model, tokenizer=ENCODER, aggregation_strategy="simple"
    )

    def pipe(batch_size: int, texts: list[str]) -> list[Any]:
        return peer(sorted(texts, key=len), batch_size=batch_size)  # Sorted, so that little is padded.

    pipe(8, sentences[:8])
    best = min(BATCH_SIZES, key=lambda size: timed(partial(pipe, size, sentences[:FEWEST_SENTENCES]))[0])
    name = f"transformers, {str(dtype).removeprefix('torch.')}"
    print(f"{name}: the best batch size is {best}")
    return System(name, partial(pipe, best), False, False)


def speed(pipe: Pipe, texts: list[str]) -> float:
    return sum(map(len, texts)) / timed(lambda: deque(pipe(texts), maxlen=0))[0]


def workload(pipe: Pipe, sentences: list[str]) -> list[str]:
    """As many sentences as take about SECONDS."""
    deque(pipe(sentences[:8]), maxlen=0)
    texts = sentences[:64]
    for _ in range(2):  # A few sentences understate the speed.
        count = max(int(SECONDS * speed(pipe, texts) * len(texts) / sum(map(len, texts))), FEWEST_SENTENCES)
        texts = (sentences * (count // len(sentences) + 1))[:count]
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("text")
    arguments = parser.parse_args()
    found = (s for document in raw_texts(arguments.text) for s in re.findall("[^。]+。", document.text))
    sentences, test = sorted({sentence for sentence in found if len(sentence) < 500}), splits("uner")[2]
    random.Random(0).shuffle(sentences)
    systems = [*our_systems(arguments.folder), crfsuite(arguments.folder)]
    systems += [pipeline(dtype, sentences) for dtype in (torch.bfloat16, torch.float32)]
    loads = [workload(system.pipe, sentences) for system in systems]
    rounds = [[speed(s.pipe, texts) for s, texts in zip(systems, loads, strict=True)] for _ in range(ROUNDS)]
    speeds, points = [max(column) for column in zip(*rounds, strict=True)], []
    print("| System | F1 | Characters a second | Against the float32 pipeline |\n|---|---|---|---|")
    for system, rate in zip(systems, speeds, strict=True):
        texts = [document.text for document in test]
        f1 = 100 * mingshi.evaluate(test, system.pipe(texts)).f1 if system.is_trained else None
        points.append(Point(system.name, rate, f1, system.is_ours))
        print(f"| {system.name} | {f'{f1:.1f}' if f1 else ''} | {rate:,.0f} | {rate / speeds[-1]:,.1f}× |")
    draw(points, PICTURE)


if __name__ == "__main__":
    main()
