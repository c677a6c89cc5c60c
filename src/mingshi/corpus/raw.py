"""Text without labels, read lazily."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from mingshi.corpus import folders, parts, public
from mingshi.corpus.formats import native, pku, rows, yedda
from mingshi.corpus.loading import load
from mingshi.corpus.reading import Notes, Options
from mingshi.corpus.source import StrPath, display_name, is_folder, open_text, plain_name
from mingshi.document import Document
from mingshi.errors import DataError, SettingError, describe, quote, warn

SUFFIXES = (".txt", ".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".pq": "parquet"}
REJECTS_SUFFIX, UNFINISHED_SUFFIX = ".rejects.jsonl", ".unfinished"  # What a bulk run leaves beside it.

_IN_FOLDERS = (*SUFFIXES, ".conll", ".bio", ".bmes", ".bioes", ".iob2")
_RECORD = re.compile(r'\s*\{\s*"')
_SPREAD_JSON = re.compile(r'\s*(\[\s*\{\s*".*|\[\s*\{?|\{)\s*')
_JUDGED_LINES, _JUDGED_LENGTH = 200, 2000


def raw_texts(
    source: StrPath, *, format: str | None = None, encoding: str | None = None
) -> Iterable[Document]:
    """The texts of a file, a folder, an archive or standard input ("-"), with no entities.

    Plain text has a document to a line, blank or not, and JSON Lines one to a record. Both are read as they
    are asked for, at any size. A labelled corpus gives its texts, and a split one only its training set's.
    `format` is "text" or "jsonl", for a file whose content misleads.
    """
    if format not in (None, "text", "jsonl"):
        raise SettingError(f"{quote(str(format))} is not a format of raw input. Choose text or jsonl.")
    path, part = parts.named_part(public.resolve(source))
    if folders.is_archive_file(path):
        yield from _unlabelled(source, format, encoding)
        return
    if part != parts.ALL and ((found := parts.parts_of(path)) or part):
        path = found[parts.choose(part, found, path)]
        if part is None:
            warn(f"{source}: is a split corpus, so only {path} is read. {source}:all is the whole folder.")
    for file in files_under(Path(path), () if format else _IN_FOLDERS) if is_folder(path) else [path]:
        yield from _read_file(file, format, encoding)


def _read_file(path: StrPath, format: str | None, encoding: str | None) -> Iterator[Document]:
    name, is_table = display_name(path), not format and suffix_of(path) in TABLE_SUFFIXES
    remedy = f"Make JSON Lines of it with `mingshi tag -i {name} -o texts.jsonl`"
    if is_table and TABLE_SUFFIXES[suffix_of(path)] == "parquet":
        raise DataError(f"{name}: is a table. {remedy}.")
    with open_text(path, encoding) as rest:
        head = list(islice(rest, _JUDGED_LINES))
        lines, first = chain(head, rest), next(filter(str.strip, head), "")
        if not format and _is_labelled([line[:_JUDGED_LENGTH] for line in head], first):
            if not Path(path).is_file():
                raise DataError(f"{name}: is a labelled corpus. Name it as a file, or add --format text.")
            yield from _unlabelled(path, None, encoding)
        elif is_table:
            raise DataError(f"{name}: is a table. {remedy}, or take each line as it is with --format text.")
        elif (format or raw_format(path, first)) == "text":
            yield from map(Document, lines)
        else:
            yield from _records(lines, name)


def _is_labelled(head: list[str], first: str) -> bool:
    """Whether the lines are in a format whose tags or marks would pass for text."""
    if _RECORD.match(first):
        return False
    text = "\n".join(head)
    return bool(_SPREAD_JSON.fullmatch(first)) or any(
        (rows.mostly_rows(head), pku.looks_like(text), yedda.looks_like(text))
    )


def _unlabelled(path: StrPath, format: str | None, encoding: str | None) -> list[Document]:
    notes = Notes()
    documents = load(path, Options(format, encoding), notes).documents
    for kind in [kind for kind in notes.cases if not kind.startswith("files")]:
        del notes.cases[kind]  # What is wrong with the labels does not matter here.
    notes.warn()
    return [Document(document.text, id=document.id, meta=document.meta) for document in documents]


def _records(lines: Iterable[str], name: str) -> Iterator[Document]:
    for number, line in enumerate(lines, 1):
        if line := line.strip().lstrip("\ufeff"):
            try:
                yield native.raw_record(line)
            except DataError as error:
                raise DataError(f"{name}, line {number}: {error}") from error


def suffix_of(path: StrPath) -> str:
    return plain_name(path).suffix.lower()


def raw_format(path: StrPath, first_line: str) -> str:
    """Whether a file of lines is "text" or "jsonl"."""
    if _SPREAD_JSON.fullmatch(first_line):
        raise DataError(
            f"{display_name(path)}: is JSON, but not one record to a line. Make it so with "
            "`mingshi convert FILE -o FILE.jsonl`, or take it as plain text with --format text."
        )
    return "jsonl" if suffix_of(path) in (".jsonl", ".ndjson") or _RECORD.match(first_line) else "text"


def files_under(folder: Path, suffixes: Collection[str]) -> list[StrPath]:
    """The files with these suffixes, or with any if none is given, in the order of their names."""

    def refuse(error: OSError) -> None:
        raise DataError(f"{describe(error, 'read', error.filename)} Check the path.") from error

    def is_data(name: str) -> bool:  # Hidden files, Spark's markers and our own by-products are not.
        return not name.startswith((".", "_")) and not name.endswith((REJECTS_SUFFIX, UNFINISHED_SUFFIX))

    files: list[Path] = []
    others: list[Path] = []
    for parent, inner, names in os.walk(folder, onerror=refuse):
        others += [Path(parent, name) for name in inner + names if not is_data(name)]
        inner[:] = filter(is_data, inner)
        others += filter(Path.is_symlink, (Path(parent, name) for name in inner))  # It may lead in a circle.
        for file in (Path(parent, name) for name in filter(is_data, names)):
            (files if not suffixes or suffix_of(file) in suffixes else others).append(file)
    if not files:
        kind = f" that ends in {', '.join(suffixes)}. Give --format" if suffixes else ""
        raise DataError(f"{folder}: holds no file{kind}.")
    if others:
        warn(f"files and folders that are not input, passed over: {len(others):,}. See {min(others)}.")
    return [*sorted(files)]
