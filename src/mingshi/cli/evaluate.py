"""`mingshi evaluate`."""

import json
from typing import Annotated

import typer

from mingshi.cli.console import print_table
from mingshi.cli.models import MinScore, ModelPath, Rules, Threads
from mingshi.cli.options import CORPUS_HELP, Encoding, Format, Offsets, TagColumn, read_corpus
from mingshi.errors import SettingError

commands = typer.Typer()


@commands.command()
def evaluate(
    source: Annotated[str, typer.Argument(metavar="GOLD", help=CORPUS_HELP)],
    model: ModelPath = None,
    predictions: Annotated[
        str | None, typer.Option(metavar="FILE", help="Score this file's entities instead of a model's.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON, from 0 to 1.")] = False,
    rules: Rules = None,
    min_score: MinScore = 0,
    threads: Threads = None,
    format: Format = None,
    encoding: Encoding = None,
    offsets: Offsets = None,
    column: TagColumn = None,
) -> None:
    """Score a model, or a file of predictions, against labelled text."""
    from mingshi import scores
    from mingshi.tagging import load

    if model and predictions:
        raise SettingError("--model and --predictions are two sources of predictions. Give only one.")
    gold = read_corpus(source, format, encoding, offsets, column)
    if predictions:
        found = read_corpus(predictions)
    else:
        found = list(load(model, threads=threads, rules=rules or (), min_score=min_score).pipe(gold))
    result = scores.evaluate(gold, found)
    if as_json:
        print(json.dumps(result.to_dict()))
        return
    print_table(
        ["Label", "Precision", "Recall", "F1", "Gold", "Predicted"],
        [
            [label, *(f"{100 * x:.2f}" for x in (c.precision, c.recall, c.f1)), c.gold, c.predicted]
            for label, c in [*result.by_label.items(), ("All", result)]
        ],
    )
