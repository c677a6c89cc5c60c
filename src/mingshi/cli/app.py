"""The `mingshi` command, and the one place where an error becomes a message."""

import atexit
import gc
import io
import sys
import warnings
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

import typer

from mingshi import cli
from mingshi.cli.console import note
from mingshi.errors import MingshiError, MingshiWarning

app = typer.Typer(
    help="Find named entities in Chinese text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mingshi {version('mingshi')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True)] = False,
) -> None:
    pass


# A module of this package adds commands by defining its own `commands = typer.Typer()`.
for module in iter_modules(cli.__path__):
    if module.name != "app" and (
        group := getattr(import_module(f"{cli.__name__}.{module.name}"), "commands", None)
    ):
        app.add_typer(group)


def main() -> None:
    # Start-up makes many objects and little garbage, and at exit there is no point in looking for any.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    warnings.simplefilter("always", MingshiWarning)
    warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
    try:
        app(prog_name="mingshi")
    except (MingshiError, OSError) as error:
        note(f"error: {error}")
        sys.exit(1)
