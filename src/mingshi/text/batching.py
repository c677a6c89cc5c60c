"""A stream of texts as batches of about one size."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from mingshi.document import Document
from mingshi.errors import DataError, quote

MAX_TEXT_LENGTH = 100_000_000
_CHARACTERS_PER_TEXT = 8  # What a text costs besides its characters, so that empty ones fill a batch too.

Text = TypeVar("Text", bound=str | Document)


def batches(texts: Iterable[Text], characters: int) -> Iterator[list[Text]]:
    """Lazy, and never empty. If `texts` fails or holds a bad item, all that came before is yielded first."""
    batch: list[Text] = []
    room, done = characters, 0
    try:
        for text in texts:
            if not isinstance(text, str) or (length := len(text)) > MAX_TEXT_LENGTH:
                length = _checked_length(text, done + len(batch))
            batch.append(text)
            room -= length + _CHARACTERS_PER_TEXT
            if room < 0:
                full, batch, room, done = batch, [], characters, done + len(batch)
                yield full
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def _checked_length(given: Any, index: int) -> int:
    text = given.text if isinstance(given, Document) else given
    if not isinstance(text, str):
        raise DataError(f"input {index + 1} is not a string or a Document with one: {quote(repr(given))}.")
    if len(text) > MAX_TEXT_LENGTH:
        raise DataError(
            f"input {index + 1} has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}. Split it."
        )
    return len(text)
