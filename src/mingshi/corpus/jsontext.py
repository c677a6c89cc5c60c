"""JSON text as records, with errors that give a line."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from mingshi.errors import DataError, quote

MAX_DEPTH = 100

_TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} levels deep. Flatten it."
_BYTE = re.compile(r"\s*\(byte (\d+)\)")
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
        if "surrogate" in cause or _has_lone_surrogate(text):
            cause = "it holds half of a surrogate pair, such as \\ud83d alone"
        elif cause == "invalid character":
            cause += "; JSON has double quotes, and null in place of NaN or None"
        raise DataError(f"this is not valid JSON ({cause}). Correct the record or remove it.") from error


def _has_lone_surrogate(text: str | bytes) -> bool:
    text = text if isinstance(text, str) else text.decode("latin-1")
    return re.search(r"(?i)\\ud[89ab]..(?!\\ud[c-f])", text) is not None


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


def records(text: str, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The (place, object) of each record of JSON Lines, a JSON array, or objects spread over lines."""
    for place, record in _values(text if text.startswith("{") else _WRAPPING.sub("", text), name):
        if not isinstance(record, dict):
            raise DataError(f'{place}: {quote(str(record))} is not a record. Write {{"text": "…"}}.')
        yield place, record


def _values(text: str, name: str) -> Iterator[tuple[str, Any]]:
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
