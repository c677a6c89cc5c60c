"""Documents as the packed, flat examples that models learn from."""

import re
from collections.abc import Sequence

import numpy as np

from mingshi.chain import Spans
from mingshi.compute.jit import Bools, Longs
from mingshi.document import Document, locate
from mingshi.errors import DataError, quote, warn
from mingshi.scorer import Examples
from mingshi.text.cutting import TITLE, Cutter
from mingshi.text.folding import SPACE
from mingshi.text.packed import Packed, pack, ranges
from mingshi.text.spans import first_come, trimmed

MAX_LABELS = 250


def fit_cutter(documents: Sequence[Document], base: Cutter) -> Cutter:
    """A cutter that keeps entities like these whole: no mark inside one ends a sentence."""
    quotes = [document.text[e.start : e.end] for document in documents for e in document.entities]
    inside = TITLE.sub("", "".join(quotes))
    margin = min(max(base.margin, max(map(len, quotes), default=0) * 5 // 4), 1 << 16)
    ends = "".join(mark for mark in base.sentence_ends if mark not in inside)
    return Cutter(base.folding, ends, max(base.window, 8 * margin), margin)


def make_examples(documents: Sequence[Document], cutter: Cutter, *, quiet: bool = False) -> Examples:
    packed = pack([document.text for document in documents])
    sentences = cutter.sentences(packed)
    entities = [e for document in documents for e in document.entities]
    labels = sorted({e.label for e in entities})
    if len(labels) > MAX_LABELS:
        raise DataError(
            f"the training data has {len(labels):,} labels, and the limit is {MAX_LABELS}. "
            "Check that they are labels and not the entities' own text."
        )
    if broken := next((label for label in labels if re.search("[\ud800-\udfff]", label)), None):
        raise DataError(
            f"the label {quote(broken)} holds half of a character, and could not be saved. Rename it."
        )
    label_ids = {label: index for index, label in enumerate(labels)}
    shifts = packed.offsets[:-1].repeat([len(document.entities) for document in documents])
    spans = np.array(
        [[e.start for e in entities], [e.end for e in entities], [label_ids[e.label] for e in entities]],
        np.int64,
    )
    spans[:2] += shifts

    def report(positions: Longs, what: str) -> None:
        if len(positions) and not quiet:
            index = int(packed.offsets.searchsorted(positions.min(), side="right")) - 1
            warn(f"{what}: {len(positions):,}, the first in {locate(documents[index], index)}.")

    blank = sentences.codes == SPACE
    edged = blank[spans[0]] | blank[spans[1] - 1]
    report(spans[0, edged], "entities trimmed of blanks at their edges")
    spans = trimmed(spans, blank) if edged.any() else spans
    spans = spans[:, np.lexsort((-spans[1], spans[0]))]
    kept = first_come(spans, np.argsort(spans[0] - spans[1], kind="stable"))
    report(spans[0, ~kept], "entities left out of training because they overlap a longer one")
    used, numbers = np.unique(spans[2, kept], return_inverse=True)
    flat = Spans(spans[0, kept], spans[1, kept], numbers)
    batch = Packed(sentences.codes, _cut_between_entities(sentences.offsets, flat, cutter.window))
    return Examples(batch, [labels[index] for index in used], flat, _unknown(documents, packed.offsets, flat))


def _cut_between_entities(offsets: Longs, spans: Spans, window: int) -> Longs:
    """Cut long sentences too, and move any cut that falls in an entity to that entity's end."""
    long = np.flatnonzero(np.diff(offsets) > 2 * window)
    cuts = np.concatenate([offsets, *(np.arange(offsets[s], offsets[s + 1] - window, window) for s in long)])
    before = spans.starts.searchsorted(cuts)
    return np.unique(np.maximum(cuts, np.append(0, spans.ends)[before]))


def _unknown(documents: Sequence[Document], offsets: Longs, spans: Spans) -> Bools | None:
    unknown = np.zeros(offsets[-1], np.bool_)
    for document, offset in zip(documents, offsets.tolist(), strict=False):
        for start, end in document.unknown:
            unknown[offset + start : offset + end] = True
    if unknown.any():
        unknown[ranges(spans.starts, spans.ends)] = False
    return unknown if unknown.any() else None
