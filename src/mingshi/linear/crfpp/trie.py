"""The double-array trie (Darts) in which CRF++ keeps its features.

A unit is (base, check). The first state is unit 0's base. From state b, byte c leads to unit b + c + 1, whose
check is b and whose base is the next state. A key ends where unit b has check b, with its id as -base - 1.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mingshi.archive import require
from mingshi.compute.jit import Bools, Ints, Longs, kernel
from mingshi.text.packed import offsets_of, ranges

Bytes = NDArray[np.uint8]

_FAN = 257  # The end of a key, and each byte. CRF++ reads this far past a base without checking.
_MAX_KEY_BYTES = 8192


class Trie:
    def __init__(self, units: Ints) -> None:
        self.units = units

    @classmethod
    def build(cls, ids: Mapping[bytes, int]) -> Self:
        keys = sorted(ids)
        data, offsets = np.frombuffer(bytearray().join(keys), np.uint8), offsets_of(list(map(len, keys)))
        values = np.array([ids[key] for key in keys], np.int64)
        pending, room = np.empty((len(keys) + 1, 4), np.int64), 4 * (len(keys) + _FAN)
        while True:
            units = np.zeros((room, 2), np.int32)
            size = _build(
                data,
                offsets,
                values,
                units,
                np.zeros(room, np.bool_),
                pending,
                np.empty((2, _FAN + 1), np.int64),
            )
            if size:
                return cls(units[:size])
            room *= 3

    def find(self, data: Bytes, offsets: Longs) -> Longs:
        """The id of each key data[offsets[k] : offsets[k + 1]], or -1. It is safe on any units."""
        ids = np.empty(len(offsets) - 1, np.int64)
        _find(self.units, data, offsets, ids)
        return ids

    def items(self) -> dict[bytes, int]:
        base, check = self.units.T.astype(np.int64)
        code = np.arange(len(base)) - check
        children = np.flatnonzero((check > 0) & (code >= 0) & (code < _FAN))
        children = children[check[children].argsort(kind="stable")]
        parents, inner = check[children], np.append(base[0], base[children[code[children] > 0]])
        require(len(np.unique(inner)) == len(inner), "trie: it is not a tree")
        found, states, keys = dict[bytes, int](), base[:1], [b""]
        for _ in range(_MAX_KEY_BYTES):
            first, stop = parents.searchsorted(states), parents.searchsorted(states, side="right")
            units, owners = children[ranges(first, stop)], np.arange(len(states)).repeat(stop - first)
            ends, goes_on = (code[units] == 0) & (base[units] < 0), code[units] > 0
            found.update(
                zip(
                    map(keys.__getitem__, owners[ends].tolist()),
                    (-1 - base[units[ends]]).tolist(),
                    strict=True,
                )
            )
            steps = zip(owners[goes_on].tolist(), code[units[goes_on]].tolist(), strict=True)
            states, keys = base[units[goes_on]], [b"%s%c" % (keys[owner], byte - 1) for owner, byte in steps]
            if not keys:
                return found
        raise ValueError("bad trie: a key is too long")


@kernel
def _find(units: Ints, data: Bytes, offsets: Longs, ids: Longs) -> None:
    for key in range(len(ids)):
        state, end = np.int64(units[0, 0]), offsets[key + 1]
        ids[key] = -1
        for at in range(offsets[key], end + 1):
            unit = state + data[at] + 1 if at < end else state
            if not 0 <= unit < len(units) or units[unit, 1] != state:
                break
            state = np.int64(units[unit, 0])
            if at == end and state < 0:
                ids[key] = -1 - state


@kernel
def _build(
    data: Bytes, offsets: Longs, ids: Longs, units: Ints, is_state: Bools, pending: Longs, fan: Longs
) -> int:
    """Place each node at the first base where its children fit. Return the size, or 0 if there is no room."""
    waiting, search_from, size = 1, 1, _FAN + 1
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, 0, len(ids), 0
    while waiting and len(ids):
        waiting -= 1
        unit, first, stop, depth = (
            pending[waiting, 0],
            pending[waiting, 1],
            pending[waiting, 2],
            pending[waiting, 3],
        )
        count = 0  # fan[0] lists the children's codes, and fan[1] where each one's keys start.
        for key in range(first, stop):
            code = data[offsets[key] + depth] + 1 if offsets[key] + depth < offsets[key + 1] else 0
            if count == 0 or code != fan[0, count - 1]:
                fan[0, count], fan[1, count] = code, key
                count += 1
        fan[1, count] = stop
        while units[search_from, 1]:
            search_from += 1
        base = max(search_from - fan[0, 0], 1)
        while True:
            if base + 2 * _FAN >= len(units):
                return 0
            fitted = 0
            while fitted < count and not units[base + fan[0, fitted], 1]:
                fitted += 1
            if fitted == count and not is_state[base]:
                break
            base += 1
        search_from = max(
            search_from, base - 2 * _FAN
        )  # Give up on old holes, or each search would revisit them.
        is_state[base], units[unit, 0], size = True, base, max(size, base + _FAN + 1)
        for child in range(count):
            unit = base + fan[0, child]
            units[unit, 1] = base
            if fan[0, child] == 0:
                units[unit, 0] = -1 - ids[fan[1, child]]
            else:
                pending[waiting, 0], pending[waiting, 1] = unit, fan[1, child]
                pending[waiting, 2], pending[waiting, 3] = fan[1, child + 1], depth + 1
                waiting += 1
    return size
