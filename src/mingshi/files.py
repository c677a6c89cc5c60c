"""Output files that appear whole or not at all."""

import os
import secrets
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
    target = Path(path)
    if target.is_dir():
        raise MingshiError(f"{path}: is a folder. Name a file to write.")
    if target.exists() and not target.is_file():  # A pipe or a device must not be renamed over.
        yield target
        return
    target = target.resolve()
    scratch = target.with_name(f".unfinished-{secrets.token_hex(4)}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise MingshiError(describe(error, "written", path)) from error


def refuse_overwrite(output: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> None:
    """Stop a command from writing its result over one of its own inputs."""
    for source in filter(None, inputs):
        if Path(output).is_file() and os.path.exists(source) and Path(output).samefile(source):  # noqa: PTH110
            raise MingshiError(f"{output}: is also an input. Choose another name for the output.")
