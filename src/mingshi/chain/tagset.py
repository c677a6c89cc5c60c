"""Spans as tags: O, and for each label S (alone), B (begins), M (middle) and E (ends)."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mingshi.compute.jit import Bools, Ints, Longs, kernel

# In this order the tags that share their legal neighbours share tiles, and ties favour O.
ROLES = "OSEMB"
OUTSIDE, SINGLE, END, MIDDLE, BEGIN = range(5)


class Spans(NamedTuple):
    """Flat, half-open spans of positions. `labels` index a tag set's labels."""

    starts: Longs
    ends: Longs
    labels: Longs


class Tagset:
    """Tags such as "B-ORG". Not every label needs all four; "O" is always tag 0."""

    def __init__(self, tags: Iterable[str]) -> None:
        others = set(tags) - {"O"}
        if any(tag[:2] not in ("S-", "E-", "M-", "B-") or len(tag) < 3 for tag in others):
            raise ValueError("a tag must be O, or S-, E-, M- or B- and a label")
        self.tags = ["O", *sorted(others, key=lambda tag: (ROLES.index(tag[0]), tag))]
        self.labels = sorted({tag[2:] for tag in others})
        label_ids = {label: index for index, label in enumerate(self.labels)}
        self.role_of = np.array([ROLES.index(tag[0]) for tag in self.tags], np.int32)
        self.label_of = np.array([label_ids.get(tag[2:], -1) for tag in self.tags], np.int32)

    @classmethod
    def for_spans(cls, labels: Sequence[str], spans: Spans) -> Self:
        """Just the tags that these spans need, whose `labels` index `labels`."""
        shapes = np.unique(3 * spans.labels + np.minimum(spans.ends - spans.starts, 3) - 1).tolist()
        return cls(
            f"{role}-{labels[shape // 3]}" for shape in shapes for role in ("S", "BE", "BME")[shape % 3]
        )

    def __len__(self) -> int:
        return len(self.tags)

    def indexes_of(self, other: "Tagset") -> list[int]:
        """Where each tag of a smaller set is in this one."""
        return [self.tags.index(tag) for tag in other.tags]

    @cached_property
    def legal(self) -> Bools:
        """[tags + 1, tags + 1]: which tag may follow which, laid out as `Transitions` takes it."""
        role, label = np.append(self.role_of, OUTSIDE), np.append(self.label_of, -1)
        leaves_open, continues = np.isin(role, (BEGIN, MIDDLE)), np.isin(role, (MIDDLE, END))
        inside = np.outer(leaves_open, continues) & (label[:, None] == label)
        return np.asarray(inside | np.outer(~leaves_open, ~continues))

    @cached_property
    def _tag_of(self) -> Ints:
        """[role, label], with -1 for a tag that is missing, and a last column for labels that are."""
        tag_of = np.full((len(ROLES), len(self.labels) + 1), -1, np.int32)
        tag_of[self.role_of[1:], self.label_of[1:]] = np.arange(1, len(self))
        return tag_of

    def can_encode(self, spans: Spans) -> Bools:
        has = self._tag_of[:, np.minimum(spans.labels, len(self.labels))] >= 0
        lengths = spans.ends - spans.starts
        longer = (lengths > 1) & has[BEGIN] & has[END] & (has[MIDDLE] | (lengths == 2))
        return np.asarray(longer | ((lengths == 1) & has[SINGLE]))

    def encode(self, spans: Spans, positions: int) -> Ints:
        """The tag of each position, for spans that do not overlap."""
        tag_of = self._tag_of
        starts, ends, labels = spans
        path, lengths = np.zeros(positions, np.int32), ends - starts
        inside = np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths)
        path[inside] = np.repeat(tag_of[MIDDLE, labels], lengths)
        path[starts] = tag_of[BEGIN, labels]
        path[ends - 1] = tag_of[np.where(lengths == 1, SINGLE, END), labels]
        return path

    def decode(self, path: Ints) -> Spans:
        """The spans of a legal path."""
        found = np.empty((3, len(path) + 1), np.int64)
        return Spans(*found[:, : _find_spans(path, self.role_of, self.label_of, found)])


@kernel
def _find_spans(path: Ints, role_of: Ints, label_of: Ints, found: Longs) -> int:
    # Every position writes, and only an entity's last moves on: there is no branch to mispredict.
    count = start = 0
    for t in range(len(path)):
        role = role_of[path[t]]
        found[0, count], found[1, count], found[2, count] = start, t + 1, label_of[path[t]]
        count += (role == SINGLE) | (role == END)
        start = start if role >= MIDDLE else t + 1
    return count
