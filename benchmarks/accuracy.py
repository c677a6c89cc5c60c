"""Test scores of the linear recipes, with their defaults.

python benchmarks/accuracy.py [CORPUS]...
"""

import sys

import numpy as np
from measure import splits

import mingshi

SEEDS = {"hmm": 1, "crf-basic": 1, "crf": 3}  # The first two do not draw on their seed.


def main() -> None:
    for name in sys.argv[1:] or ["resume", "uner", "weibo", "cluener", "msra", "peoples-daily"]:
        train, dev, test = splits(name)
        for recipe, seeds in SEEDS.items():
            taggers = (mingshi.train(train, recipe, dev=dev, seed=seed) for seed in range(seeds))
            scores = [100 * mingshi.evaluate(test, tagger.pipe(test)).f1 for tagger in taggers]
            print(
                f"{name:14}{recipe:10} F1 {np.mean(scores):.2f}  ({', '.join(f'{s:.2f}' for s in scores)})",
                flush=True,
            )


if __name__ == "__main__":
    main()
