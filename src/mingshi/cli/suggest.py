"""`mingshi suggest`."""

from contextlib import nullcontext
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from mingshi.cli.console import note
from mingshi.cli.models import ModelPath, Rules, Threads
from mingshi.cli.options import RAW_HELP, Encoding, RawFormat, read_corpus
from mingshi.errors import DataError, warn
from mingshi.files import refuse_overwrite, replacing

commands = typer.Typer()


class Tool(StrEnum):
    DOCCANO = "doccano"
    LABEL_STUDIO = "label-studio"
    JSONL = "jsonl"


@commands.command()
def suggest(
    sources: Annotated[list[str], typer.Argument(metavar="RAW...", help=RAW_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write, or -.")],
    model: ModelPath = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, metavar="N", help="How many.")] = 100,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="CORPUS", help="What is labelled already. Can be repeated.")
    ] = None,
    to: Annotated[
        Tool | None,
        typer.Option(
            case_sensitive=False, help="By default, label-studio for a .json file, or else doccano."
        ),
    ] = None,
    rules: Rules = None,
    threads: Threads = None,
    format: RawFormat = None,
    encoding: Encoding = None,
) -> None:
    """Pick the sentences most worth labelling next. They are written pre-labelled."""
    from mingshi.analysis import suggest as suggesting
    from mingshi.corpus import raw_texts, write
    from mingshi.corpus.writing import choose_format
    from mingshi.tagging import load

    refuse_overwrite(output, model, *sources, *(exclude or ()), *(rules or ()))
    tagger = load(model, threads=threads, rules=rules or ())
    tool = to or (Tool.LABEL_STUDIO if output.suffix.lower() == ".json" else Tool.DOCCANO)
    choose_format(output, tool.value, None)  # Like `replacing`, it refuses a bad name before the work starts.
    with nullcontext("-") if str(output) == "-" else replacing(output) as scratch:
        labelled = chain.from_iterable(read_corpus(source, part="all") for source in exclude or ())
        raw = chain.from_iterable(raw_texts(source, format=format, encoding=encoding) for source in sources)
        chosen = suggesting.suggest(tagger, raw, count, exclude=labelled)
        if not chosen:
            raise DataError(f"{', '.join(sources)}: is empty, or all of it is labelled already.")
        write(chosen, scratch, format=tool.value)
    if len(chosen) < count:
        warn(f"the input has fewer than {count:,} distinct, unlabelled sentences, so all of them were taken.")
    characters = sum(len(sentence.text) for sentence in chosen)
    note(f"Wrote {output}: {tool}; sentences: {len(chosen):,}; characters: {characters:,}")
