"""Tagging at scale: files of any size, Arrow batches and Ray."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mingshi.bulk.arrow import tag_batch
    from mingshi.bulk.run import tag_files

__all__ = ["tag_batch", "tag_files"]

# Loaded on first use, so that text and JSON Lines need no PyArrow.
_HOMES = {"tag_batch": "arrow", "tag_files": "run"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
