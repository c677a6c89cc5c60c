"""JSON Lines output, on which the other formats build."""

import copy
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import msgspec
from xopen import xopen

from mingshi.bulk.fields import Fields
from mingshi.bulk.inputs.chunks import Chunk, Records
from mingshi.bulk.sources import Source
from mingshi.bulk.tally import Piece, Tally
from mingshi.bulk.transcode import with_entities
from mingshi.errors import DataError
from mingshi.tagging import Tagger
from mingshi.tagging.finder import Found
from mingshi.text.packed import Packed, pack

MAX_COLUMNS = 2000


@dataclass
class Output:
    """JSON Lines, and the base of the other formats."""

    tagger: Tagger
    fields: Fields
    scores: bool
    compression: str | None
    threads: int | None = field(init=False)  # Those of the caller's tagger.

    surveys = False
    _chunk_size = 1 << 19

    def __post_init__(self) -> None:
        self.threads, self.tagger = self.tagger.threads, copy.copy(self.tagger)
        self.tagger.threads = 1  # The engine gives each core a chunk.

    @property
    def chunk_size(self) -> int:
        """Bytes of input. A slow model gets smaller chunks, so that every core has some."""
        scorer = self.tagger.model.scorer
        if stride := getattr(scorer, "stride", None):
            return min(self._chunk_size * int(stride) >> 16, self._chunk_size // 4)  # A few strides.
        return self._chunk_size if scorer.kind == "linear" else self._chunk_size // 4

    def survey(self, sources: Sequence[Source]) -> None:
        """Look through the input for whatever must be known before the first byte is written."""

    def opening(self) -> bytes:
        return bytes(self._compressed(b""))

    def piece(self, chunk: Chunk) -> Piece:
        records = chunk.records(self.fields)
        return Piece(self._compressed(self._json_lines(records)), b"", records.rejects, records.tally)

    def placed(self, index: bytes, position: int) -> bytes:
        """A piece's index, now that its place in the file is known."""
        return index

    def closing(self, indexes: bytes) -> bytes:
        return b""

    def _find(self, texts: Packed, records: Records) -> Found:
        tagger = copy.copy(self.tagger)
        if len(texts.codes) > 2 * self.chunk_size:  # One long text, which would leave the other cores idle.
            tagger.threads = self.threads
        found = tagger.find(texts, scores=self.scores)
        counts = len(found.offsets) - 1, len(texts.codes), len(found.starts), len(records.rejects)
        records.tally.add(Tally(*counts, str(records.rejects[0]) if records.rejects else ""))
        return found

    def _json_lines(self, records: Records) -> memoryview:
        texts = pack(records.texts)
        found = self._find(texts, records)
        return with_entities(records.lines, texts, found, self.tagger.labels, self.fields.per_entity).data

    def _compressed(self, data: bytes | memoryview) -> bytes | memoryview:
        """Every one of these compressions allows a file to be several whole streams, one after another."""
        if self.compression is None:
            return data
        buffer = io.BytesIO()
        with xopen(buffer, "wb", format=self.compression, threads=0) as file:
            file.write(data)
        return buffer.getvalue()

    def _samples(self, sources: Sequence[Source]) -> Iterator[Chunk]:
        """Enough chunks to show every field: all of JSON Lines, and the first with a record of the rest."""
        for source in sources:
            for chunk in source.chunks(self.fields, self.chunk_size):
                yield chunk
                if chunk.shows_every_field(self.fields):
                    break


def column_names(records: Iterable[Iterable[str]], chunk: Chunk) -> list[str]:
    """Every field that the records have, in the order of first sight."""
    names = list(dict.fromkeys(chain.from_iterable(records)))
    if len(names) > MAX_COLUMNS:
        raise DataError(
            f"{chunk.source}, from line {chunk.first}: the records have over {MAX_COLUMNS:,} fields, "
            "which is too many for a table. Write JSON Lines instead."
        )
    return names


def as_text(value: msgspec.Raw | None) -> str | None:
    """A JSON value in a column of text: a string as itself, and anything else as it was written."""
    if value is None or (written := str(value, "utf-8")) == "null":
        return None
    if not written.startswith('"'):
        return written
    return msgspec.json.decode(value) if "\\" in written else written[1:-1]
