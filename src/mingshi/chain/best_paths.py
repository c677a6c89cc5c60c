"""Kernels for the best path, the runners-up, and the score of a given path."""

import numpy as np

from mingshi.chain.lanes import VERY_LOW, Lanes, read_scores, read_step, start_group, write_step
from mingshi.chain.transitions import Edges
from mingshi.compute.jit import Doubles, Floats, Ints, Longs, kernel
from mingshi.compute.simd import (
    LANES,
    TILE,
    fold_max,
    if_greater,
    load,
    load_tile,
    maximum,
    spread,
    store,
    tile,
    vector,
)


@kernel
def viterbi_lanes(
    lanes: Lanes,
    scores: Floats,
    edges: Edges,
    rims: Floats,
    extra: Floats | None,
    extra_step: Floats | None,
    best: Floats,
    back: Floats,
    path: Ints,
    prefixes: Floats | None,
) -> bool:
    """best[t, j] = scores[t, j] + max_i (best[t - 1, i] + edges[i, j]), less a constant for each t.

    Fill `path`, and `prefixes` with `best`. Return whether every sentence has a path.
    """
    tags, stride = rims.shape[1], scores.shape[1] * LANES
    for group in range(0, len(lanes.order), LANES):
        used, steps = start_group(lanes, group)
        shift = vector(0)
        for step in range(steps):
            at = step * stride
            highest = read_scores(lanes, step, scores, rims, best, at)
            if step == 0:
                shift = highest
                continue
            if extra is not None:
                read_step(lanes, step, extra, extra_step, 0)
            top = tile(VERY_LOW)
            for block in range(tags // TILE):
                tag = block * TILE
                high, source = tile(-np.inf), tile(0)
                for edge in range(edges.offsets[block], edges.offsets[block + 1]):
                    i = edges.sources[edge]
                    score = load(best, at - stride + i * LANES) + spread(edges.weights, i * tags + tag)
                    if extra is not None:
                        score = score + load_tile(extra_step, (i * tags + tag) * LANES)
                    source = if_greater(score, high, i, source)
                    high = maximum(score, high)
                high = high - shift + load_tile(best, at + tag * LANES)
                store(best, at + tag * LANES, high)
                store(back, at + tag * LANES, source)
                top = maximum(high, top)
            shift = fold_max(top)
        for lane in range(used):
            last, tag = lanes.length[lane] - 1, 0
            for other in range(1, tags):
                if best[last, other, lane] > best[last, tag, lane]:
                    tag = other
            if not best[last, tag, lane] > -np.inf:
                return False
            path[lanes.first[lane] + last] = tag
        # Step by step across the lanes, so that their look-ups overlap instead of waiting on each other.
        ended = used
        for step in range(steps - 1, 0, -1):
            while ended > 0 and lanes.length[ended - 1] > step:
                ended -= 1
            for lane in range(ended, used):
                position = np.uint64(lanes.first[lane] + step)
                path[position - np.uint64(1)] = back[step, np.uint32(path[position]), lane]
        if prefixes is not None:
            for step in range(steps - 1, -1, -1):
                write_step(lanes, step, prefixes, best, step * stride)
    return True


@kernel
def runners_up(
    prefixes: Floats, pairs: Floats, extra: Floats | None, paths: Ints, losses: Doubles, detours: Doubles
) -> int:
    """Fill paths[1:] of one sentence, given the best in paths[0], and what each loses against it.

    Every other path follows a better one back from the end, leaves it at one (position, tag), and takes
    the best way from there to the start. detours[r, t, j] is the loss of leaving path r so. Return the count.
    """
    wanted, length, tags = detours.shape
    tiled = len(pairs)
    left_at = length
    for rank in range(wanted):
        for t in range(length - 1, -1, -1):
            choice, following = 0, paths[rank, min(t + 1, length - 1)]
            for j in range(tags):
                score = np.float64(prefixes[t, j]) if t < left_at else -np.inf
                if t + 1 < length:
                    score += pairs[j, following]
                    if extra is not None:
                        score += extra[t + 1, j * tiled + following]
                detours[rank, t, j] = score
                if score > detours[rank, t, choice]:
                    choice = j
            if t < left_at and rank > 0:
                paths[rank, t] = choice
            taken = detours[rank, t, paths[rank, t]]
            for j in range(tags):
                is_detour = t < left_at and j != paths[rank, t]
                detours[rank, t, j] = (
                    losses[rank] + max(taken - detours[rank, t, j], 0.0) if is_detour else np.inf
                )
        if rank + 1 == wanted:
            break
        least, parent, tag = np.inf, 0, 0
        for r in range(rank + 1):
            for t in range(length):
                for j in range(tags):
                    if detours[r, t, j] < least:
                        least, parent, left_at, tag = detours[r, t, j], r, t, j
        if least == np.inf:
            return rank + 1
        detours[parent, left_at, tag] = np.inf
        losses[rank + 1] = least
        for t in range(length):
            paths[rank + 1, t] = tag if t == left_at else paths[parent, t]
    return int(wanted)


@kernel
def add_up_paths(
    scores: Floats,
    offsets: Longs,
    matrix: Floats,
    extra: Floats | None,
    tiled: int,
    path: Ints,
    sums: Doubles,
) -> None:
    rim = len(matrix) - 1
    for sentence in range(len(sums)):
        score, previous = 0.0, rim
        for t in range(offsets[sentence], offsets[sentence + 1]):
            tag = path[t]
            score += np.float64(scores[t, tag]) + matrix[previous, tag]
            if extra is not None and previous != rim:
                score += extra[t, previous * tiled + tag]
            previous = tag
        sums[sentence] = 0.0 if previous == rim else score + matrix[previous, rim]
