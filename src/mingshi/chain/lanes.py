"""Sentences side by side: each lane of a vector follows a sentence of its own.

The recurrences then need no work across lanes, waste nothing on any number of tags, and can skip illegal
transitions. Lanes never mix, so a sentence's result does not depend on its neighbours. Sentences are
grouped by length; a lane whose sentence has ended repeats its last position, and is ignored.
"""

from typing import NamedTuple

import numpy as np

from mingshi.compute.jit import Floats, Longs, subroutine
from mingshi.compute.simd import (
    LANES,
    TILE,
    aligned,
    fold_max,
    if_greater,
    lanes_to_rows,
    load,
    load_tile,
    maximum,
    rows_to_lanes,
    spread,
    store,
    tile,
)

VERY_LOW = -1e30  # Stands in for minus infinity wherever that would be subtracted from itself.


class Lanes(NamedTuple):
    offsets: Longs  # Sentence s covers the positions offsets[s] : offsets[s + 1].
    order: Longs  # The sentences to work on, shortest first, none of them empty.
    first: Longs  # For the current group, each lane's first position,
    length: Longs  # its length,
    last: Floats  # and its last step. Spare lanes repeat the last sentence.
    rows: Longs


def make_lanes(offsets: Longs, order: Longs) -> Lanes:
    first, length, rows = np.empty((3, LANES), np.int64)
    return Lanes(offsets, order, first, length, np.empty(LANES, np.float32), rows)


def step_buffers(lanes: Lanes, count: int, width: int) -> Floats:
    """`count` buffers, each with `width` vectors for every step of the longest sentence."""
    longest = lanes.order[-1]
    return aligned(count, int(lanes.offsets[longest + 1] - lanes.offsets[longest]), width, LANES)


@subroutine
def start_group(lanes: Lanes, group: int) -> tuple[int, int]:
    """Put the sentences from order[group] on in the lanes. Return how many they are, and the longest."""
    used = min(LANES, len(lanes.order) - group)
    for lane in range(LANES):
        sentence = lanes.order[group + min(lane, used - 1)]
        lanes.first[lane] = lanes.offsets[sentence]
        lanes.length[lane] = lanes.offsets[sentence + 1] - lanes.offsets[sentence]
        lanes.last[lane] = lanes.length[lane] - 1
    return used, lanes.length[LANES - 1]


@subroutine
def _aim(lanes: Lanes, step: int, width: int) -> None:
    for lane in range(LANES):
        lanes.rows[lane] = (lanes.first[lane] + min(step, lanes.length[lane] - 1)) * width


@subroutine
def read_step(lanes: Lanes, step: int, matrix: Floats, buffer: Floats | None, at: int) -> None:
    """Copy each lane's row of `matrix` to the vectors from buffer.flat[at] on."""
    _aim(lanes, step, matrix.shape[1])
    for column in range(0, matrix.shape[1], LANES):
        rows_to_lanes(matrix, lanes.rows, column, buffer, at + column * LANES)


@subroutine
def write_step(lanes: Lanes, step: int, matrix: Floats, buffer: Floats | None, at: int) -> None:
    """The reverse of `read_step`. Write the steps last to first, so that true last rows overwrite repeats."""
    _aim(lanes, step, matrix.shape[1])
    for column in range(0, matrix.shape[1], LANES):
        lanes_to_rows(matrix, lanes.rows, column, buffer, at + column * LANES)


@subroutine
def read_scores(lanes: Lanes, step: int, scores: Floats, rims: Floats, buffer: Floats, at: int) -> Floats:
    """`read_step` for tag scores, with the start and end scores folded in. Return each lane's highest."""
    read_step(lanes, step, scores, buffer, at)
    tags = rims.shape[1]
    last = load(lanes.last, 0)
    top = tile(VERY_LOW)
    for tag in range(0, tags, TILE):
        score = load_tile(buffer, at + tag * LANES) + spread(rims, tag if step == 0 else 2 * tags + tag)
        score = if_greater(last, step, score, score + spread(rims, tags + tag))
        store(buffer, at + tag * LANES, score)
        top = maximum(score, top)
    return fold_max(top)  # type: ignore[no-any-return]
