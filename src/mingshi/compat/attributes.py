"""python-crfsuite's feature dicts and lists, as numbered attributes with values."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from mingshi.compute.jit import Longs
from mingshi.errors import DataError, quote
from mingshi.linear.rows import Features
from mingshi.text.packed import offsets_of

Position = Mapping[str, Any] | Iterable[str]


class BadInput(DataError, ValueError):
    """Also a ValueError, which is what scikit-learn's users catch."""


class _Items(dict[Any, int]):
    """Numbers each name or (key, value) pair, so that only its first sight runs Python code."""

    def __missing__(self, item: Any) -> int:
        self[item] = number = len(self)
        return number


def encode(
    sentences: Iterable[Iterable[Position]], ids: dict[str, int], *, learn: bool
) -> tuple[Longs, Features]:
    """The sentences' offsets and features. New attributes join `ids` or, unless `learn`, get its length."""
    listed = [sentence if isinstance(sentence, Sequence) else list(sentence) for sentence in sentences]
    positions = list(chain.from_iterable(listed))
    if not all(issubclass(kind, Collection) and kind is not str for kind in set(map(type, positions))):
        raise BadInput("X must hold sentences, each with a dict or a list of features for every position.")
    items = _Items()
    try:
        numbers, sizes = _number(positions, items)
    except TypeError:  # A value is a nested dict or list.
        positions, items = (
            [list(_flatten(p, "")) if isinstance(p, Mapping) else list(p) for p in positions],
            _Items(),
        )
        numbers, sizes = _number(positions, items)
    attributes = [_attribute(item) for item in items]
    if learn:
        own = [ids.setdefault(name, len(ids)) for name, _ in attributes]
    else:
        own = [ids.get(name, len(ids)) for name, _ in attributes]
    values = np.array([value for _, value in attributes], np.float64)
    if not (abs(values) < 1e30).all():
        raise BadInput(
            f"the feature {quote(attributes[np.argmin(abs(values) < 1e30)][0])} is not a finite number."
        )
    scaled = None if (values == 1).all() else values.astype(np.float32)[numbers]
    return offsets_of(list(map(len, listed))), Features(
        offsets_of(sizes), np.array(own, np.uint32)[numbers], scaled
    )


def _number(positions: list[Any], items: _Items) -> tuple[Longs, list[int]]:
    rows = (position.items() if isinstance(position, dict) else position for position in positions)
    sizes = list(map(len, positions))
    return np.fromiter(map(items.__getitem__, chain.from_iterable(rows)), np.int64, sum(sizes)), sizes


def _flatten(features: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in features.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{_text(key)}:")
        elif isinstance(value, list | set):
            yield from (
                (prefix + _text(key), name) for name in (sorted(value) if isinstance(value, set) else value)
            )
        else:
            yield prefix + _text(key), value


def _attribute(item: Any) -> tuple[str, float]:
    if not isinstance(item, tuple):
        return _text(item), 1.0
    key, value = item
    if isinstance(value, str | bytes):
        return f"{_text(key)}:{_text(value)}", 1.0
    try:
        return _text(key), float(value)
    except (TypeError, ValueError) as error:
        raise BadInput(
            f"the feature {quote(str(key))} has the value {quote(repr(value))}. Give a string, number, "
            "list or dict."
        ) from error


def _text(name: Any) -> str:
    if isinstance(name, str):
        return name
    if isinstance(name, bytes):
        return name.decode("utf-8", "surrogateescape")
    raise BadInput(f"{quote(repr(name))} cannot name a feature. Give a string.")
