"""The recurrent recipes' speed beside the usual ways to write them. Needs pytorch-crf.

python benchmarks/recurrent_speed.py [CORPUS] [--threads N] [--only train|tag|lattice]
"""

import argparse
import random
import runpy
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torchcrf import CRF

import mingshi
from mingshi import Document
from mingshi.compute.threads import thread_count
from mingshi.corpus import spans_to_tags
from mingshi.neural.blocks.lattice import Lattice
from mingshi.neural.layout import Feed, schedule_words

SIZE, BATCH = 128, 64
CHARACTERS_TO_TAG = 600_000
SIZES = {"embedding_size": SIZE, "hidden_size": SIZE, "batch_size": BATCH, "pretrain": False}


class Peer(nn.Module):
    """A packed BiLSTM under pytorch-crf, with batches sorted by length."""

    def __init__(self, documents: Sequence[Document]) -> None:
        super().__init__()
        self.ids = {c: i for i, c in enumerate(sorted({c for d in documents for c in d.text}))}
        tagged = [
            spans_to_tags([(e.start, e.end, e.label) for e in d.entities], len(d.text), "bmes")
            for d in documents
        ]
        self.tags = sorted({tag for tags in tagged for tag in tags})
        self.gold = [torch.tensor([self.tags.index(tag) for tag in tags]) for tags in tagged]
        self.embedding, self.dropout = nn.Embedding(len(self.ids), SIZE), nn.Dropout(0.5)
        self.lstm = nn.LSTM(SIZE, SIZE, bidirectional=True)
        self.linear, self.crf = nn.Linear(2 * SIZE, len(self.tags)), CRF(len(self.tags))
        self.optimiser = torch.optim.Adam(self.parameters(), fused=True)

    def batches(self, texts: Sequence[str], size: int) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        order = sorted(range(len(texts)), key=lambda index: -len(texts[index]))
        for start in range(0, len(order), size):
            chosen = order[start : start + size]
            rows = [torch.tensor([self.ids[c] for c in texts[index]]) for index in chosen]
            yield chosen, pad_sequence(rows), torch.tensor([len(row) for row in rows])

    def forward(self, rows: Tensor, lengths: Tensor, bfloat16: bool) -> tuple[Tensor, Tensor]:
        with torch.autocast("cpu", enabled=bfloat16):
            states = pad_packed_sequence(self.lstm(pack_padded_sequence(self.embedding(rows), lengths))[0])[0]
        return self.linear(self.dropout(states.float())), torch.arange(len(rows))[:, None] < lengths

    def run_epoch(self, batches: list[tuple[list[int], Tensor, Tensor]], bfloat16: bool) -> None:
        self.train()
        for chosen, rows, lengths in batches:
            scores, mask = self(rows, lengths, bfloat16)
            gold = pad_sequence([self.gold[index] for index in chosen])
            (-self.crf(scores, gold, mask, reduction="mean")).backward()
            self.optimiser.step()
            self.optimiser.zero_grad()

    @torch.inference_mode()
    def tag(self, texts: Sequence[str], size: int, bfloat16: bool) -> list[list[int]]:
        """It stops at tag numbers, while mingshi goes on to entities."""
        self.eval()
        batches = self.batches(texts, size)
        return [path for _, *batch in batches for path in self.crf.decode(*self(*batch, bfloat16))]


def fastest(work: Callable[[], object], repeats: int = 2) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(repeats))


def epoch_seconds(documents: Sequence[Document], recipe: str, epochs: int, **settings: Any) -> float:
    """The fastest epoch after the first."""
    ends: list[float] = []
    mingshi.train(
        documents,
        recipe,
        dev=[],
        epochs=epochs,
        progress=lambda *_: ends.append(time.perf_counter()),
        **settings,
    )
    return min(end - start for start, end in pairwise(ends))


def report(what: str, characters: int, ours: float, theirs: dict[str, float]) -> None:
    best = min(theirs, key=theirs.__getitem__)
    print(
        f"{what}: {characters / ours:,.0f} characters a second against {characters / theirs[best]:,.0f} "
        f"({best}): {theirs[best] / ours:.1f} times as fast"
    )


def compare_training(documents: list[Document], threads: int) -> None:
    peer, texts = Peer(documents), [document.text for document in documents]
    batches = list(peer.batches(texts, BATCH))
    theirs = {f"bfloat16={half}": fastest(partial(peer.run_epoch, batches, half)) for half in (False, True)}
    ours = epoch_seconds(documents, "bilstm-crf", 3, threads=threads, **SIZES)
    report("bilstm-crf trains", sum(map(len, texts)), ours, theirs)


def compare_tagging(documents: list[Document], threads: int) -> None:
    peer, texts = Peer(documents), [document.text for document in documents]
    size, half = min(
        product((64, 256, 1024), (False, True)), key=lambda way: fastest(partial(peer.tag, texts, *way), 1)
    )
    texts *= -(-CHARACTERS_TO_TAG // sum(map(len, texts)))
    theirs = {f"batches of {size}, bfloat16={half}": fastest(partial(peer.tag, texts, size, half))}
    tagger = mingshi.train(documents, "bilstm-crf", dev=[], epochs=1, threads=threads, **SIZES)
    report("bilstm-crf tags", sum(map(len, texts)), fastest(lambda: list(tagger.pipe(texts))), theirs)


@contextmanager
def plain_equations() -> Iterator[None]:
    """Train the lattice by the one-sentence transcription that the tests hold it to."""
    plain = runpy.run_path(str(Path(__file__).parents[1] / "tests/neural/plain_lattice.py"))["plain_lattice"]
    batched = Lattice.forward

    def with_spans(layout: Feed, starts: Any, ends: Any) -> Feed:
        return schedule_words(layout, starts, ends) | {"spans": np.stack([starts, ends - 1], axis=1)}

    def forward(lattice: Lattice, x: Tensor, words: Tensor, feed: dict[str, Tensor]) -> Tensor:
        if not lattice.training:
            return batched(lattice, x, words, feed)
        return plain(lattice, x, dict(zip(map(tuple, feed["spans"].tolist()), words, strict=True)))

    with patch("mingshi.neural.inputs.schedule_words", with_spans), patch.object(Lattice, "forward", forward):
        yield


def compare_lattices(documents: list[Document], threads: int) -> None:
    """One sentence at a time is timed on a sample, and on one thread."""
    sample = random.Random(0).sample(documents, min(len(documents), 200))
    characters, sampled = (sum(len(document.text) for document in part) for part in (documents, sample))
    ours = epoch_seconds(documents, "lattice", 3, threads=threads, pretrain=False)
    for name, way in {"the plain equations": plain_equations, "the batched code": nullcontext}.items():
        with way():
            seconds = epoch_seconds(sample, "lattice", 2, threads=1, pretrain=False, batch_size=1)
        report(
            "lattice trains",
            characters,
            ours,
            {f"{name}, a sentence at a time": seconds * characters / sampled},
        )


if __name__ == "__main__":
    comparisons = {"train": compare_training, "tag": compare_tagging, "lattice": compare_lattices}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", default="resume")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    parser.add_argument("--only", choices=comparisons)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    for name in [arguments.only] if arguments.only else comparisons:
        comparisons[name](mingshi.read(arguments.corpus), arguments.threads)
