"""Sequences of integers as 64-bit keys, and an open-addressed table from keys to ids."""

import numpy as np

from mingshi.compute.jit import Ids, Keys, kernel, subroutine

SEED = np.uint64(0x243F6A8885A308D3)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_SLOTS_PER_KEY = 3  # So sparse that the first slot nearly always settles a look-up.


@subroutine
def extend(key: np.uint64, value: int | np.integer) -> np.uint64:
    """The key of a sequence, from the key of all but its last value."""
    key = (key ^ np.uint64(value)) * _ODD
    return key ^ (key >> np.uint64(32))


@subroutine
def _home(table: Keys, key: np.uint64) -> np.uint64:
    return (key >> np.uint64(32)) * np.uint64(len(table)) >> np.uint64(32)


@subroutine
def slot_of(table: Keys, key: np.uint64) -> np.uint64:
    """The row of `table` that holds (key, value), or else the empty row, (0, 0), where it belongs."""
    size, slot = np.uint64(len(table)), _home(table, key)
    # One test for "found" and "absent", since which of the two it is cannot be predicted.
    while min(table[slot, 0] ^ key, table[slot, 0]) != 0:
        slot = slot + np.uint64(1) if slot + np.uint64(1) < size else np.uint64(0)
    return slot


@subroutine
def look_up(table: Keys, keys: Keys, values: Ids, unsettled: Ids) -> None:
    """Each key's value. The first pass has no branch, so its cache misses overlap."""
    count = np.uint64(0)
    for index in range(len(keys)):
        slot = _home(table, keys[index])
        values[index], unsettled[count] = table[slot, 1], index
        count += np.uint64(min(table[slot, 0] ^ keys[index], table[slot, 0]) != 0)
    for turn in range(count):
        values[unsettled[turn]] = table[slot_of(table, keys[unsettled[turn]]), 1]


def make_table(keys: Keys, values: Ids, room: int = 0) -> Keys:
    """An absent key has the value 0. The values of a repeated key are joined by bitwise or."""
    table = np.zeros((_SLOTS_PER_KEY * max(len(keys), room) + 2, 2), np.uint64)
    _fill(table, keys, values)
    return table


def number(keys: Keys) -> tuple[Ids, Ids]:
    """Number keys in order of appearance. Return each key's number, and each number's first place."""
    numbers, firsts = np.empty(len(keys), np.uint32), np.empty(len(keys), np.uint32)
    done = count = 0
    room = 2048
    while done < len(keys):  # The table grows with the distinct keys, which are usually far fewer.
        room = min(2 * room, len(keys))
        table = make_table(keys[firsts[:count]], np.arange(count, dtype=np.uint32), room // 2)
        done, count = _number(table, keys, numbers, firsts[:room], done, count)
        del table  # Before the next one is made.
    return numbers, firsts[:count].copy()


@kernel
def _fill(table: Keys, keys: Keys, values: Ids) -> None:
    for index in range(len(keys)):
        slot = slot_of(table, keys[index])
        table[slot, 0] = keys[index]
        table[slot, 1] |= values[index]


@kernel
def _number(table: Keys, keys: Keys, numbers: Ids, firsts: Ids, done: int, count: int) -> tuple[int, int]:
    for index in range(done, len(keys)):
        slot = slot_of(table, keys[index])
        if table[slot, 0] == 0:
            if count == len(firsts):
                return index, count
            table[slot, 0], table[slot, 1], firsts[count] = keys[index], count, index
            count += 1
        numbers[index] = table[slot, 1]
    return len(keys), count
