"""Measure whether a recipe's scores mean what they say, on the test sets of Resume and CLUENER.

    python benchmarks/calibration.py [RECIPE]

Resume trains with its dev set. CLUENER's dev file is its test set, so training sees none of it.
"""

import sys

import mingshi
from mingshi.analysis.confidence import confidence
from mingshi.corpus import default_dev


def main(recipe: str = "crf") -> None:
    for corpus in ("resume", "cluener"):
        dev, test = default_dev(corpus), mingshi.read(f"{corpus}:test")
        tagger = mingshi.train(mingshi.read(corpus), recipe, dev=mingshi.read(dev) if dev else None)
        if not (judged := confidence(test, tagger.pipe(test, scores=True))):
            raise SystemExit(f"{corpus}: the model found no entities.")
        print(f"{corpus}, {recipe}: expected calibration error {judged.calibration_error:.4f}")
        for entities, score, precision in judged.bins():
            print(f"  {entities:5,} entities with a mean score of {score:.3f}: {precision:.3f} right")


if __name__ == "__main__":
    main(*sys.argv[1:])
