"""A folder or archive that is split into train, dev and test. Its parts are never mixed unasked."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from mingshi.corpus import folders, public, source
from mingshi.corpus.reading import Notes
from mingshi.corpus.source import StrPath
from mingshi.errors import DataError

ALL = "all"

_PART = re.compile(
    r"(?i)(?<![a-z])(?:(?P<train>train(?:ing)?|训练集|訓練集)|(?P<test>test(?:ing|b)?|测试集|測試集)"
    r"|(?P<dev>dev(?:el)?|e?val|valid(?:ation)?|testa|验证集|驗證集|开发集))(?![a-z])"
)


def named_part(path: StrPath) -> tuple[StrPath, str | None]:
    """The path and the part in a name such as "data.zip:test". A file of that very name wins."""
    whole, _, part = os.fspath(path).rpartition(":")
    if part in (*_PART.groupindex, ALL) and not os.path.lexists(path) and os.path.lexists(whole):
        return whole, part
    return path, None


def parts_of(path: StrPath) -> dict[str, str]:
    """A name to read each part of a split folder or archive by. Empty for all else."""
    name = os.fspath(path)
    if public.terms(path):
        return {}
    if source.is_folder(path):
        homes = _divide(folders.names_in(Path(path)), name)
        return {part: str(Path(path, home)) for part, home in homes.items()}
    files = folders.in_archive(source.whole_blocks(path), name) if folders.is_archive_file(path) else {}
    return {part: f"{name}:{part}" for part in _divide(files, name)}


def select(files: folders.Files, part: str | None, name: str, notes: Notes) -> folders.Files:
    """The files of one part, or all of them if they are not split."""
    if part == ALL or not (homes := _divide(files, name)):
        return files
    wanted, chosen = choose(part, homes, name), {}
    kind = f"files outside the {wanted} part of a split corpus, left out"
    for file, blocks in files.items():
        if _lies_in(file, homes[wanted]):
            chosen[file] = blocks
        elif part is None or not any(_lies_in(file, home) for home in homes.values()):
            notes.add(kind, f"{name}/{file}", f"write {name}:dev, {name}:test or {name}:all for others")
    return chosen


def choose(part: str | None, parts: Collection[str], name: StrPath) -> str:
    """As with a public corpus, no part means train, and dev stands in for a missing test."""
    wanted = "dev" if part == "test" and part not in parts else part or "train"
    if wanted not in parts:
        raise DataError(f"{name}: has no {part or wanted} part. Name one of its files, or {name}:all.")
    return wanted


def _lies_in(file: str, home: str) -> bool:
    return file in (home, _brat_text(home)) or file.startswith(f"{home}/")


def _brat_text(file: str) -> str | None:
    return file.removesuffix(".ann") + ".txt" if file.endswith(".ann") else None


def _divide(files: Iterable[str], name: str) -> dict[str, str]:
    """Each part's file or folder, if there are two parts or more."""
    paths = []
    for file in files:
        if _PART.search(file):
            paths.append(file.split("/"))
        elif file.lower().endswith(".ann"):
            return {}  # A brat collection, in which a document may be about a train or a test.
    homes: dict[str, set[str]] = {}
    # A folder around all the parts may have any name.
    shared = len(os.path.commonprefix(paths))  # noqa: RUF071 - these are lists of names
    for steps in paths:
        for depth, step in enumerate(steps[shared:], shared + 1):
            if words := list(_PART.finditer(step)):
                homes.setdefault(str(words[-1].lastgroup), set()).add("/".join(steps[:depth]))
                break
    if len(homes) < 2:
        return {}
    for rivals in homes.values():
        rivals -= set(map(_brat_text, rivals))
        if len(rivals) > 1:
            first, second, *_ = sorted(rivals)
            raise DataError(
                f"{name}: holds both {first} and {second}. Name the files to use, or {name}:all for them all."
            )
    return {part: homes[part].pop() for part in ("train", "dev", "test") if part in homes}
