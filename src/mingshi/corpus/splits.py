"""Divide a corpus into train, dev and test."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from mingshi.document import Document
from mingshi.errors import DataError, SettingError

_DOCUMENTS = ""  # Counted like one more label. No real label is empty.


def split(
    documents: Sequence[Document], shares: Sequence[float] = (0.8, 0.1, 0.1), *, seed: int = 0
) -> list[list[Document]]:
    """One part for each share, in the corpus's order. Labels are balanced, and equal texts stay together."""
    return [[documents[index] for index in part] for part in split_indices(documents, shares, seed)]


def split_indices(documents: Sequence[Document], shares: Sequence[float], seed: int) -> list[list[int]]:
    if not all(0 < share < math.inf for share in shares) or not shares:
        raise SettingError(f"the shares {list(shares)} are not all above 0. Try 0.8, 0.1 and 0.1.")
    groups = _groups(documents)
    if len(groups) < len(shares):
        raise DataError(f"{len(shares)} parts need as many different texts, not {len(groups)}. Label more.")
    totals: Counter[str] = Counter()
    for _, counts in groups:
        totals.update(counts)
    # Rare labels are placed first, while there is still room to balance them.
    random.Random(seed).shuffle(groups)
    groups.sort(key=lambda group: min((totals[label] for label in group[1] if label), default=math.inf))
    held: list[Counter[str]] = [Counter() for _ in shares]
    parts: list[list[int]] = [[] for _ in shares]
    for placed, (indices, counts) in enumerate(groups):
        empty = [part for part, members in enumerate(parts) if not members]
        open_parts = empty if len(empty) == len(groups) - placed else range(len(parts))
        # The part that would be least full, for its share, of what this group brings.
        best = min(open_parts, key=lambda part: _fullness(held[part], counts, totals) / shares[part])
        parts[best] += indices
        held[best].update(counts)
    return [sorted(part) for part in parts]


def _groups(documents: Sequence[Document]) -> list[tuple[list[int], Counter[str]]]:
    by_text = defaultdict(list)
    for index, document in enumerate(documents):
        by_text[document.text.strip()].append(index)
    return [
        (same, Counter([_DOCUMENTS] * len(same) + [e.label for i in same for e in documents[i].entities]))
        for same in by_text.values()
    ]


def _fullness(held: Counter[str], counts: Counter[str], totals: Counter[str]) -> float:
    """How much of the group's labels a part holds, with half an entity more of each, as in Sainte-Laguë.

    Counting the group itself instead would send every document with many entities to the largest part.
    """
    return sum((held[label] + 0.5) * n / totals[label] ** 2 for label, n in counts.items())
