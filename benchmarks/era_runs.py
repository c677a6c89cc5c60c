"""The runs behind era.py and era_search.py.

Every row has a CRF head and the `era` recipe's own vectors, sizes and schedule, and runs on one thread.
Each finished run is kept in a cache under its settings, so the commands resume. Empty it when code changes.
"""

import hashlib
import json
import sys
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np
from measure import splits
from sklearn.metrics import roc_auc_score

import mingshi
from mingshi import Document, Tagger
from mingshi.neural.learning.annotator import Marked
from mingshi.training.examples import make_examples
from mingshi.training.networks.settings import NeuralSettings
from mingshi.training.settings import load_settings

Run = dict[str, Any]

CACHE = Path(".era_cache")
SHORTER = {"resume": {}, "peoples-daily": {"epochs": 8, "annotator_epochs": 4}}
PLAIN = {"bigrams": False, "segments": False}  # As in the paper.
# Whether a row has the annotator, and how it differs from the recipe.
ROWS: dict[str, tuple[bool, dict[str, Any]]] = {
    "LSTM": (False, PLAIN | {"directions": 1}),
    "LSTM + annotator": (True, PLAIN | {"directions": 1}),
    "BiLSTM": (False, PLAIN),
    "BiLSTM + annotator (ERA)": (True, PLAIN),
    "BiLSTM + random levels": (True, PLAIN | {"grading": "random", "annotator_epochs": 0}),
    "BiLSTM-seg": (False, PLAIN | {"segments": True}),
    "Lattice-LSTM": (False, PLAIN | {"words": "lattice"}),
    "`era` without the annotator": (False, {}),
    "`era`": (True, {}),
}
BASELINE, ERA = "BiLSTM", "BiLSTM + annotator (ERA)"

corpus_splits = cache(splits)


def runs(folder: Path, corpus: str, row: str, seeds: Sequence[int], **changes: Any) -> list[Run]:
    """One for each seed, from the cache where possible."""
    annotated, own = ROWS[row]
    settings = load_settings("era", SHORTER[corpus] | own | changes)
    names = (settings if annotated else NeuralSettings).__struct_fields__
    chosen, results = {name: getattr(settings, name) for name in names}, []
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        digest = hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:16]
        if not (path := folder / f"{corpus}-{digest}-{seed}.json").exists():
            print(corpus, row, *changes.values(), f"seed {seed}", file=sys.stderr, flush=True)
            path.write_text(json.dumps(measure(corpus, "era" if annotated else "bilstm-crf", seed, chosen)))
        results.append(json.loads(path.read_text()))
    return results


def measure(corpus: str, recipe: str, seed: int, settings: dict[str, Any]) -> Run:
    train, dev, test = corpus_splits(corpus)
    if dev is None:
        train, dev = NeuralSettings().hold_out(train, seed)
    started = time.process_time()
    tagger = mingshi.train(train, recipe, dev=dev, seed=seed, threads=1, **settings)
    trained = time.process_time()
    scores = mingshi.evaluate(test, tagger.pipe(test))
    run = {"seconds": trained - started, "history": tagger.model.card.history, "test": scores.to_dict()}
    if recipe == "era":
        run["levels"] = {"train": separation(tagger, train), "dev": separation(tagger, dev)}
    return run


def separation(tagger: Tagger, documents: list[Document]) -> dict[str, Any]:
    """How well the levels tell entity characters from the rest."""
    annotator = tagger.model.scorer.inputs.stage
    marked = Marked.of(
        make_examples(documents, tagger.model.cutter, quiet=True), tagger.model.card.settings["focus"]
    )
    levels = annotator.read(marked.text)
    inside, every = (np.bincount(levels, weights, annotator.size) for weights in (marked.inside, None))
    return {"auc": roc_auc_score(marked.inside, levels), "shares": (inside / np.maximum(every, 1)).tolist()}


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n")


def spread(shares: list[float]) -> str:
    return f"{100 * mean(shares):.2f}" + (f" ± {100 * stdev(shares):.2f}" if len(shares) > 1 else "")
