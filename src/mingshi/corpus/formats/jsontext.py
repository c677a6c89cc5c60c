"""JSON text as records, with errors that give a line."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from mingshi.errors import DataError, quote

MAX_DEPTH = 100

_TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} levels deep. Flatten it."
_BYTE = re.compile(r"\s*\(byte (\d+)\)")
_HALF_A_PAIR = re.compile(rb"(?i)(?<!\\)(\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..)")
_WRAPPING = re.compile(r"^(?:```|#|//).*", re.MULTILINE)  # Comments and Markdown fences.
_OPENING = re.compile(r'(?:\s*(?:```|#|//)[^\n]*\n)*[\s\ufeff]*(\{\s*["}]|\[\s*[\[{\]](?![@$]))')


def looks_like_json(text: str) -> bool:
    return _OPENING.match(text[:10_000]) is not None


def parse(text: str | bytes) -> Any:
    """One JSON value. The error does not say where the text came from."""
    try:
        return msgspec.json.decode(text)
    except RecursionError as error:
        raise DataError(_TOO_DEEP) from error
    except (msgspec.MsgspecError, UnicodeError) as error:
        cause = _BYTE.sub("", str(error)).removeprefix("JSON is malformed: ")
        if "surrogate" in cause or half_a_pair(text):
            cause = "it holds half of a surrogate pair, such as \\ud83d alone"
        elif cause == "invalid character":
            cause += "; JSON has double quotes, and null in place of NaN or None"
        raise DataError(f"this is not valid JSON ({cause}). Correct the record or remove it.") from error


def half_a_pair(text: str | bytes) -> re.Match[bytes] | None:
    """Where JSON text escapes a lone surrogate."""
    return _HALF_A_PAIR.search(text if isinstance(text, bytes) else text.encode(errors="replace"))


def as_record(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise DataError(f'{quote(str(value))} is not a record. Write {{"text": "…"}}.')
    return value


def check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return
    raise DataError(_TOO_DEEP)


def values(text: str, name: str) -> Iterator[tuple[str, Any]]:
    """The (place, value) of each record of JSON Lines, a JSON array, or objects spread over lines."""
    text = text if text.startswith("{") else _WRAPPING.sub("", text)
    if text.lstrip().startswith("["):
        for index, value in enumerate(_parse_at(text, name, 1), 1):
            yield f"{name}, record {index}", value
        return
    for number, line in _logical_lines(text):
        yield f"{name}, line {number}", _parse_at(line, name, number)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank or a comment. An indented object, from "{" to "}", counts as one."""
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        line = line.strip().lstrip("\ufeff")
        if line == "{":
            block = [line]
            for _, inner in lines:
                block.append(inner)
                if inner.startswith("}"):
                    break
            line = "\n".join(block).rstrip()
        if line and not _WRAPPING.match(line):
            yield number, line.removesuffix(",")


def _parse_at(text: str, name: str, line: int) -> Any:
    try:
        return parse(text)
    except DataError as error:
        if byte := _BYTE.search(str(error.__cause__)):
            line += text.encode()[: int(byte[1])].count(b"\n")
        elif isinstance(error.__cause__, msgspec.DecodeError):
            line += text.rstrip().count("\n")
        raise DataError(f"{name}, line {line}: {error}") from error
