"""The experiments of the ERA paper, as Markdown tables and a plot.

python benchmarks/era.py [--cache FOLDER] [--plot FILE.svg]
"""

import argparse
from pathlib import Path
from statistics import mean

import numpy as np
from era_runs import BASELINE, CACHE, ERA, ROWS, Run, print_table, runs, spread
from matplotlib import pyplot

SEEDS = {"resume": (0, 1, 2), "peoples-daily": (0,)}
FOCUSES = ("EDU", "NAME", "ORG", "PRO", "TITLE")
PLOTTED = ("LSTM", "BiLSTM", "BiLSTM-seg", "Lattice-LSTM", ERA)


def print_scores(corpus: str, results: dict[str, list[Run]]) -> None:
    rows = [
        [
            row,
            *(f"{100 * mean(run['test'][name] for run in found):.2f}" for name in ("precision", "recall")),
            spread([run["test"]["f1"] for run in found]),
            ", ".join(f"{100 * run['test']['f1']:.2f}" for run in found),
            *(f"{100 * mean(pick(run['history']['dev_f1']) for run in found):.2f}" for pick in (max, first)),
            f"{mean(run['seconds'] for run in found):.0f}",
        ]
        for row, found in results.items()
    ]
    print_table(
        corpus, ["Model", "P", "R", "F1", "By seed", "Dev F1", "After one epoch", "CPU seconds"], rows
    )


def first(values: list[float]) -> float:
    return values[0]


def print_stage_one(results: dict[str, list[Run]]) -> None:
    rows = [
        [
            name,
            *(
                f"{mean(run['history'][curve][-1] for run in found):.2f}"
                if curve in found[0]["history"]
                else ""
                for curve in ("dev_matched", "dev_shuffled")
            ),
            *(f"{mean(run['levels'][part]['auc'] for run in found):.3f}" for part in ("train", "dev")),
            ", ".join(
                f"{100 * share:.0f}"
                for share in np.mean([run["levels"]["dev"]["shares"] for run in found], 0)
            ),
        ]
        for name, found in results.items()
    ]
    header = ["Annotator", "Matched", "Shuffled", "AUC, train", "AUC, dev", "In an entity by level, dev %"]
    print_table("Stage one", header, rows)


def print_single_types(results: dict[str, list[Run]], focused: dict[str, list[Run]]) -> None:
    rows = []
    for label, own in focused.items():
        scores = [
            [run["test"]["by_label"][label]["f1"] for run in found]
            for found in (results[BASELINE], results[ERA], own)
        ]
        rows.append([label, *map(spread, scores), f"{100 * (mean(scores[2]) - mean(scores[0])):+.2f}"])
    print_table("Single types", ["Label", "BiLSTM", "ERA", "ERA with that focus", "Gain over BiLSTM"], rows)


def plot(results: dict[str, dict[str, list[Run]]], path: Path) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "era", "font.size": 9})
    figure, panels = pyplot.subplots(1, len(results), figsize=(9, 3.4), layout="constrained")
    for panel, (corpus, found) in zip(panels, results.items(), strict=True):
        for row in PLOTTED:
            curves = [run["history"]["dev_f1"] for run in found[row]]
            means = [100 * mean(scores) for scores in zip(*curves, strict=False)]
            panel.plot(range(1, len(means) + 1), means, label=row, linewidth=2.2 if row == ERA else 1.1)
        panel.set(title=corpus, xlabel="Epoch", ylabel="Dev F1")
        panel.locator_params("x", integer=True)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main(folder: Path, picture: Path) -> None:
    results = {corpus: {row: runs(folder, corpus, row, SEEDS[corpus]) for row in ROWS} for corpus in SEEDS}
    focused = {label: runs(folder, "resume", ERA, SEEDS["resume"], focus=label) for label in FOCUSES}
    for corpus, found in results.items():
        print_scores(corpus, found)
    print_single_types(results["resume"], focused)
    print_stage_one(
        {corpus: found[ERA] for corpus, found in results.items()}
        | {f"resume, focus={label}": found for label, found in focused.items()}
        | {"resume, random levels": results["resume"]["BiLSTM + random levels"]}
    )
    plot(results, picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=CACHE)
    parser.add_argument("--plot", type=Path, default=Path("docs/era.svg"))
    arguments = parser.parse_args()
    main(arguments.cache, arguments.plot)
