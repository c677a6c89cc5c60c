"""Write a corpus whole or not at all, and report what its format cannot hold."""

import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from xopen import xopen

from mingshi.corpus.formats import FORMATS, Format, brat, format_named
from mingshi.corpus.reading import Notes
from mingshi.corpus.source import COMPRESSED, StrPath, is_folder, plain_name
from mingshi.corpus.tags import SCHEMES, scheme_named
from mingshi.document import Document, check_document, locate
from mingshi.errors import DataError, MingshiError, SettingError, describe
from mingshi.files import replacing

_BY_SUFFIX = {"iob2": "bio", "iob": "bio", "iobes": "bioes"} | {scheme: scheme for scheme in SCHEMES}
_BY_SUFFIX |= dict.fromkeys(("conll", "tsv", "txt"), "columns")
_HALF_A_PAIR = "holds half of a surrogate pair, which no file can store. Remove it."
_HAS: dict[str, Callable[[Document], object]] = {
    "unknown stretches": lambda d: d.unknown,
    "scores": lambda d: any(e.score is not None for e in d.entities),
    "meta": lambda d: d.meta,
    "ids": lambda d: d.id is not None,
}


def write(
    documents: Iterable[Document], path: StrPath, *, format: str | None = None, scheme: str | None = None
) -> None:
    """Write documents so that `read` gives them back, warning of whatever the format cannot hold.

    `format` is jsonl, columns, doccano, label-studio or brat (a folder), and by default follows the suffix.
    `scheme` is for columns: bio, iob1, bioes, bmes, bilou or bmewo. A last suffix such as .gz compresses.
    """
    format, scheme = choose_format(path, format, scheme)
    listed = [check_document(document, index) for index, document in enumerate(documents)]
    notes = Notes()
    places = [locate(document, index) for index, document in enumerate(listed)]
    save(listed, places, path, format, scheme, notes)
    notes.warn()


def choose_format(path: StrPath, format: str | None, scheme: str | None) -> tuple[str, str]:
    suffix = plain_name(path).suffix.lower().lstrip(".")
    if suffix in ("zip", "tar", "xlsx", "csv", "ann"):
        raise SettingError(
            f"{path}: .{suffix} files cannot be written. Try .jsonl, .jsonl.gz, .tsv, or a folder for brat."
        )
    implied = _BY_SUFFIX.get(suffix, "jsonl")
    writable = [*(name for name, known in FORMATS.items() if known.write), "brat", *SCHEMES]
    format = format_named(format, writable) if format else "columns" if scheme else implied
    if format in SCHEMES:
        format, implied = "columns", format
    if scheme and format != "columns":
        raise SettingError(f"{format} has no tag scheme. Leave it out, or write columns.")
    return format, scheme_named(scheme or (implied if implied in SCHEMES else "bio"))


def save(
    documents: Sequence[Document],
    places: Sequence[str],
    path: StrPath,
    format: str,
    scheme: str,
    notes: Notes,
) -> None:
    for what in FORMATS[format].cannot_hold:
        for document, place in zip(documents, places, strict=True):
            if _HAS[what](document):
                notes.add(f"documents whose {what} the {format} format cannot hold, written without", place)
    if format == "brat":
        _save_folder(brat.files(documents, places, notes), path)
        return
    blocks = _blocks(documents, places, FORMATS[format], scheme, notes)
    if path == "-":
        sys.stdout.buffer.write(b"".join(blocks))
        sys.stdout.buffer.flush()
        return
    suffix = Path(path).suffix.lower()
    packing: Any = suffix[1:] if suffix in COMPRESSED else None
    with replacing(path) as scratch, xopen(scratch, "wb", threads=0, format=packing) as file:
        for block in blocks:
            file.write(block)


def _blocks(
    documents: Sequence[Document], places: Sequence[str], format: Format, scheme: str, notes: Notes
) -> Iterator[bytes]:
    assert format.write
    (opening, between, closing), begun = format.frame, False
    yield opening
    for document, place in zip(documents, places, strict=True):
        try:
            block = format.write(document, place, scheme, notes)
        except (DataError, UnicodeError) as error:
            raise DataError(f"{place}: {error if isinstance(error, DataError) else _HALF_A_PAIR}") from error
        if block:
            yield between + block if begun else block
            begun = True
    yield closing if begun else closing.lstrip()


def _save_folder(files: Iterable[tuple[str, str, str]], path: StrPath) -> None:
    target = Path(path).resolve()
    try:
        if path == "-" or (target.exists() and (not is_folder(target) or any(target.iterdir()))):
            raise MingshiError(f"{path}: brat is written as a folder. Name a new or empty one.")
        scratch = target.with_name(f".unfinished-{secrets.token_hex(4)}")
        scratch.mkdir(parents=True)
        try:
            for name, text, place in files:
                try:
                    (scratch / name).write_bytes(text.encode())
                except UnicodeError as error:
                    raise DataError(f"{place}: {_HALF_A_PAIR}") from error
            if target.exists():
                target.rmdir()
            scratch.rename(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise MingshiError(describe(error, "written", str(path))) from error
