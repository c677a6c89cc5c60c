"""Forward-backward kernels: a fast one on rescaled probabilities, and a safe one on logarithms.

The fast one knows when it is in doubt and hands that sentence over. Transitions that vary by position need
an exponential for each edge anyway, and go straight to the second.
"""

from typing import NamedTuple

import numpy as np

from mingshi.chain.lanes import VERY_LOW, Lanes, read_scores, read_step, start_group, write_step
from mingshi.chain.transitions import Edges
from mingshi.compute.jit import Doubles, Floats, Ints, kernel, subroutine
from mingshi.compute.simd import (
    EXP_FLOOR,
    LANES,
    TILE,
    exp,
    fma,
    fold_max,
    fold_sum,
    if_greater,
    load,
    load_tile,
    log,
    maximum,
    spread,
    store,
    tile,
    total,
    vector,
)

# Each rescaled probability is raised by EXP_FLOOR, so it errs upwards by about that much. An error at
# (t, j) reaches the result multiplied by beta[t, j] / scale[t], and the sum of those factors bounds it.
_MAX_SENSITIVITY = 1e-7 / EXP_FLOOR


class Sums(NamedTuple):
    """What the kernels fill in. An empty array is not wanted."""

    log_z: Doubles  # [sentences]
    marginals: Floats  # [positions, width]
    counts: Doubles  # [tags + 1, tags + 1]: how often each transition is expected
    path: Ints  # [positions], given
    links: Floats  # [positions]: the probability of path[t - 1] and path[t] together


class Work(NamedTuple):
    alpha: Floats  # [steps, width, LANES]
    emitted: Floats  # The same.
    scales: Floats  # [steps, 2, LANES]
    current: Floats  # [2, width, LANES]
    edge_sums: Floats  # [edges, TILE, LANES]


@subroutine
def _flow(edges: Edges, block: int, values: Floats, at: int) -> Floats:
    """The sum over i of values[i] * edges[i, j], for one tile of j."""
    weights, tags, tag = edges.weights, len(edges.weights), block * TILE
    first, stop = np.uint64(edges.offsets[block]), np.uint64(edges.offsets[block + 1])
    even = odd = tile(0)  # Two sums, because one would wait on its own last addition.
    for edge in range(first + np.uint64(1), stop, np.uint64(2)):
        i, j = edges.sources[edge - np.uint64(1)], edges.sources[edge]
        even = fma(load(values, at + i * LANES), spread(weights, i * tags + tag), even)
        odd = fma(load(values, at + j * LANES), spread(weights, j * tags + tag), odd)
    if (stop - first) & np.uint64(1):
        i = edges.sources[stop - np.uint64(1)]
        even = fma(load(values, at + i * LANES), spread(weights, i * tags + tag), even)
    return even + odd  # type: ignore[no-any-return]


@subroutine
def _add_up_scales(lanes: Lanes, group: int, used: int, scales: Floats, shift: float, log_z: Doubles) -> None:
    for lane in range(used):
        result = shift * (lanes.length[lane] - 1)
        for step in range(lanes.length[lane]):
            result += np.float64(scales[step, 0, lane]) + scales[step, 1, lane]
        log_z[lanes.order[group + lane]] = result


@subroutine
def _add_up_counts(lanes: Lanes, edges: Edges, edge_sums: Floats, sums: Sums) -> None:
    tags = len(sums.counts) - 1
    for block in range(len(edges.offsets) - 1):
        for edge in range(edges.offsets[block], edges.offsets[block + 1]):
            for k in range(min(TILE, tags - block * TILE)):
                sums.counts[edges.sources[edge], block * TILE + k] += total(
                    load(edge_sums, (edge * TILE + k) * LANES)
                )
    for sentence in lanes.order:
        if not np.isnan(sums.log_z[sentence]):
            for tag in range(tags):
                sums.counts[tags, tag] += sums.marginals[lanes.offsets[sentence], tag]
                sums.counts[tag, tags] += sums.marginals[lanes.offsets[sentence + 1] - 1, tag]


@kernel
def rescaled_lanes(
    lanes: Lanes,
    scores: Floats,
    ahead: Edges,
    behind: Edges,
    counted: Edges,
    shift: float,
    rims: Floats,
    work: Work,
    sums: Sums,
) -> None:
    """With e = exp(scores) and T = exp(transitions):

    alpha[t, j] = e[t, j] * sum_i alpha[t - 1, i] * T[i, j] / scale[t], which adds up to 1 over j
    beta[t, i] = sum_j T[i, j] * w[t + 1, j], where w[t] = e[t] * beta[t] / scale[t]

    A sentence whose result cannot be vouched for gets NaN as its log_z, and adds nothing to the counts.
    """
    alpha, emitted, scales, current, _ = work
    tags, stride = rims.shape[1], scores.shape[1] * LANES
    for group in range(0, len(lanes.order), LANES):
        used, steps = start_group(lanes, group)
        for step in range(steps):
            at = step * stride
            top = read_scores(lanes, step, scores, rims, emitted, at)
            scale = tile(0)
            for block in range(tags // TILE):
                here = at + block * TILE * LANES
                e = exp(load_tile(emitted, here) - top)
                store(emitted, here, e)
                mass = fma(_flow(ahead, block, alpha, at - stride), e, EXP_FLOOR) if step else e
                store(alpha, here, mass)
                scale = scale + mass
            inverse = 1 / fold_sum(scale)
            for here in range(at, at + tags * LANES, TILE * LANES):
                store(alpha, here, load_tile(alpha, here) * inverse)
            store(scales, 2 * step * LANES, top)
            store(scales, (2 * step + 1) * LANES, inverse)

        last = load(lanes.last, 0)
        sensitivity = tile(0)
        for step in range(steps - 1, -1, -1):
            at = step * stride
            inverse = load(scales, (2 * step + 1) * LANES)
            store(scales, (2 * step + 1) * LANES, 0 - log(inverse))
            inverse = if_greater(step, last, 0, inverse)
            for block in range(tags // TILE):
                here = at + block * TILE * LANES
                beta = _flow(behind, block, emitted, at + stride) if step + 1 < steps else tile(1)
                beta = if_greater(last, step, beta, 1)
                store(current, here - at, fma(load_tile(alpha, here), beta, EXP_FLOOR))
                beta = beta * inverse
                sensitivity = sensitivity + beta
                store(emitted, here, fma(load_tile(emitted, here), beta, EXP_FLOOR))  # Now it holds w.
            write_step(lanes, step, sums.marginals, current, 0)

        _add_up_scales(lanes, group, used, scales, shift, sums.log_z)
        store(current, 0, if_greater(_MAX_SENSITIVITY, fold_sum(sensitivity), 1, 0))
        for lane in range(LANES):
            if lane >= used:
                current[0, 0, lane] = 0
            elif not current[0, 0, lane]:
                sums.log_z[lanes.order[group + lane]] = np.nan
            elif len(sums.path):
                first = lanes.first[lane]
                for step in range(1, lanes.length[lane]):
                    i, j = sums.path[first + step - 1], sums.path[first + step]
                    sums.links[first + step] = (
                        alpha[step - 1, i, lane] * emitted[step, j, lane] * ahead.weights[i, j]
                    )
        if len(sums.counts):
            _count_edges(counted, work, steps)
    if len(sums.counts):
        _add_up_counts(lanes, counted, work.edge_sums, sums)


@subroutine
def _count_edges(edges: Edges, work: Work, steps: int) -> None:
    """Add the sum over t of alpha[t - 1, i] * T[i, j] * w[t, j], in the lanes that current[0, 0] marks."""
    alpha, w, _, current, edge_sums = work
    tags, stride, marked = len(edges.weights), alpha.shape[1] * LANES, load(current, 0)
    for block in range(tags // TILE):
        for edge in range(edges.offsets[block], edges.offsets[block + 1]):
            i, tag, here = edges.sources[edge], block * TILE, edge * TILE * LANES
            flow = tile(EXP_FLOOR)
            for step in range(1, steps):
                before = load(alpha, (step - 1) * stride + i * LANES)
                flow = fma(before, load_tile(w, step * stride + tag * LANES), flow)
            flow = if_greater(marked, 0, flow, 0) * spread(edges.weights, i * tags + tag)
            store(edge_sums, here, flow + load_tile(edge_sums, here))


@subroutine
def _reach(edges: Edges, i: int, tag: int, alpha: Floats, at: int, extra_step: Floats | None) -> Floats:
    """The log score of coming through tag i to one tile of tags."""
    cell = i * len(edges.weights) + tag
    score = load(alpha, at + i * LANES) + spread(edges.weights, cell)
    if extra_step is not None:
        score = score + load_tile(extra_step, cell * LANES)
    return score  # type: ignore[no-any-return]


@kernel
def logarithmic_lanes(
    lanes: Lanes,
    scores: Floats,
    edges: Edges,
    rims: Floats,
    work: Work,
    divisors: Floats,
    extra: Floats | None,
    extra_step: Floats | None,
    pair_marginals: Floats | None,
    sums: Sums,
) -> None:
    """alpha[t, j] = scores[t, j] + logsumexp_i (alpha[t - 1, i] + edges[i, j]), less its logsumexp over j.

    Going back, the marginal of j at t is shared among the i at t - 1 by their terms in that sum.
    """
    alpha, peaks, scales, current, edge_sums = work
    tags, stride = rims.shape[1], scores.shape[1] * LANES
    for group in range(0, len(lanes.order), LANES):
        used, steps = start_group(lanes, group)
        for step in range(steps):
            at = step * stride
            read_scores(lanes, step, scores, rims, alpha, at)
            if extra is not None:
                read_step(lanes, step, extra, extra_step, 0)
            top = tile(-np.inf)
            for block in range(tags // TILE):
                here = at + block * TILE * LANES
                score = load_tile(alpha, here)
                if step:
                    peak, mass = tile(-np.inf), tile(EXP_FLOOR)
                    for edge in range(edges.offsets[block], edges.offsets[block + 1]):
                        peak = maximum(
                            _reach(edges, edges.sources[edge], block * TILE, alpha, at - stride, extra_step),
                            peak,
                        )
                    score, peak = score + peak, maximum(peak, VERY_LOW)
                    for edge in range(edges.offsets[block], edges.offsets[block + 1]):
                        mass = mass + exp(
                            _reach(edges, edges.sources[edge], block * TILE, alpha, at - stride, extra_step)
                            - peak
                        )
                    score = score + log(mass)
                    store(peaks, here, peak)
                    store(divisors, here, mass)
                    store(alpha, here, score)
                top = maximum(score, top)
            highest = fold_max(top)
            store(scales, 2 * step * LANES, highest)
            highest, mass = maximum(highest, VERY_LOW), tile(0)
            for here in range(at, at + tags * LANES, TILE * LANES):
                mass = mass + exp(load_tile(alpha, here) - highest)
            log_mass = log(fold_sum(mass))
            store(scales, (2 * step + 1) * LANES, log_mass)
            for here in range(at, at + tags * LANES, TILE * LANES):
                store(alpha, here, load_tile(alpha, here) - highest - log_mass)
        _add_up_scales(lanes, group, used, scales, 0.0, sums.log_z)

        for lane in range(LANES):
            current[1, 0, lane] = lane < used
        counted, last = load(current, stride), load(lanes.last, 0)
        for step in range(steps - 1, -1, -1):
            at = step * stride
            for here in range(0, tags * LANES, TILE * LANES):
                shared = load_tile(current, stride + here)
                store(current, here, if_greater(last, step, shared, exp(load_tile(alpha, at + here))))
                store(current, stride + here, tile(0))
            write_step(lanes, step, sums.marginals, current, 0)
            if step == 0:
                break
            if extra is not None:
                read_step(lanes, step, extra, extra_step, 0)
            for lane in range(used if len(sums.path) else 0):
                if step < lanes.length[lane]:
                    t = lanes.first[lane] + step
                    i, j = sums.path[t - 1], sums.path[t]
                    term = alpha[step - 1, i, lane] + edges.weights[i, j]
                    if extra is not None:
                        term += extra[t, i * tags + j]
                    sums.links[t] = (
                        current[0, j, lane] * np.exp(term - peaks[step, j, lane]) / divisors[step, j, lane]
                    )
            weight = if_greater(step, last, vector(0), counted)
            for block in range(tags // TILE):
                here = block * TILE * LANES
                share, peak = (
                    load_tile(current, here) / load_tile(divisors, at + here),
                    load_tile(peaks, at + here),
                )
                for edge in range(edges.offsets[block], edges.offsets[block + 1]):
                    source = edges.sources[edge]
                    flow = fma(
                        exp(_reach(edges, source, block * TILE, alpha, at - stride, extra_step) - peak),
                        share,
                        EXP_FLOOR,
                    )
                    store(
                        current,
                        stride + source * LANES,
                        load(current, stride + source * LANES) + fold_sum(flow),
                    )
                    store(
                        edge_sums,
                        edge * TILE * LANES,
                        fma(flow, weight, load_tile(edge_sums, edge * TILE * LANES)),
                    )
                    if extra is not None:
                        store(extra_step, (source * tags + block * TILE) * LANES, flow)
            if pair_marginals is not None:
                write_step(lanes, step, pair_marginals, extra_step, 0)
    if len(sums.counts):
        _add_up_counts(lanes, edges, edge_sums, sums)
