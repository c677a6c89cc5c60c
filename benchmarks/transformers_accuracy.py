"""F1 of `bert` or `albert`, as saved in 8 bits and as trained in float32.

python benchmarks/transformers_accuracy.py CORPUS bert|albert [--seeds 0 1 2] [--set KEY=VALUE...]

With --dev the test set is left alone. Training uses a GPU if there is one.
"""

import argparse
import time
from dataclasses import replace
from statistics import mean
from typing import Any
from unittest import mock

from measure import splits

import mingshi
from mingshi import Document, Tagger
from mingshi.cli.training import parse_settings
from mingshi.neural.blocks.network import Network
from mingshi.neural.blocks.precision import best_device
from mingshi.neural.blocks.pretrained import open_pretrained
from mingshi.training.settings import load_settings


def measure(arguments: argparse.Namespace, seed: int, settings: dict[str, Any]) -> dict[str, float]:
    train, dev, test = splits(arguments.corpus)
    started, judged = time.process_time(), dev if arguments.dev else test
    with mock.patch.object(Network, "export", autospec=True, side_effect=Network.export) as export:
        tagger = mingshi.train(train, arguments.recipe, dev=dev, seed=seed, **settings)
    seconds, network = time.process_time() - started, export.call_args.args[0].to(best_device())
    if arguments.save:
        tagger.save(arguments.save)
    if network.inputs.stage:
        chosen = load_settings(arguments.recipe, settings)
        frozen = open_pretrained(chosen.encoder, chosen.window).to(best_device())
        network.inputs = replace(network.inputs, stage=frozen)
    with mock.patch("mingshi.neural.blocks.precision.has_bfloat16", return_value=False):
        exact = f1(judged, Tagger(replace(tagger.model, scorer=network.scorer()), threads=1).pipe(judged))
    return {"8 bits": f1(judged, tagger.pipe(judged)), "float32": exact, "CPU seconds": seconds}


def f1(gold: list[Document], predictions: Any) -> float:
    return 100 * mingshi.evaluate(gold, predictions).f1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("recipe", choices=["bert", "albert"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--set", nargs="+", metavar="KEY=VALUE")
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--save", metavar="MODEL", help="Keep the last seed's model, for frontier.py.")
    arguments = parser.parse_args()
    runs = [measure(arguments, seed, parse_settings(arguments.set)) for seed in arguments.seeds]
    for name in runs[0]:
        figures = [run[name] for run in runs]
        print(f"{name}: {mean(figures):.2f} ({', '.join(f'{figure:.2f}' for figure in figures)})")
