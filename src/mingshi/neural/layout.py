"""Sentences laid side by side, for networks that take one step in all of them at once.

Each sentence has a lane in each direction. Both start at step 0, so padding only ever comes after a
sentence, where it cannot affect it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mingshi.compute.jit import Longs
from mingshi.text.packed import Packed, offsets_of, ranges

Feed = dict[str, NDArray[Any]]  # What a network reads, by name.

_MIN_LANES, _MAX_LANES, _MAX_CELLS = 12, 256, 1 << 14
_EVENNESS = 0.9


def take_sentences(batch: Packed, chosen: Longs) -> tuple[Packed, Longs]:
    """A batch of some sentences, and where its positions were."""
    starts, ends = batch.offsets[chosen], batch.offsets[chosen + 1]
    positions = ranges(starts, ends)
    return Packed(batch.codes[positions], offsets_of(ends - starts)), positions


def even_groups(batch: Packed) -> Iterator[tuple[Packed, Longs]]:
    """Sentences of nearly one length: enough to share the cost of a step, and few enough to stay in cache."""
    lengths = np.diff(batch.offsets)
    order = lengths.argsort(kind="stable")
    rising, stop = lengths[order], len(order)
    while stop:
        longest = int(rising[stop - 1])
        alike = stop - int(rising.searchsorted(int(_EVENNESS * longest)))
        count = min(max(alike, _MIN_LANES), _MAX_LANES, max(_MAX_CELLS // longest, 1), stop)
        yield take_sentences(batch, order[stop - count : stop])
        stop -= count


def lay_out(offsets: Longs, directions: int) -> Feed:
    """`grid[direction, step, sentence]` is a position. `cells[direction, position]` is its place in that
    direction's flattened grid.
    """
    lengths = np.diff(offsets)
    sentences, positions = len(lengths), np.arange(offsets[-1])
    sentence = np.arange(sentences).repeat(lengths)
    steps = np.stack([positions - offsets[sentence], offsets[sentence + 1] - 1 - positions])[:directions]
    cells = steps * sentences + sentence
    grid = np.zeros((directions, lengths.max() * sentences), np.int64)
    np.put_along_axis(grid, cells, positions, axis=1)
    return {"grid": grid.reshape(directions, -1, sentences), "cells": cells}


def find_neighbours(offsets: Longs, dilations: Sequence[int]) -> Longs:
    """[dilations, positions * (before, itself, after)]. Past a sentence's edge lies an extra position."""
    lengths, positions = np.diff(offsets), np.arange(offsets[-1])
    reach, table = np.array(dilations)[:, None], np.empty((len(dilations), len(positions), 3), np.int64)
    before, after = positions - reach, positions + reach
    table[:, :, 0] = np.where(before >= offsets[:-1].repeat(lengths), before, len(positions))
    table[:, :, 1] = positions
    table[:, :, 2] = np.where(after < offsets[1:].repeat(lengths), after, len(positions))
    return table.reshape(len(dilations), -1)


def schedule_words(layout: Feed, starts: Longs, ends: Longs) -> Feed:
    """The timetable of a lattice, for words of two characters or more.

    A word *opens* after the step that reads its first character, and waits in a pool that keeps the order of
    opening. At each later step it either *stays* or, on its last character, *closes*.

    opening: indexes into [directions * words]
    staying, closing: indexes into the pool
    opening_lanes, closing_lanes: indexes into [directions * sentences]
    bounds: [steps + 1, (opening, staying, closing)], where each step's part of those lists starts
    """
    directions, steps, sentences = layout["grid"].shape
    rims = layout["cells"][:, np.stack([starts, ends - 1])]
    first, last = rims.min(axis=1).ravel() // sentences, rims.max(axis=1).ravel() // sentences
    lanes = (rims[:, 0] % sentences + sentences * np.arange(directions)[:, None]).ravel()
    opening = _order(first, steps)
    first, last, lanes = first[opening], last[opening], lanes[opening]
    # One entry for each step that a word spends in the pool.
    when, word = ranges(first + 1, last + 1), np.arange(len(first)).repeat(last - first)
    by_step = _order(when, steps)
    when, word = when[by_step], word[by_step]
    every_step = np.arange(steps + 1)
    place = np.arange(len(when)) - when.searchsorted(every_step)[when]
    closes = when == last[word]
    bounds = [times.searchsorted(every_step) for times in (first, when[~closes], when[closes])]
    return {
        "opening": opening,
        "opening_lanes": lanes,
        "staying": place[~closes],
        "closing": place[closes],
        "closing_lanes": lanes[word[closes]],
        "bounds": np.stack(bounds, axis=1),
    }


def _order(times: Longs, steps: int) -> Longs:
    return times.astype(np.min_scalar_type(steps)).argsort(kind="stable")  # Small types get a radix sort.
