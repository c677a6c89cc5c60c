"""From documents to the pieces that a model reads, and from spans in pieces back to documents."""

import re
from functools import cached_property
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from mingshi.compute.jit import Doubles, Ids, Longs, kernel
from mingshi.text.folding import folding_table
from mingshi.text.packed import Packed, ranges, to_codes

SENTENCE_ENDS = "。！？\n"
_TRAILERS = "”’」』）》】 \r\u3000"  # After a sentence's last mark, these still belong to it.
_LONGEST_TITLE = 64
TITLE = re.compile(f"《[^》]{{0,{_LONGEST_TITLE}}}》")  # No sentence ends inside one.
_ENDS, _TRAILS, _OPENS_TITLE, _TITLE_END = 1, 2, 3, ord("》")


class Pieces(NamedTuple):
    """Folded sentences, the long ones as overlapping windows. Positions count through all the documents."""

    batch: Packed
    origins: Longs  # Where each piece starts.
    shares: Longs  # Piece p answers for the entities that start in shares[p] : shares[p + 1].

    def place(self, spans: Longs) -> Longs:
        """Sorted spans [(start, end, ...), count] of the documents, in each piece that shows part of them."""
        stops = self.origins + np.diff(self.batch.offsets)
        first, stop = spans[1].searchsorted(self.origins, side="right"), spans[0].searchsorted(stops)
        piece, placed = (
            np.arange(len(first)).repeat(stop - first),
            np.ascontiguousarray(spans[:, ranges(first, stop)]),
        )
        placed[:2] = (
            placed[:2].clip(self.origins[piece], stops[piece])
            + (self.batch.offsets[:-1] - self.origins)[piece]
        )
        return placed

    def stitched(self, spans: Longs, scores: Doubles) -> tuple[Longs, Doubles]:
        """Sorted spans of the pieces, with their scores if there are any, as spans of the documents."""
        spans = np.ascontiguousarray(spans)
        if self.shares is self.batch.offsets:  # No sentence was cut into windows.
            return spans, scores
        count = _stitch(self.batch.offsets, self.origins, self.shares, spans, scores)
        return spans[:, :count], scores[:count]


class Cutter(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """How a model wants its text. It is stored in the model, so that upgrades cannot change its answers."""

    folding: dict[
        Annotated[str, msgspec.Meta(min_length=1, max_length=1)],
        Annotated[str, msgspec.Meta(min_length=1, max_length=1)],
    ]
    sentence_ends: str = SENTENCE_ENDS
    window: Annotated[int, msgspec.Meta(ge=1, le=1 << 20)] = (
        512  # How much of a long sentence a piece answers for,
    )
    margin: Annotated[int, msgspec.Meta(ge=0, le=1 << 20)] = 64  # and how much more it sees on each side.

    @cached_property
    def _tables(self) -> tuple[Ids, Ids]:
        marks = np.zeros(max(map(ord, self.sentence_ends + _TRAILERS)) + 2, np.uint32)
        marks[to_codes(_TRAILERS)] = _TRAILS
        marks[ord("《")] = _OPENS_TITLE
        marks[to_codes(self.sentence_ends)] = _ENDS
        return folding_table(self.folding), marks

    def sentences(self, documents: Packed) -> Packed:
        """Fold the text and cut it into sentences, none of them empty. Positions do not change."""
        codes, offsets = np.empty_like(documents.codes), np.empty(len(documents.codes) + 1, np.int64)
        count = _fold_and_cut(*documents, *self._tables, codes, offsets)
        return Packed(codes, offsets[: count + 1])

    def fold(self, texts: Packed) -> Packed:
        return Packed(self.sentences(texts).codes, texts.offsets)

    def pieces(self, documents: Packed, whole: Longs | None = None) -> Pieces:
        """No sentence ends inside one of the sorted spans `whole`."""
        sentences = self.sentences(documents)
        if whole is not None:
            outside = np.append(0, whole[1])[whole[0].searchsorted(sentences.offsets)] <= sentences.offsets
            sentences = Packed(sentences.codes, sentences.offsets[outside])
        starts, ends = sentences.offsets[:-1], sentences.offsets[1:]
        longest_whole = self.window + 2 * self.margin
        if len(sentences.codes) <= longest_whole or (ends - starts).max() <= longest_whole:
            return Pieces(sentences, starts, sentences.offsets)
        counts = np.maximum(-((starts - ends + 2 * self.margin) // self.window), 1)
        starts, ends, nth = starts.repeat(counts), ends.repeat(counts), ranges(0 * counts, counts)
        origins = starts + nth * self.window
        stops = np.minimum(origins + longest_whole, ends)
        offsets = np.append(0, np.cumsum(stops - origins))
        codes = np.empty(offsets[-1], np.uint32)
        _copy_windows(sentences.codes, origins, offsets, codes)
        return Pieces(Packed(codes, offsets), origins, np.append(origins + self.margin * (nth > 0), ends[-1]))


@kernel
def _fold_and_cut(codes: Ids, documents: Longs, table: Ids, marks: Ids, folded: Ids, offsets: Longs) -> int:
    count = offsets[0] = 0
    for document in range(len(documents) - 1):
        ending, stop, title_end = False, np.uint64(documents[document + 1]), np.uint64(0)
        for t in range(np.uint64(documents[document]), stop):
            code = codes[t]
            folded[t] = table[code] if code < len(table) else code
            mark = marks[min(code, np.uint32(len(marks) - 1))]
            if ending and mark != _ENDS and mark != _TRAILS:
                count += 1
                offsets[count] = t
            if mark == _OPENS_TITLE:
                for ahead in range(t, min(t + np.uint64(_LONGEST_TITLE + 2), stop)):
                    if codes[ahead] == _TITLE_END:
                        title_end = np.uint64(ahead)
                        break
            ending = bool(mark == _ENDS and t >= title_end) or (ending and mark == _TRAILS)
        if documents[document + 1] > offsets[count]:
            count += 1
            offsets[count] = documents[document + 1]
    return count


@kernel
def _copy_windows(codes: Ids, origins: Longs, offsets: Longs, windows: Ids) -> None:
    for piece in range(len(origins)):
        for t in range(offsets[piece], offsets[piece + 1]):
            windows[t] = codes[origins[piece] + t - offsets[piece]]


@kernel
def _stitch(offsets: Longs, origins: Longs, shares: Longs, spans: Longs, scores: Doubles) -> int:
    """Move sorted spans [(start, end, label), count] from pieces to documents, in place. Count those left.

    Of the copies that overlapping windows find, one stays. A span that runs into its window's edge is
    continued by the next window's.
    """
    kept = piece = 0
    edge = -1  # The end of the last span kept, if that is also the end of its piece.
    for span in range(spans.shape[1]):
        while spans[0, span] >= offsets[piece + 1]:
            piece += 1
        shift = origins[piece] - offsets[piece]
        start, end, label = spans[0, span] + shift, spans[1, span] + shift, spans[2, span]
        if start < edge < end and label == spans[2, kept - 1]:
            spans[1, kept - 1] = end
            if len(scores):
                scores[kept - 1] = min(scores[kept - 1], scores[span])
        elif shares[piece] <= start < shares[piece + 1] and (kept == 0 or start >= spans[1, kept - 1]):
            spans[0, kept], spans[1, kept], spans[2, kept] = start, end, label
            if len(scores):
                scores[kept] = scores[span]
            kept += 1
        else:
            continue
        edge = end if end == offsets[piece + 1] + shift else -1
    return kept
