"""The options of every command that uses a model."""

from pathlib import Path
from typing import Annotated

import typer

ModelPath = Annotated[
    Path | None,
    typer.Option("--model", "-m", metavar="MODEL", help="A model file. By default, the built-in model."),
]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="By default, every core.")]
Rules = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help='A TOML file of rules, a word list, or "numbers". Can be repeated.'),
]
MinScore = Annotated[
    float, typer.Option(min=0, max=1, metavar="P", help="Leave out entities less probable than this.")
]
Recipe = Annotated[
    str, typer.Option(metavar="NAME|FILE.toml", help="How to train. `mingshi info --recipes` lists them.")
]
SettingList = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Replace one of the recipe's settings.")
]
