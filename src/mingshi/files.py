"""Output files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mingshi.errors import MingshiError, describe


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that takes the place of `path` if the block succeeds.

    The scratch file is made on entry, so a path that cannot be written fails before the work starts.
    """
    with _scratch_for(path) as (scratch, target):
        yield scratch
        if scratch != target:
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)


def refuse_unwritable(path: str | os.PathLike[str]) -> None:
    """Fail now if `replacing` would. Before long work, this leaves no scratch file for a kill to strand."""
    with _scratch_for(path):
        pass


@contextmanager
def _scratch_for(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    target = Path(path)
    if target.is_dir():
        raise MingshiError(f"{path}: is a folder. Name a file to write.")
    if target.exists() and not target.is_file():  # A pipe or a device must not be renamed over.
        yield target, target
        return
    target = target.resolve()
    scratch = target.with_name(f".unfinished-{os.urandom(4).hex()}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        try:
            yield scratch, target
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise MingshiError(describe(error, "written", path)) from error


def refuse_overwrite(output: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> None:
    """Stop a command from writing its result over one of its own inputs."""
    for source in filter(None, inputs):
        if Path(output).is_file() and os.path.exists(source) and Path(output).samefile(source):  # noqa: PTH110
            raise MingshiError(f"{output}: is also an input. Choose another name for the output.")
