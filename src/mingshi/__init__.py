"""Fast named-entity recognition for Chinese text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mingshi.document import Document, Entity
from mingshi.errors import MingshiError, MingshiWarning
from mingshi.scores import Scores, evaluate

if TYPE_CHECKING:
    from mingshi.corpus import read, write
    from mingshi.tagging import Tagger, load
    from mingshi.training import distill, train

__all__ = [
    "Document",
    "Entity",
    "MingshiError",
    "MingshiWarning",
    "Scores",
    "Tagger",
    "distill",
    "evaluate",
    "load",
    "read",
    "train",
    "write",
]

# Loaded on first use, so that `mingshi --help` does not wait for Numba.
_HOMES = {
    **dict.fromkeys(("read", "write"), "corpus"),
    **dict.fromkeys(("Tagger", "load"), "tagging"),
    **dict.fromkeys(("train", "distill"), "training"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
