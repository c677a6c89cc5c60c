"""`mingshi serve`."""

import os
from typing import Annotated

import typer

from mingshi.cli.console import note
from mingshi.cli.models import MinScore, ModelPath, Rules, Threads

KEY_VARIABLE = "MINGSHI_API_KEY"

commands = typer.Typer()


@commands.command()
def serve(
    model: ModelPath = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 opens it to the network.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    api_key: Annotated[
        str | None,
        typer.Option(
            metavar="KEY", help=f"Require this key. Other users can see options, so prefer ${KEY_VARIABLE}."
        ),
    ] = None,
    max_body: Annotated[int, typer.Option(min=1, metavar="BYTES", help="Larger requests get 413.")] = 4 << 20,
    max_waiting: Annotated[int, typer.Option(min=1, metavar="N", help="Further requests get 503.")] = 1024,
    min_score: MinScore = 0,
    rules: Rules = None,
    threads: Threads = None,
) -> None:
    """Tag text over HTTP, with a page to try it on."""
    from mingshi import server
    from mingshi.tagging import load

    # Typer would take an empty variable for an unset one, and so leave the server open.
    api_key = os.environ.get(KEY_VARIABLE) if api_key is None else api_key
    tagger = load(model, threads=threads, rules=rules or (), min_score=min_score)
    app = server.create_app(tagger, api_key=api_key, max_body=max_body, max_waiting=max_waiting)
    server.serve(app, host, port, lambda url: note(f"Ready at {url} (Ctrl-C stops it)"))
