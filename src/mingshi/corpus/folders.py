"""Folders and archives, as named files that are read on demand. Nothing is ever extracted to disk."""

import io
import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from mingshi.corpus import source
from mingshi.corpus.source import StrPath
from mingshi.errors import DataError

Files = dict[str, Callable[[], Iterable[bytes]]]

MAX_FILES = 1_000_000

_FURNITURE = re.compile(r"(?i)(^|/)(\.[^/]|__MACOSX/)|(^|/)(readme|licen[cs]e|notice)(\.md|\.txt)?$|\.conf$")
_NO_CORPUS = {
    "[Content_Types].xml": "is an Excel or Word file. Save it as CSV or tab-separated text.",
    "mingshi.json": "is a model, not a corpus. Name the labelled data here, and the model with -m.",
}
_BROKEN = (zipfile.BadZipFile, tarfile.TarError, EOFError, OSError, RuntimeError, ValueError)


def is_archive_file(path: StrPath) -> bool:
    """False of a pipe, which would be used up by looking."""
    return os.path.isfile(path) and source.is_archive(next(source.read_blocks(path), b""))  # noqa: PTH113


def names_in(folder: Path) -> Iterator[str]:
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return (name for name in names if not _FURNITURE.search(name))


def in_folder(folder: Path) -> Files:
    paths = ((name, folder / name) for name in names_in(folder))
    return _listing(((n, p.stat().st_size, partial(source.read_blocks, p)) for n, p in paths), str(folder))


def in_archive(blocks: Iterable[bytes], name: str) -> Files:
    data = b"".join(blocks)
    members: list[tuple[str, int, Callable[[], object]]]
    try:
        if data.startswith(b"PK"):
            zipped = zipfile.ZipFile(io.BytesIO(data))
            members = [
                (i.filename, i.file_size, partial(zipped.open, i))
                for i in zipped.infolist()
                if not i.is_dir()
            ]
        else:
            tar = tarfile.TarFile(fileobj=io.BytesIO(data))
            members = [(i.name, i.size, partial(tar.extractfile, i)) for i in tar if i.isfile()]
    except _BROKEN as error:
        raise source.damaged(name, error) from error
    if mistaken := _NO_CORPUS.keys() & {member for member, _, _ in members}:
        raise DataError(f"{name}: {_NO_CORPUS[min(mistaken)]}")
    found = ((m.removeprefix("./"), size, partial(source.unpack, o, f"{name}/{m}")) for m, size, o in members)
    return _listing(found, name)


def _listing(members: Iterable[tuple[str, int, Callable[[], Iterable[bytes]]]], name: str) -> Files:
    files: Files = {}
    total = 0
    for member, size, blocks in members:
        if _FURNITURE.search(member):
            continue
        total += size
        if total > source.MAX_BYTES:
            raise source.too_large(name)
        if member in files or len(files) == MAX_FILES:
            cause = f"two files named {member}" if member in files else f"more than {MAX_FILES:,} files"
            raise DataError(f"{name}: holds {cause}. Read it in parts.")
        files[member] = blocks
    return {member: files[member] for member in sorted(files, key=_natural_order)}


def _natural_order(name: str) -> str:
    """2.ann comes before 10.ann."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name)
