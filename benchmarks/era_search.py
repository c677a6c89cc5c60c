"""The search behind `era`'s settings, on Resume's dev set alone: one change at a time from the recipe.

python benchmarks/era_search.py [--cache FOLDER] [--seeds 0 1]

The network's changes are tried on the baseline, and what it prefers is given to both.
"""

import argparse
from pathlib import Path
from typing import Any

from era_runs import BASELINE, CACHE, ERA, print_table, runs, spread

PUBLISHED = {"learning_rate": 0.02, "embedding_rate": 0.02, "batch_size": 10}
NETWORK: list[dict[str, Any]] = [
    {},
    {"dropout": 0.3},
    {"swapping": 0},
    {"token_dropout": 0.02},
    {"embedding_rate": 0.004},
    {"learning_rate": 0.008},
    PUBLISHED,
    {"hidden_size": 200},
    {"segments": True},
    {"bigrams": True},
    {"bigrams": True, "segments": True},
]
ANNOTATOR: list[dict[str, Any]] = [
    {},
    {"margin": 0.5},
    {"margin": 8},
    {"levels": 2},
    {"levels": 20},
    {"grading": "weight"},
    {"grading": "length"},
    {"bounds": "even"},
    {"entity_vector": "characters"},
    {"without_entities": "zero"},
    {"folds": 4},
    {"swapping": 0},
    PUBLISHED,
    {"bigrams": True, "segments": True},
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=CACHE)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    arguments = parser.parse_args()
    for row, variants in ((ERA, ANNOTATOR), (BASELINE, NETWORK)):
        table = []
        for changes in variants:
            found = runs(arguments.cache, "resume", row, arguments.seeds, **changes)
            name = ", ".join(f"`{key}={value}`".lower() for key, value in changes.items())
            areas = [
                spread([run["levels"][part]["auc"] for run in found]) if row == ERA else ""
                for part in ("train", "dev")
            ]
            table.append([name or "None", spread([max(run["history"]["dev_f1"]) for run in found]), *areas])
        print_table(row, ["Change", "Dev F1", "AUC, train", "AUC, dev"], table)
