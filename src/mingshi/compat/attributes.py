"""python-crfsuite's feature dicts and lists, as numbered attributes with values."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, compress, count, cycle, repeat
from operator import getitem
from typing import Any

import numpy as np

from mingshi.compute.jit import Longs
from mingshi.errors import DataError, quote
from mingshi.linear.rows import Features
from mingshi.text.packed import offsets_of

_POSITIONS_AT_ONCE = 512  # Few enough that their objects stay in the cache between passes.

Position = Mapping[str, Any] | Collection[str]
# key -> value -> a number for the pair. A name in a list has the key None.
Tables = dict[Any, dict[Any, int]]


class BadInput(DataError, ValueError):
    """Also a ValueError, which is what scikit-learn's users catch."""


def index_names(names: Iterable[str]) -> Tables:
    """Number attributes, and file each under every key that could spell it, to find it without joining."""
    index: Tables = {None: {name: number for number, name in enumerate(names)}}
    for name, number in index[None].items():
        index.setdefault(name, {})[1] = number
        for colon in re.finditer(":", name):
            index.setdefault(name[: colon.start()], {})[name[colon.end() :]] = number
    return index


def encode(sentences: Iterable[Iterable[Position]], index: Tables, *, learn: bool) -> tuple[Longs, Features]:
    """The sentences' offsets and features. New attributes join index[None], or else get its length."""
    listed = [sentence if isinstance(sentence, Sequence) else list(sentence) for sentence in sentences]
    positions, offsets = list(chain.from_iterable(listed)), offsets_of(list(map(len, listed)))
    if not learn and (features := _look_up(positions, index)):
        return offsets, features
    tables, numbers, sizes = _numbered(positions)
    distinct, ids = sum(map(len, tables.values())), index[None]
    own, values = np.empty(distinct, np.uint32), np.ones(distinct, np.float32)
    for key, table in tables.items():
        places = list(table.values())
        names, values[places] = zip(*(_attribute(key, value) for value in table), strict=True)
        own[places] = [ids.setdefault(name, len(ids)) if learn else ids.get(name, len(ids)) for name in names]
    return offsets, Features(
        offsets_of(sizes), own[numbers], None if (values == 1).all() else values[numbers]
    )


def _look_up(positions: list[Any], index: Tables) -> Features | None:
    """The usual case, flat dicts of strings and flags, at one look-up for each feature."""
    if set(map(type, positions)) != {dict}:
        return None
    parts, unknown = [], len(index[None])
    for first in range(0, len(positions), _POSITIONS_AT_ONCE):
        block = positions[first : first + _POSITIONS_AT_ONCE]
        keys, values = list(chain.from_iterable(block)), list(chain.from_iterable(map(dict.values, block)))
        # Where every position has the same keys, each key need be looked up only once.
        same = keys == list(block[0]) * len(block)
        tables: Iterable[Any] = cycle(map(index.get, block[0] if same else keys, repeat({})))
        try:
            parts.append(np.fromiter(map(dict.get, tables, values, repeat(unknown)), np.uint32, len(values)))
        except TypeError:  # A value is a nested dict or list.
            return None
        missed = compress(values, (parts[-1] == unknown).tobytes())
        if not {value for value in missed if type(value) is not str} <= {0, 1}:
            return None
    return Features(offsets_of(np.fromiter(map(len, positions), np.int64)), np.concatenate(parts))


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
