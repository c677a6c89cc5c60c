"""`mingshi compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mingshi.cli.console import note
from mingshi.cli.evaluate import AsJson, Report, print_tables, reporting
from mingshi.cli.models import SettingList, Threads
from mingshi.cli.options import CORPUS_HELP, Encoding, Format, Offsets, TagColumn, read_corpus
from mingshi.cli.training import parse_settings

commands = typer.Typer()


@commands.command()
def compare(
    source: Annotated[str, typer.Argument(metavar="CORPUS", help=CORPUS_HELP)],
    entries: Annotated[
        list[str],
        typer.Argument(
            metavar="RECIPE|MODEL...", help='Recipe names, TOML files, model files or "built-in".'
        ),
    ],
    test: Annotated[
        str | None,
        typer.Option("--test", metavar="TEST", help="The corpus to score on. Without one, cross-validate."),
    ] = None,
    dev: Annotated[str | None, typer.Option("--dev", metavar="DEV", help="A dev set for training.")] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Train each recipe with N seeds.")] = 1,
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="K", help="Cross-validate in K folds. By default, 5.")
    ] = None,
    assignments: SettingList = None,
    report: Report = None,
    as_json: AsJson = False,
    threads: Threads = None,
    format: Format = None,
    encoding: Encoding = None,
    offsets: Offsets = None,
    column: TagColumn = None,
) -> None:
    """Compare recipes or models on F1, speed and size."""
    from mingshi.analysis import compare as comparing
    from mingshi.analysis.report.comparison import comparison_page, comparison_table
    from mingshi.corpus.parts import parts_of
    from mingshi.corpus.public import default_dev, terms

    settings, trains = parse_settings(assignments), any(map(comparing.is_recipe, entries))
    if parts := parts_of(source):
        source, dev = parts.get("train", source), dev or parts.get("dev")
        test = test or (None if folds else parts.get("test", None if trains else dev))
    name, _, part = source.partition(":")
    if terms(source) and part in ("", "train") and not (test or folds):
        test = f"{name}:test"
    dev = dev or (default_dev(source) if trains else None)
    with reporting(report, source, test, dev, *entries) as write_report:
        corpus, test_set, dev_set = (
            None if path is None else read_corpus(path, format, encoding, offsets, column, part)
            for path, part in ((source, "train" if trains else "test"), (test, "test"), (dev, "dev"))
        )
        results = comparing.compare(
            entries,
            corpus or [],
            test=test_set,
            dev=dev_set,
            seeds=seeds,
            folds=folds,
            curves=report is not None,
            threads=threads,
            settings=settings,
            starting=lambda step: note(f"Running {step}"),
        )
        if report:
            how = f"in {folds or comparing.DEFAULT_FOLDS} folds of" if trains and not test else "on"
            write_report(comparison_page(results, f"Scored {how} {Path(test or source).name}"))
    if as_json:
        print(json.dumps([result.to_dict() for result in results]))
    else:
        print_tables([comparison_table(results)])
