"""Stretches of input. A reader cuts them cheaply; workers then parse them into records, side by side."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from mingshi.bulk.fields import REPLACED, Fields
from mingshi.bulk.tally import Reject, Tally, legible
from mingshi.bulk.transcode import is_utf8
from mingshi.corpus.formats import jsontext
from mingshi.errors import DataError, quote

BAD_BYTE = "a byte here does not fit the file's encoding. Correct it, or name the encoding with --encoding."

_encode = msgspec.json.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines
_MISREAD = (msgspec.MsgspecError, UnicodeError, RecursionError)
_BLANKS = " \t\ufeff\u3000\xa0"


class _Plain(msgspec.Struct, gc=False):
    """A record that goes to the output as it came in, unless it already has entities."""

    text: str
    entities: msgspec.UnsetType = msgspec.UNSET


class _Numbered(msgspec.Struct, gc=False):
    id: int | str
    text: str | msgspec.UnsetType


class _Bare(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    text: str
    id: int | str | None = None


_plain, _bare, _string = msgspec.json.Decoder(_Plain), msgspec.json.Decoder(_Bare), msgspec.json.Decoder(str)
# Values stay as they were written, so that no number is rounded on its way through.
raw_records = msgspec.json.Decoder(dict[str, msgspec.Raw])


@dataclass
class Records:
    """The good records' texts, and for each a line of JSON with the fields that go to the output."""

    texts: list[str] = field(default_factory=list)
    lines: bytes = b""
    rejects: list[Reject] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)


@dataclass
class Chunk:
    source: str
    first: int  # The number of its first line or row.

    def records(self, fields: Fields) -> Records:
        raise NotImplementedError

    def shows_every_field(self, fields: Fields) -> bool:
        """Whether the rest of the file can have no field that this chunk lacks."""
        return bool(self.records(fields).texts)

    def shaped(self, record: dict[str, Any], line: int, fields: Fields) -> dict[str, Any]:
        """A record, whose fields have their output names, as it starts a row of output."""
        if not fields.per_entity:
            return record
        del record["text"]
        return record if "id" in record else {"id": fields.default_id(self.source, line), **record}


@dataclass
class Refused(Chunk):
    """A record that was too long to be held."""

    reason: str
    start: bytes

    def records(self, fields: Fields) -> Records:
        return Records(rejects=[Reject(self.source, self.first, self.reason, legible(self.start))])


@dataclass
class Texts(Chunk):
    """Plain text in UTF-8, with `end` after each document."""

    data: bytes
    end: bytes = b"\n"

    def records(self, fields: Fields) -> Records:
        records = Records()
        try:
            records.texts = self.data.decode().split(self.end.decode())[:-1]
            numbers: Iterable[int] = range(self.first, self.first + len(records.texts))
        except UnicodeError:
            numbers = self._sift(records)
        if fields.per_entity or fields.several_files:
            ids = (fields.default_id(self.source, number) for number in numbers)
            texts = repeat(msgspec.UNSET) if fields.per_entity else records.texts
            records.lines = _encode_lines(list(map(_Numbered, ids, texts)))
        else:
            records.lines = _encode_lines(list(map(_Plain, records.texts)))
        return records

    def _sift(self, records: Records) -> list[int]:
        numbers = []
        for number, line in enumerate(self.data.split(self.end)[:-1], self.first):
            try:
                records.texts.append(line.decode())
                numbers.append(number)
            except UnicodeError:
                records.rejects.append(Reject(self.source, number, BAD_BYTE, legible(line)))
        return numbers


@dataclass
class JsonLines(Chunk):
    data: bytes

    def shows_every_field(self, fields: Fields) -> bool:
        return False

    def records(self, fields: Fields) -> Records:
        as_written = fields.text == "text" and not fields.id and not fields.per_entity
        if as_written and (texts := _plain_texts(self.data)) is not None:
            return Records(texts, self.data)
        records, lines = Records(), []
        for number, line in enumerate(self.data.split(b"\n"), self.first):
            try:
                if written := line.decode().strip(_BLANKS).encode():
                    parsed = _as_written(written) if as_written else None
                    text, written = parsed or self._reshaped(written, number, fields, records.tally)
                    records.texts.append(text)
                    lines.append(written)
            except (DataError, UnicodeError) as error:
                reason = str(error) if isinstance(error, DataError) else BAD_BYTE
                records.rejects.append(Reject(self.source, number, reason, legible(line)))
        records.lines = b"\n".join([*lines, b""])
        return records

    def _reshaped(self, line: bytes, number: int, fields: Fields, tally: Tally) -> tuple[str, bytes]:
        try:
            record = raw_records.decode(line)
        except _MISREAD as error:
            jsontext.as_record(jsontext.parse(line))  # It says best what is wrong.
            raise DataError(f"this is not valid JSON ({error}).") from error
        replaced = "entities" in record and bytes(record["entities"]).startswith(b"[")
        if replaced:
            del record["entities"]
        record = dict(zip(fields.renaming(record).values(), record.values(), strict=True))
        try:
            text = _string.decode(record["text"])
        except _MISREAD as error:
            value = quote(bytes(record["text"]).decode())[1:-1]
            raise DataError(f"the text is {value}, not a string. Correct the record or remove it.") from error
        if replaced:
            tally.note(REPLACED, f"{self.source}, line {number}")
        return text, _encode(self.shaped(record, number, fields))


def _as_written(line: bytes) -> tuple[str, bytes] | None:
    try:
        return _plain.decode(line).text, line
    except _MISREAD:
        return None


def _plain_texts(data: bytes) -> list[str] | None:
    """The texts of a chunk, if each of its lines is one plain record from brace to brace."""
    octets = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(octets == ord("\n"))
    starts = np.append(0, ends[:-1] + 1)
    if not data or (octets[starts] != ord("{")).any() or (octets[ends - 1] != ord("}")).any():
        return None
    for decoder in (_bare, _plain):
        with suppress(*_MISREAD):
            records = decoder.decode_lines(data)
            # A decoder passes over the fields that it does not know without checking their bytes.
            if len(records) == len(ends) and (decoder is _bare or is_utf8(data)):
                return list(map(attrgetter("text"), records))
    return None
