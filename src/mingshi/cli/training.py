"""What the commands that train a model share."""

import tomllib
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from mingshi.cli.options import read_corpus
from mingshi.document import Document
from mingshi.errors import SettingError, quote
from mingshi.files import refuse_overwrite, refuse_unwritable

if TYPE_CHECKING:
    from mingshi.tagging import Tagger

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="MODEL", help="By default, model.mingshi or the next free name."),
]
Vectors = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="word2vec or GloVe vectors, for a neural recipe.")
]
WordList = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A word list whose matches become features.")
]


def plan(
    output: Path | None,
    recipe: str,
    assignments: list[str] | None,
    vectors: list[str] | None,
    *inputs: str | Path | None,
) -> tuple[Path, dict[str, Any]]:
    """The model's path and the settings, both checked before any long work."""
    from mingshi.corpus.loading import protect_input
    from mingshi.training.settings import load_settings

    output, settings = output or _unused_name(), parse_settings(assignments)
    if vectors:
        settings["vectors"] = vectors
    named = [v for v in msgspec.structs.astuple(load_settings(recipe, settings)) if isinstance(v, str)]
    refuse_overwrite(output, recipe, *named, *vectors or [])
    for source in filter(None, inputs):
        protect_input(output, source)
    refuse_unwritable(output)
    return output, settings


def read_split(
    source: str, dev: str | None, output: Path, **options: Any
) -> tuple[str, list[Document], list[Document] | None]:
    """The training set's own name, its documents, and those of the dev set that is given or goes with it."""
    from mingshi.corpus import default_dev
    from mingshi.corpus.loading import protect_input
    from mingshi.corpus.parts import parts_of

    parts = parts_of(source)
    source, dev = parts.get("train", source), dev or parts.get("dev") or default_dev(source)
    for part in parts.values():
        protect_input(output, part)
    return (
        source,
        read_corpus(source, **options),
        None if dev is None else read_corpus(dev, **options, part="dev"),
    )


def open_model(name: Path, threads: int | None = None) -> "Tagger":
    from mingshi.tagging import load

    return load(None if str(name) == "built-in" else name, threads=threads)


def checkpoint_of(output: Path) -> Path:
    return output.with_name(output.name + ".checkpoint")


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    if bad := [assignment for assignment in assignments or [] if "=" not in assignment]:
        raise SettingError(f"--set {quote(bad[0])} has no value. Write KEY=VALUE.")
    pairs = (assignment.partition("=") for assignment in assignments or [])
    return {key.strip(): _value(text) for key, _, text in pairs}


def _value(text: str) -> Any:
    """A list is written as in TOML. The recipe's settings give all else its type."""
    try:
        return tomllib.loads(f"value = {text}")["value"] if text.startswith("[") else text
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f'{quote(text)} is not a list. Write one as ["公司", "集团"].') from error


def _unused_name() -> Path:
    names = (Path("model.mingshi" if number == 1 else f"model-{number}.mingshi") for number in count(1))
    return next(name for name in names if not name.exists())
