"""`mingshi tag`."""

import sys
from typing import Annotated

import typer

from mingshi.cli.models import ModelPath, Threads

commands = typer.Typer()


@commands.command()
def tag(
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...")],
    model: ModelPath = None,
    scores: Annotated[bool, typer.Option("--scores", help="Give each entity's probability.")] = False,
    threads: Threads = None,
) -> None:
    """Find the entities in text."""
    from mingshi.corpus import encode_record
    from mingshi.tagging import load

    for document in load(model, threads=threads).pipe(texts, scores=scores):
        sys.stdout.buffer.write(encode_record(document) + b"\n")
