"""Test F1, training time and tagging speed of the recurrent recipes, one Markdown row for each.

python benchmarks/recurrent_accuracy.py CORPUS [--recipes NAME...] [--seeds 0 1 2] [--set KEY=VALUE...]

Everything runs on one thread and is timed in CPU seconds, so that several runs can share a machine.
"""

import argparse
import time
from statistics import mean
from typing import Any

import mingshi
from mingshi.cli.training import parse_settings
from mingshi.corpus import default_dev

RECIPES = ["lstm", "bilstm", "bilstm-crf", "bilstm-seg", "lattice", "softlexicon"]


def measure(corpus: str, recipe: str, seed: int, settings: dict[str, Any]) -> tuple[float, float, float]:
    """F1, seconds to train, and characters tagged a second."""
    # Where a corpus lacks a dev or a test set, the trainer holds its dev set out of the training set.
    documents, test, dev = mingshi.read(corpus), mingshi.read(f"{corpus}:test"), default_dev(corpus)
    started = time.process_time()
    tagger = mingshi.train(
        documents, recipe, dev=mingshi.read(dev) if dev else None, seed=seed, threads=1, **settings
    )
    trained = time.process_time()
    texts = [document.text for document in documents[:10_000]]
    list(tagger.pipe(texts))
    speed = sum(map(len, texts)) / (time.process_time() - trained)
    return 100 * mingshi.evaluate(test, tagger.pipe(test)).f1, trained - started, speed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=["resume", "weibo", "peoples-daily", "msra"])
    parser.add_argument("--recipes", nargs="+", default=RECIPES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--set", nargs="+", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    settings = parse_settings(arguments.set)
    for recipe in arguments.recipes:
        runs = [measure(arguments.corpus, recipe, seed, settings) for seed in arguments.seeds]
        scores, seconds, speeds = zip(*runs, strict=True)
        each = ", ".join(f"{score:.2f}" for score in scores)
        print(
            f"| `{recipe}` | {mean(scores):.2f} ({each}) | {mean(seconds):.0f} s | {mean(speeds):,.0f} |",
            flush=True,
        )
