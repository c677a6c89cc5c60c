"""`mingshi tag`."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from mingshi.cli.console import note, progress_bar
from mingshi.cli.highlight import Highlighter, highlighted
from mingshi.cli.models import MinScore, ModelPath, Rules, Threads
from mingshi.cli.options import Encoding
from mingshi.errors import DataError, SettingError, quote, warn
from mingshi.files import refuse_overwrite

if TYPE_CHECKING:
    from mingshi.tagging import Tagger

SOME_REJECTED = 3  # The exit status of a run that finished without some of its records.

commands = typer.Typer()


def _option(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


@commands.command()
def tag(
    texts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]...", help="Without TEXT or -i, standard input is read."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        _option(
            "--input",
            "-i",
            metavar="FILE",
            help="Text, JSON Lines, CSV, Parquet or a folder. Can be repeated.",
        ),
    ] = None,
    model: ModelPath = None,
    output: Annotated[
        Path | None,
        _option("--output", "-o", metavar="FILE", help="Such as out.jsonl.gz, out.csv or out.parquet."),
    ] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Give each entity's probability.")] = False,
    min_score: MinScore = 0,
    rules: Rules = None,
    threads: Threads = None,
    text_field: Annotated[
        str | None, _option(metavar="NAME", help='The field that holds the text. By default, "text".')
    ] = None,
    id_field: Annotated[
        str | None,
        _option(metavar="NAME", help='The field that holds the id. By default, "id" if there is one.'),
    ] = None,
    format: Annotated[
        str | None,
        _option(
            metavar="NAME", help="The input's format, if its name misleads: text, jsonl, csv or parquet."
        ),
    ] = None,
    encoding: Encoding = None,
    to: Annotated[
        str | None,
        _option(
            metavar="NAME", help="The output's format, if its name does not say: jsonl, csv, tsv or parquet."
        ),
    ] = None,
    rows: Annotated[
        str | None,
        _option(metavar="KIND", help="What the output's rows are: documents (the default) or entities."),
    ] = None,
    rejects: Annotated[
        Path | None, _option(metavar="FILE", help="Where bad records go. By default, OUTPUT.rejects.jsonl.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an unfinished output.")] = False,
    engine: Annotated[str | None, _option(metavar="NAME", help="threads (the default) or ray.")] = None,
    ray_address: Annotated[
        str | None,
        _option(metavar="ADDRESS", help='A Ray cluster\'s HOST:PORT, or "auto". By default, Ray runs here.'),
    ] = None,
) -> None:
    """Find the entities in text.

    A terminal shows them highlighted; anything else gets JSON Lines. The exit status is 3 if the run finished
    but some records were rejected.
    """
    from mingshi.tagging import load

    if not (texts or inputs or sys.stdin):
        raise SettingError("there is nothing to tag. Give TEXT, or a file with -i.")
    if texts and inputs:
        raise SettingError("TEXT and -i are two kinds of input. Give one, and repeat -i before each file.")
    if name := next(filter(_names_a_file, texts or ()), None):
        warn(f"{quote(name)} is tagged as text. To tag what is in that file, put -i before its name.")
    output = None if output in (Path("-"), Path("/dev/stdout")) else output
    for written in filter(None, (output, rejects)):
        refuse_overwrite(written, model, *(rules or ()))
    if not output:
        refuse_overwrite("/dev/stdout", *(inputs or ()))  # As `>> input` would.
    given = {
        **{"text_field": text_field, "id_field": id_field, "format": format, "encoding": encoding, "to": to},
        **{"rows": rows, "rejects": rejects, "resume": resume, "engine": engine, "ray_address": ray_address},
    }
    settings = {name: value for name, value in given.items() if value}
    tagger = load(model, threads=threads, rules=rules or (), min_score=min_score)
    if texts and not output and not settings:
        _tag_arguments(texts, tagger, scores)
    else:
        _tag_in_bulk(texts, inputs or ["-"], output, tagger, settings | {"scores": scores})


def _names_a_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 - a Path would raise on a text too long to be a name


def _tag_arguments(texts: Sequence[str], tagger: "Tagger", scores: bool) -> None:
    """The short road, which loads none of the readers and writers."""
    for number, document in enumerate(tagger.pipe(texts, scores=scores), 1):
        try:
            line = msgspec.json.encode(document.to_dict())
        except UnicodeError as error:
            raise DataError(
                f"argument {number} is not UTF-8. Put it in a file, and name that with -i."
            ) from error
        if sys.stdout.isatty():
            line = highlighted(document, tagger.labels).encode()
        sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _tag_in_bulk(
    texts: Sequence[str] | None,
    inputs: list[str],
    output: Path | None,
    tagger: "Tagger",
    options: dict[str, Any],
) -> None:
    from mingshi.bulk.run import Settings, run
    from mingshi.bulk.sources import Arguments, find_sources

    settings, started = Settings(**options), time.perf_counter()
    sources = (
        [Arguments("", "the arguments", texts=texts)]
        if texts
        else find_sources(inputs, settings.format, settings.encoding)
    )
    typed = not texts and "-" in inputs and sys.stdin.isatty()
    shown = output is None and sys.stdout.isatty()
    if typed:
        note("Type or paste text, a line at a time. Ctrl-D ends it.")
    if shown and settings.to == "parquet":
        raise SettingError("Parquet cannot be shown on a terminal. Name a file with -o.")
    highlight = shown and not settings.to and settings.rows == "documents"
    destination: Any = output or (Highlighter(tagger.labels) if highlight else sys.stdout.buffer)
    with nullcontext(lambda done, total: None) if typed or shown else progress_bar("Tagging, kB") as draw:

        def report(done: int, total: int | None) -> None:
            draw(done // 1000, total and total // 1000)

        tally = run(sources, destination, tagger, settings, report)
    if output or tally.rejected:
        note(
            f"Tagged in {time.perf_counter() - started:.1f} s. Documents: {tally.documents:,}; "
            f"characters: {tally.characters:,}; entities: {tally.entities:,}; rejected: {tally.rejected:,}."
        )
    if tally.rejected:
        if rejects := settings.rejects_file(destination):
            note(f"The rejected records are in {rejects}. The first is at {tally.first_reject}")
        raise typer.Exit(SOME_REJECTED)
