"""Test F1, training time and tagging speed of the recurrent recipes, one Markdown row for each.

python benchmarks/recurrent_accuracy.py CORPUS [--recipes NAME...] [--seeds 0 1 2] [--vectors FOLDER]

Everything runs on one thread and is timed in CPU seconds, so that several runs can share a machine.
"""

import argparse
import time
from statistics import mean

import mingshi
from mingshi.corpus import default_dev

RECIPES = ["lstm", "bilstm", "bilstm-crf", "bilstm-seg", "lattice", "softlexicon"]
# People's Daily has no test set, so its dev set is the test, and the trainer holds its own dev out.
TESTED_ON_DEV = ("peoples-daily",)


def measure(corpus: str, recipe: str, seed: int, vectors: list[str]) -> tuple[float, float, float]:
    """F1, seconds to train, and characters tagged a second."""
    dev = None if corpus in TESTED_ON_DEV else default_dev(corpus)
    documents = mingshi.read(corpus)
    test = mingshi.read(f"{corpus}:{'dev' if corpus in TESTED_ON_DEV else 'test'}")
    started = time.process_time()
    tagger = mingshi.train(
        documents, recipe, dev=mingshi.read(dev) if dev else None, seed=seed, threads=1, vectors=vectors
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
    parser.add_argument("--vectors", nargs="+", default=[])
    arguments = parser.parse_args()
    for recipe in arguments.recipes:
        runs = [measure(arguments.corpus, recipe, seed, arguments.vectors) for seed in arguments.seeds]
        scores, seconds, speeds = zip(*runs, strict=True)
        each = ", ".join(f"{score:.2f}" for score in scores)
        print(
            f"| `{recipe}` | {mean(scores):.2f} ({each}) | {mean(seconds):.0f} s | {mean(speeds):,.0f} |",
            flush=True,
        )
