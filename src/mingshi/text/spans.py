"""Tidying spans, held as [(start, end, ...), count]."""

import numpy as np

from mingshi.compute.jit import Bools, Longs, kernel


def trimmed(spans: Longs, blank: Bools) -> Longs:
    """The spans less the blanks at their edges, and less those that are all blank."""
    solid = np.flatnonzero(~blank)
    first, stop = solid.searchsorted(spans[:2])
    spans = np.ascontiguousarray(spans[:, first < stop])
    spans[0], spans[1] = solid[first[first < stop]], solid[stop[first < stop] - 1] + 1
    return spans


def first_come(spans: Longs, order: Longs) -> Bools:
    """Which spans are kept, if each in `order` is kept unless it overlaps one that already is."""
    kept, taken = np.zeros(spans.shape[1], np.bool_), np.zeros(spans[1].max(initial=0), np.bool_)
    _first_come(np.ascontiguousarray(spans), order, taken, kept)
    return kept


@kernel
def _first_come(spans: Longs, order: Longs, taken: Bools, kept: Bools) -> None:
    for span in order:
        t, end = spans[0, span], spans[1, span]
        while t < end and not taken[t]:
            t += 1
        if t == end:
            kept[span] = True
            for t in range(spans[0, span], end):
                taken[t] = True
