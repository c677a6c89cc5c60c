"""Simulate labelling with `mingshi suggest`, against labelling 2,000 sentences chosen at random.

    python benchmarks/suggesting.py [--corpus msra] [--recipe crf] [--dev]

The training set plays the raw text, and its gold plays the labeller. Both ways start from the same 100
random sentences, which count towards the cost. `--dev` scores on a part held out of the training set.
"""

import argparse
import random
from collections.abc import Iterator
from statistics import mean

import mingshi
from mingshi import Document, Tagger
from mingshi.analysis.suggest import suggest

RANDOM_SENTENCES = 2000
ROUND = 100


def characters(documents: list[Document]) -> int:
    return sum(len(document.text) for document in documents)


def f1(tagger: Tagger, test: list[Document]) -> float:
    return mingshi.evaluate(test, tagger.pipe(test)).f1


def rounds(pool: list[Document], recipe: str, budget: int) -> Iterator[tuple[list[Document], Tagger]]:
    labelled = pool[:ROUND]
    raw = [Document(document.text, id=index) for index, document in enumerate(pool)]
    while characters(labelled) <= budget:
        tagger = mingshi.train(labelled, recipe)
        yield labelled, tagger
        labelled = labelled + [pool[chosen.id] for chosen in suggest(tagger, raw, ROUND, exclude=labelled)]


def simulate(pool: list[Document], test: list[Document], recipe: str, seed: int) -> float:
    """The share of the random sentences' characters at the first round that reaches their F1."""
    pool = random.Random(seed).sample(pool, len(pool))
    budget = characters(pool[:RANDOM_SENTENCES])
    target = f1(mingshi.train(pool[:RANDOM_SENTENCES], recipe), test)
    print(f"seed {seed}: random, F1 {100 * target:.2f} from {budget:,} characters; ", end="")
    for labelled, tagger in rounds(pool, recipe, budget):
        if (reached := f1(tagger, test)) >= target:
            share = characters(labelled) / budget
            print(
                f"suggested, F1 {100 * reached:.2f} from {len(labelled):,} sentences, {share:.1%}", flush=True
            )
            return share
    print("suggested, not reached with as many", flush=True)
    return float("inf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", choices=["msra", "cluener"], default="msra")
    parser.add_argument("--recipe", default="crf")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    pool = mingshi.read(options.corpus)
    cut = len(pool) * 9 // 10
    pool, test = (pool[:cut], pool[cut:]) if options.dev else (pool, mingshi.read(f"{options.corpus}:test"))
    shares = [simulate(pool, test, options.recipe, seed) for seed in range(options.seeds)]
    print(f"{options.corpus}, {options.recipe}: {mean(shares):.1%} of the characters on average")


if __name__ == "__main__":
    main()
