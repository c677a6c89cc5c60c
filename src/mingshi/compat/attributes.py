"""python-crfsuite's feature dicts and lists, as numbered attributes with values."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count, repeat
from operator import getitem
from typing import Any

import numpy as np

from mingshi.compute.jit import Longs
from mingshi.errors import DataError, quote
from mingshi.linear.rows import Features
from mingshi.text.packed import offsets_of

Position = Mapping[str, Any] | Collection[str]
Tables = dict[
    Any, dict[Any, int]
]  # key -> value -> a number for the pair. A name in a list has the key None.


class BadInput(DataError, ValueError):
    """Also a ValueError, which is what scikit-learn's users catch."""


def index_names(names: Iterable[str]) -> Tables:
    """Number attributes, and file each under every key that could spell it, to find it without joining."""
    index: Tables = {None: {name: number for number, name in enumerate(names)}}
    for name, number in index[None].items():
        for colon in re.finditer(":", name):
            index.setdefault(name[: colon.start()], {})[name[colon.end() :]] = number
    return index


def encode(sentences: Iterable[Iterable[Position]], index: Tables, *, learn: bool) -> tuple[Longs, Features]:
    """The sentences' offsets and features. New attributes join index[None], or else get its length."""
    listed = [sentence if isinstance(sentence, Sequence) else list(sentence) for sentence in sentences]
    tables, numbers, sizes = _numbered(list(chain.from_iterable(listed)))
    distinct, ids = sum(map(len, tables.values())), index[None]
    own, values = np.empty(distinct, np.uint32), np.ones(distinct, np.float32)
    for key, table in tables.items():
        places = np.fromiter(table.values(), np.int64, len(table))
        if not learn and not isinstance(key, bytes) and set(map(type, table)) == {str}:
            own[places] = np.fromiter(map(index.get(key, {}).get, table, repeat(len(ids))), np.uint32)
            continue
        names, values[places] = zip(*(_attribute(key, value) for value in table), strict=True)
        own[places] = [ids.setdefault(name, len(ids)) if learn else ids.get(name, len(ids)) for name in names]
    features = Features(offsets_of(sizes), own[numbers], None if (values == 1).all() else values[numbers])
    return offsets_of(list(map(len, listed))), features


def _numbered(positions: list[Any]) -> tuple[Tables, Longs, list[int]]:
    """Each feature's number, and how many each position has. Flat dicts and lists run no Python code each."""
    kinds = set(map(type, positions))
    if not all(issubclass(kind, Collection) and kind is not str for kind in kinds):
        raise BadInput("X must hold sentences, each with a dict or a list of features for every position.")
    with suppress(TypeError):  # A value is a nested dict or list.
        if kinds <= {dict}:
            values = chain.from_iterable(map(dict.values, positions))
            return *_number(chain.from_iterable(positions), values), list(map(len, positions))
        if kinds <= {list, tuple}:
            return *_number(repeat(None), chain.from_iterable(positions)), list(map(len, positions))
    rows = [
        list(_flatten(p, "")) if isinstance(p, Mapping) else [(None, _text(n)) for n in p] for p in positions
    ]
    keys, others = ([pair[side] for row in rows for pair in row] for side in (0, 1))
    return *_number(keys, others), list(map(len, rows))


def _number(keys: Iterable[Any], values: Iterable[Any]) -> tuple[Tables, Longs]:
    counter = count().__next__
    tables: Tables = defaultdict(lambda: defaultdict(counter))
    return tables, np.fromiter(map(getitem, map(tables.__getitem__, keys), values), np.int64)


def _flatten(features: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in features.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{_text(key)}:")
        elif isinstance(value, list | set):
            names = sorted(value) if isinstance(value, set) else value
            yield from ((prefix + _text(key), _text(name)) for name in names)
        else:
            yield prefix + _text(key), value


def _attribute(key: Any, value: Any) -> tuple[str, float]:
    if key is None:
        return _text(value), 1.0
    if isinstance(value, str | bytes):
        return f"{_text(key)}:{_text(value)}", 1.0
    with suppress(TypeError, ValueError):
        if abs(float(value)) < 1e30:
            return _text(key), float(value)
    raise BadInput(
        f"the feature {quote(str(key))} has the value {quote(repr(value))}. "
        "Give a string, a finite number, a list or a dict."
    )


def _text(name: Any) -> str:
    if isinstance(name, str):
        return name
    if isinstance(name, bytes):
        return name.decode("utf-8", "surrogateescape")
    raise BadInput(f"{quote(repr(name))} cannot name a feature. Give a string.")
