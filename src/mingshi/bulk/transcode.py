"""Between UTF-8 and the tagger's arrays, with no Python object for a text or an entity.

The kernels share subroutines, and Numba's cache only watches a kernel's own file, so they stay together.
"""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from mingshi.compute.jit import Bools, Ids, Longs, kernel, subroutine
from mingshi.tagging.finder import Found
from mingshi.text.packed import Packed, offsets_of

Octets = NDArray[np.uint8]

_U = np.uint64  # An unsigned index spares each access Numba's test for a negative one.
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_OPEN, _START, _END, _SCORE = (
    np.frombuffer(text, np.uint8) for text in (b',"entities":[', b'"start":', b',"end":', b',"score":')
)
_COMMA, _QUOTE, _BACKSLASH, _NEWLINE, _LEFT_BRACE, _RIGHT_BRACE, _RIGHT_BRACKET = b',"\\\n{}]'
_ENTITY_BYTES = 80  # At most, for an entity's keys, offsets and punctuation.


def octets(data: object) -> Octets:
    """A read-only view of any buffer. Were some views writable, each kernel would be compiled twice."""
    return np.frombuffer(memoryview(data).toreadonly(), np.uint8)  # type: ignore[arg-type]


def unpack(data: Octets, bounds: Longs) -> tuple[Packed, Bools]:
    """Decode the strings data[bounds[s] : bounds[s + 1]]. A broken one is flagged, and comes out empty."""
    codes, offsets = np.empty(bounds[-1] - bounds[0], np.uint32), np.zeros(len(bounds), np.int64)
    broken = np.zeros(len(bounds) - 1, np.bool_)
    _decode(data, bounds, codes, offsets, broken)
    return Packed(codes[: offsets[-1]], offsets), broken


def is_utf8(data: bytes) -> bool:
    return not unpack(octets(data), np.array([0, len(data)]))[1][0]


def entity_texts(texts: Packed, found: Found) -> tuple[Octets, Longs]:
    """The entities' texts as UTF-8, and their bounds."""
    data = np.empty(4 * (found.ends - found.starts).sum(), np.uint8)
    bounds = np.zeros(len(found.starts) + 1, np.int64)
    _encode_entities(*texts, *found[:3], data, bounds)
    return data[: bounds[-1]], bounds


def with_entities(
    lines: bytes, texts: Packed, found: Found, labels: Sequence[str], per_entity: bool
) -> Octets:
    """Add the entities to JSON Lines: as a list in each line, or each in its own copy of the line."""
    heads, bounds = octets(lines), np.zeros(len(found.offsets), np.int64)
    names, names_at = _label_fragments(tuple(labels))
    scores = b"" if found.scores is None else msgspec.json.encode(found.scores.tolist())[1:-1] + b","
    out = np.empty(_measure(heads, *found[:4], names_at, per_entity, bounds) + len(scores), np.uint8)
    return out[: _render(heads, bounds, *texts, *found[:4], names, names_at, octets(scores), per_entity, out)]


@lru_cache(8)
def _label_fragments(labels: tuple[str, ...]) -> tuple[Octets, Longs]:
    fragments = [b',"label":%b,"text":"' % msgspec.json.encode(label) for label in labels]
    return octets(b"".join(fragments)), offsets_of([len(fragment) for fragment in fragments])


@kernel
def _decode(data: Octets, bounds: Longs, codes: Ids, offsets: Longs, broken: Bools) -> None:
    for string in range(len(broken)):
        at, end, size = bounds[string], bounds[string + 1], offsets[string]
        while at < end:
            code, width = _next_code(data, at, end)
            if not width:
                broken[string], size = True, offsets[string]
                break
            codes[_U(size)] = code
            at, size = at + width, size + 1
        offsets[string + 1] = size


@subroutine
def _next_code(data: Octets, at: int, end: int) -> tuple[int, int]:
    """The code point that starts at `at`, and its width in bytes, which is 0 if it is not valid."""
    lead = np.int64(data[_U(at)])
    if lead & 0xF0 == 0xE0 and at + 2 < end:  # Chinese first.
        second, third = np.int64(data[_U(at + 1)]) ^ 0x80, np.int64(data[_U(at + 2)]) ^ 0x80
        code = (lead & 0xF) << 12 | second << 6 | third
        if (second | third) < 0x40 and code >= 0x800 and code >> 11 != 0x1B:
            return int(code), 3
        return 0, 0
    if lead < 0x80:
        return int(lead), 1
    width = 2 if 0xC2 <= lead < 0xE0 else 4 if 0xF0 <= lead < 0xF8 else 0
    if not width or at + width > end:
        return 0, 0
    code = lead & 0x7F >> width
    for k in range(1, width):
        if data[at + k] & 0xC0 != 0x80:
            return 0, 0
        code = code << 6 | data[at + k] & 0x3F
    return int(code), width if width == 2 or 0x10000 <= code <= 0x10FFFF else 0


@subroutine
def _put_code(out: Octets, at: int, code: int) -> int:
    if 0x800 <= code < 0x10000:
        out[_U(at)], out[_U(at + 1)] = 0xE0 | code >> 12, 0x80 | code >> 6 & 0x3F
        out[_U(at + 2)] = 0x80 | code & 0x3F
        return at + 3
    if code < 0x80:
        out[_U(at)] = code
        return at + 1
    tail = 1 if code < 0x800 else 3
    out[at] = (0xC0 if tail == 1 else 0xF0) | code >> 6 * tail
    for k in range(1, tail + 1):
        out[at + k] = 0x80 | code >> 6 * (tail - k) & 0x3F
    return at + tail + 1


@subroutine
def _put_bytes(out: Octets, at: int, data: Octets, start: int, end: int) -> int:
    for k in range(_U(end - start)):
        out[_U(at) + k] = data[_U(start) + k]
    return at + end - start


@subroutine
def _put_number(out: Octets, at: int, number: int) -> int:
    digits, limit = 1, 10
    while number >= limit:
        digits, limit = digits + 1, limit * 10
    rest = _U(number)
    for k in range(digits):
        out[_U(at + digits - 1 - k)] = _U(48) + rest % _U(10)
        rest //= _U(10)
    return at + digits


@subroutine
def _put_json_text(out: Octets, at: int, codes: Ids, start: int, end: int) -> int:
    """The inside of a JSON string, and its closing quote."""
    for t in range(start, end):
        code = np.int64(codes[_U(t)])
        if code < 0x20:
            out[at], out[at + 1], out[at + 2], out[at + 3] = _BACKSLASH, ord("u"), _HEX[0], _HEX[0]
            out[at + 4], out[at + 5] = _HEX[code >> 4], _HEX[code & 15]
            at += 6
            continue
        if code == _QUOTE or code == _BACKSLASH:  # noqa: SIM109
            at = _put_code(out, at, _BACKSLASH)
        at = _put_code(out, at, int(code))
    return _put_code(out, at, _QUOTE)


@kernel
def _encode_entities(
    codes: Ids, texts: Longs, offsets: Longs, starts: Longs, ends: Longs, out: Octets, bounds: Longs
) -> None:
    at = 0
    for text in range(len(texts) - 1):
        for entity in range(offsets[text], offsets[text + 1]):
            for t in range(texts[text] + starts[entity], texts[text] + ends[entity]):
                at = _put_code(out, at, int(np.int64(codes[_U(t)])))
            bounds[entity + 1] = at


@kernel
def _measure(
    heads: Octets,
    offsets: Longs,
    starts: Longs,
    ends: Longs,
    labels: Longs,
    names_at: Longs,
    per_entity: bool,
    bounds: Longs,
) -> int:
    """Find the lines' bounds, and return the most room that `_render` can need besides the scores."""
    room = at = 0
    for text in range(len(bounds) - 1):
        while at < len(heads) and heads[_U(at)] != _NEWLINE:
            at += 1
        if at >= len(heads) or at == bounds[text]:
            raise ValueError("a text has no line")
        at = bounds[text + 1] = at + 1
        copies = offsets[text + 1] - offsets[text] if per_entity else 1
        room += (at - bounds[text] + len(_OPEN) + 1) * copies
    for e in range(len(starts)):
        room += _ENTITY_BYTES + names_at[labels[e] + 1] - names_at[labels[e]] + 6 * (ends[e] - starts[e])
    return room


@kernel
def _render(
    heads: Octets,
    bounds: Longs,
    codes: Ids,
    texts: Longs,
    offsets: Longs,
    starts: Longs,
    ends: Longs,
    labels: Longs,
    names: Octets,
    names_at: Longs,
    scores: Octets,
    per_entity: bool,
    out: Octets,
) -> int:
    at = score_at = 0
    for text in range(len(texts) - 1):
        head, head_end = bounds[text], bounds[text + 1] - 2  # Without its brace and line end.
        if not per_entity:
            at = _put_bytes(out, _put_bytes(out, at, heads, head, head_end), _OPEN, 0, len(_OPEN))
        for e in range(offsets[text], offsets[text + 1]):
            if per_entity:
                at = _put_code(out, _put_bytes(out, at, heads, head, head_end), _COMMA)
            else:
                at = _put_code(out, _put_code(out, at, _COMMA) if e > offsets[text] else at, _LEFT_BRACE)
            at = _put_number(out, _put_bytes(out, at, _START, 0, len(_START)), starts[e])
            at = _put_number(out, _put_bytes(out, at, _END, 0, len(_END)), ends[e])
            at = _put_bytes(out, at, names, names_at[labels[e]], names_at[labels[e] + 1])
            at = _put_json_text(out, at, codes, texts[text] + starts[e], texts[text] + ends[e])
            if len(scores):
                at = _put_bytes(out, at, _SCORE, 0, len(_SCORE))
                while scores[score_at] != _COMMA:
                    out[at], at, score_at = scores[score_at], at + 1, score_at + 1
                score_at += 1
            at = _put_code(out, at, _RIGHT_BRACE)
            if per_entity:
                at = _put_code(out, at, _NEWLINE)
        if not per_entity:
            out[at], out[at + 1], out[at + 2], at = _RIGHT_BRACKET, _RIGHT_BRACE, _NEWLINE, at + 3
    return at
