"""`mingshi tag`."""

import sys
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from mingshi.cli.highlight import highlighted
from mingshi.cli.models import MinScore, ModelPath, Rules, Threads
from mingshi.files import refuse_overwrite, replacing

commands = typer.Typer()


@commands.command()
def tag(
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...")] = None,
    inputs: Annotated[list[str] | None, typer.Option("--input", "-i", metavar="FILE")] = None,
    model: ModelPath = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE")] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Give each entity's probability.")] = False,
    min_score: MinScore = 0,
    rules: Rules = None,
    threads: Threads = None,
) -> None:
    """Find the entities in text."""
    from mingshi.corpus import encode_record, stream
    from mingshi.tagging import load

    tagger = load(model, threads=threads, rules=rules or (), min_score=min_score)
    sources = inputs or ([] if texts else ["-"])
    with ExitStack() as stack:
        file = sys.stdout.buffer
        if output:
            refuse_overwrite(output, model, *sources)
            file = stack.enter_context(stack.enter_context(replacing(output)).open("wb"))
        for document in tagger.pipe(chain(texts or (), *map(stream, sources)), scores=scores):
            if file.isatty():
                print(highlighted(document, tagger.labels))
            else:
                file.write(encode_record(document))
