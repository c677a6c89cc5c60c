"""Train and tag beside python-crfsuite, and print the ratios.

    python benchmarks/crfsuite.py [CORPUS]...

Both sides solve one problem: the peer gets our normalised sentences and tags, made outside its clock, and the
features and settings of `crf-basic` as lists of strings, its fastest input. Each training runs in a fresh
process, so that its peak memory is its own.
"""

import pickle
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pycrfsuite
from measure import splits, timed

import mingshi
from mingshi import Document, Entity

CHARACTERS_TO_TAG = 1_000_000


def features(text: str) -> list[list[str]]:
    padded = f"\2{text}\3"
    triples = zip(padded, padded[1:], padded[2:], strict=False)
    return [["b", "p" + a, "c" + b, "n" + c, "l" + a + b, "r" + b + c] for a, b, c in triples]


def peer_pipe(tagger: pycrfsuite.Tagger, texts: Iterable[str]) -> Iterator[Document]:
    for text in texts:
        entities, start = [], 0
        for t, tag in enumerate(tagger.tag(features(text))):
            if tag[0] in "BS":
                start = t
            if tag[0] in "ES":
                entities.append(Entity(start, t + 1, tag[2:], text[start : t + 1]))
        yield Document(text, entities)


def memory(field: str) -> float:
    """In MB, from Linux's status file, or NaN elsewhere."""
    status = Path("/proc/self/status")
    return (
        int(status.read_text().split(f"{field}:")[1].split()[0]) / 1024 if status.exists() else float("nan")
    )


def train_peer(data: Path, model: Path) -> tuple[float, list[float], float, float]:
    sentences, trainer = pickle.loads(data.read_bytes()), pycrfsuite.Trainer(verbose=False)
    trainer.set_params({"c1": 0.1, "c2": 0.1, "max_iterations": 100})

    def train() -> None:
        for text, tags in sentences:
            trainer.append(features(text), tags)
        trainer.train(str(model))
        pycrfsuite.Tagger().open(str(model))

    before, (seconds, _) = memory("VmRSS"), timed(train)
    return seconds, [step["loss"] for step in trainer.logparser.iterations], before, memory("VmHWM")


def train_ours(data: Path, model: Path, recipe: str) -> tuple[float, list[float], float, float]:
    documents = pickle.loads(data.read_bytes())
    warnings.simplefilter("ignore", mingshi.MingshiWarning)

    def train(some: list[Document]) -> mingshi.Tagger:
        tagger = mingshi.train(some, recipe)
        tagger("预热")
        return tagger

    train(documents[:50])  # Loads the kernels from their cache.
    before, (seconds, tagger) = memory("VmRSS"), timed(lambda: train(documents))
    peak = memory("VmHWM")
    tagger.save(model)
    return seconds, tagger.model.card.history["loss"], before, peak


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def tagged_sentences(documents: list[Document]) -> list[tuple[str, list[str]]]:
    # Imported here, so that the peer's process does not carry Numba.
    from mingshi.chain import Tagset
    from mingshi.text.cutting import Cutter
    from mingshi.text.folding import standard_folding
    from mingshi.training.examples import fit_cutter, make_examples

    examples = make_examples(documents, fit_cutter(documents, Cutter(standard_folding())))
    tagset = Tagset.for_spans(examples.labels, examples.spans)
    tags = [tagset.tags[tag] for tag in tagset.encode(examples.spans, len(examples.batch.codes))]
    return list(
        zip(examples.batch.strings(), (tags[a:b] for a, b in pairwise(examples.batch.offsets)), strict=True)
    )


def speeds(pipe: Callable[[list[str]], Iterable[Document]], texts: list[str], repeats: int) -> list[float]:
    """Characters a second with the results used as they come, and with all of them kept."""
    size = sum(map(len, texts))
    return [size / timed(lambda keep=keep: deque(pipe(texts), keep), repeats)[0] for keep in (0, None)]


def compare(name: str, folder: Path) -> None:
    train, _, test = splits(name)
    (folder / "ours").write_bytes(pickle.dumps(train))
    (folder / "peer").write_bytes(pickle.dumps(tagged_sentences(train)))
    texts = [d.text for d in test] * (CHARACTERS_TO_TAG // sum(len(d.text) for d in test) + 1)
    peer_seconds, peer_losses, before, peak = apart(train_peer, folder / "peer", folder / "model")
    peer = pycrfsuite.Tagger()
    peer.open(str(folder / "model"))
    peer_speeds = speeds(lambda some: peer_pipe(peer, some), texts, 1)
    print(
        f"{name}\n  python-crfsuite: {peer_seconds:.2f} s, objective {peer_losses[-1]:.1f}, "
        f"peak {peak:.0f} MB (+{peak - before:.0f})"
    )
    print(f"    tags {peer_speeds[0]:,.0f} characters a second; {peer_speeds[1]:,.0f} if kept", flush=True)
    for recipe in ("crf-basic", "crf"):
        seconds, losses, before, peak = apart(train_ours, folder / "ours", folder / recipe, recipe)
        print(
            f"  {recipe}: {seconds:.2f} s ({peer_seconds / seconds:.1f}×), "
            f"peak {peak:.0f} MB (+{peak - before:.0f})"
        )
        if recipe == "crf-basic":
            reached = next((k for k, loss in enumerate(losses) if loss <= peer_losses[-1]), "none")
            print(
                f"    objective {losses[-1]:.1f} ({losses[-1] / peer_losses[-1] - 1:+.1%}); "
                f"reaches the peer's at iteration {reached}"
            )
        for threads in (1, 2):
            streamed, kept = speeds(mingshi.load(folder / recipe, threads=threads).pipe, texts, 4)
            ratios = streamed / peer_speeds[0], kept / peer_speeds[1]
            print(
                f"    on {threads}: tags {streamed:,.0f} a second ({ratios[0]:.1f}×); "
                f"{kept:,.0f} if kept ({ratios[1]:.1f}×)",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for corpus in sys.argv[1:] or ["resume", "cluener", "msra"]:
            compare(corpus, Path(scratch))
