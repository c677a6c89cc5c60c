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
    wanted = choose(part, homes, name)
    for file in files:
        found = _home(file)
        if found is None or (part is None and found[0] != wanted):
            detail = f"write {name}:dev, {name}:test or {name}:all for others"
            notes.add(
                f"files outside the {wanted} part of a split corpus, left out", f"{name}/{file}", detail
            )
    return {file: blocks for file, blocks in files.items() if (_home(file) or [""])[0] == wanted}


def choose(part: str | None, parts: Collection[str], name: StrPath) -> str:
    """As with a public corpus, no part means train, and dev stands in for a missing test."""
    wanted = "dev" if part == "test" and part not in parts else part or "train"
    if wanted not in parts:
        raise DataError(f"{name}: has no {part} part. Name one of its files.")
    return wanted


def _home(file: str) -> tuple[str, str] | None:
    """A file's part, and the file or folder whose name says so."""
    steps = file.split("/")
    for depth, step in enumerate(steps, 1):
        if len(parts := {str(word.lastgroup) for word in _PART.finditer(step)}) == 1:
            return parts.pop(), "/".join(steps[:depth])
    return None


def _divide(files: Iterable[str], name: str) -> dict[str, str]:
    """Each part's file or folder, if there is a train part and another."""
    homes: dict[str, set[str]] = {}
    for file in files:
        if found := _home(file):
            homes.setdefault(found[0], set()).add(found[1])
        elif file.lower().endswith(".ann"):
            return {}  # A brat collection, in which a document may be about a train or a test.
    if "train" not in homes or len(homes) < 2:
        return {}
    for rivals in homes.values():
        rivals -= {home.removesuffix(".ann") + ".txt" for home in rivals if home.endswith(".ann")}
        if len(rivals) > 1:
            first, second, *_ = sorted(rivals)
            raise DataError(
                f"{name}: holds both {first} and {second}. Name the files to use, or {name}:all for them all."
            )
    return {part: homes[part].pop() for part in ("train", "dev", "test") if part in homes}
