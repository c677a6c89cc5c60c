"""Recipes: small TOML files of settings, checked against the settings of the model that they name."""

import os
import tomllib
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec

from mingshi.corpus.source import read_text
from mingshi.errors import SettingError, quote, suggest
from mingshi.training.job import Settings

DEFAULT_RECIPE = "crf"

_BUNDLED = Path(__file__).parent / "recipes"
_FILE_SETTINGS = {"template", "ending_words", "stop_words", "block"}
# A recipe's `model` -> (module, class) of its settings. Each is imported only when a recipe needs it.
_MODELS = {
    "hmm": ("mingshi.training.linear.hmm", "HmmSettings"),
    "crf": ("mingshi.training.linear.crf", "CrfSettings"),
    "word-crf": ("mingshi.training.linear.word_crf", "WordCrfSettings"),
    "neural": ("mingshi.training.networks.settings", "NeuralSettings"),
    "era": ("mingshi.training.networks.era", "EraSettings"),
    "transformer": ("mingshi.training.networks.transformer", "TransformerSettings"),
}


def bundled_recipes() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.toml"))


def recipe_summaries() -> dict[str, str]:
    """Each bundled recipe's opening comment."""
    texts = {name: (_BUNDLED / f"{name}.toml").read_text("utf-8") for name in bundled_recipes()}
    return {name: text.partition("\n")[0].removeprefix("# ") for name, text in texts.items()}


def load_settings(recipe: str | os.PathLike[str], overrides: Mapping[str, Any]) -> Settings:
    """The settings of a bundled recipe or a TOML file, with some replaced. Numbers may come as strings."""
    values = _read_recipe(os.fspath(recipe))
    model = str(values.pop("model", ""))
    if model not in _MODELS:
        raise SettingError(
            f'{recipe}: needs a line such as recipe = "crf" to start from, or a model. '
            + suggest(model, _MODELS)
        )
    module, name = _MODELS[model]
    kind: type[Settings] = getattr(import_module(module), name)
    values |= {key.replace("-", "_"): _plain(value) for key, value in overrides.items()}
    for key in values:
        if key not in kind.__struct_fields__:
            raise SettingError(
                f"the recipe {recipe} has no setting {quote(key)}. {suggest(key, kind.__struct_fields__)}"
            )
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        key = place.rstrip("`")
        annotation = next((field.type for field in msgspec.structs.fields(kind) if field.name == key), None)
        remedy = (
            f" {suggest(str(values[key]), get_args(annotation))}" if get_origin(annotation) is Literal else ""
        )
        raise SettingError(
            f"the setting {key} of the recipe {recipe} is wrong: {problem}.{remedy}"
        ) from error


def _plain(value: Any) -> Any:
    """Paths and NumPy scalars, as the plain values that they stand for."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | set):
        return [_plain(part) for part in (sorted(value) if isinstance(value, set) else value)]
    return value.tolist() if hasattr(value, "tolist") else value


def _read_recipe(recipe: str) -> dict[str, Any]:
    if recipe.lower() in bundled_recipes():
        text = (_BUNDLED / f"{recipe.lower()}.toml").read_text("utf-8")
    elif recipe.lower().endswith(".toml"):
        text = read_text(recipe)
    else:
        raise SettingError(f"there is no recipe {quote(recipe)}. {suggest(recipe, bundled_recipes())}")
    try:
        values = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingError(f"{recipe}: is not valid TOML: {error}.") from error
    for key in _FILE_SETTINGS & values.keys():  # A file is looked for beside the recipe first.
        if isinstance(values[key], str) and os.path.isfile(beside := Path(recipe).parent / values[key]):  # noqa: PTH113
            values[key] = str(beside)
    if "recipe" not in values:
        return values
    parent = str(values.pop("recipe"))
    if parent not in bundled_recipes():
        raise SettingError(
            f"{recipe}: starts from the unknown recipe {quote(parent)}. {suggest(parent, bundled_recipes())}"
        )
    return _read_recipe(parent) | values
