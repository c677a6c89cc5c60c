"""Kernels' machine code on disk, in place of Numba's cache.

Numba's passes over a folder that it cannot write, trusts one that anybody can, and keeps an index that
processes started together can garble. Here a file is named for all that its code depends on, and there is
no index.
"""

import hashlib
import os
import pickle
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

from mingshi.errors import MingshiError
from mingshi.files import replacing

_HERE = Path(__file__)
_PACKAGE = _HERE.parents[1]
# Kernels in other files inline these files' subroutines, or read their named tuples.
_SHARED_SOURCES = (
    *("compute/jit.py", "compute/simd.py", "compute/hashing.py"),
    *("chain/lanes.py", "chain/transitions.py"),
)


class KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # Now, and not at the first call: an upgrade may replace the files under a running process.
        self._shared = tuple(_source(_PACKAGE / name) for name in _SHARED_SOURCES)
        self._own = _source(function.__code__.co_filename)

    def load_overload(self, signature: Any, context: Any) -> Any:
        machine = _machine(context.codegen().magic_tuple(), self._shared)
        name = self._name(machine, signature)
        for folder in _folders():
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                if content := _read_if_safe(folder / name):
                    return CompileResult._rebuild(context, *pickle.loads(content))
        _announce_compiling(machine)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals or (folder := _writable_folder()) is None:
            return
        name = self._name(_machine(compiled.codegen.magic_tuple(), self._shared), signature)
        with suppress(MingshiError), replacing(folder / name) as scratch:  # A full disk stops no tagging.
            scratch.chmod(0o644)
            scratch.write_bytes(serialize.dumps(compiled._reduce()))

    def _name(self, machine: str, signature: Any) -> str:
        function = self._function
        constants = [
            item for item in function.__globals__.items() if isinstance(item[1], int | float | np.number)
        ]
        facts = self._own, constants, list(map(str, signature))
        return f"{machine}-{function.__name__}-{_digest(repr(facts).encode())}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def _source(path: str | Path) -> str:
    return _digest(Path(path).read_bytes())


@cache
def _machine(processor: tuple[str, ...], sources: tuple[str, ...]) -> str:
    """What all kernels depend on."""
    return _digest(repr((processor, sys.version, numba.__version__, np.__version__, sources)).encode())


def _folders() -> Iterator[Path]:
    """Where kernels may be, best first."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "mingshi")
    else:
        yield _HERE.parent / "__pycache__" / "kernels"
        yield Path(user_cache_dir("mingshi", False), "kernels")
    with suppress(OSError):  # There may be no temporary folder.
        yield Path(tempfile.gettempdir(), f"mingshi-kernels-{_user()}")


def _user() -> int:
    return os.geteuid() if os.name == "posix" else 0


def _is_safe(facts: os.stat_result) -> bool:
    """Whether only those can write it who could change this package anyway. Windows does not say."""
    trusted = facts.st_uid in (0, _user(), _HERE.stat().st_uid)
    return os.name != "posix" or (trusted and not facts.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


def _read_if_safe(path: Path) -> bytes | None:
    if not _is_safe(path.parent.lstat()):
        return None
    with path.open("rb") as file:
        return file.read() if _is_safe(os.fstat(file.fileno())) else None


def _writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(0o755, parents=True, exist_ok=True)
            if _is_safe(folder.lstat()):
                tempfile.TemporaryFile(dir=folder).close()
                return folder
    return None


@cache
def _announce_compiling(machine: str) -> None:
    """A terminal hears of every wait. A log hears of the first run only."""
    folder = _writable_folder()
    if sys.stderr is None or (folder and any(folder.glob(f"{machine}-*")) and not sys.stderr.isatty()):
        return
    keeping = (
        "It keeps the result for later runs."
        if folder
        else "To keep the result, set NUMBA_CACHE_DIR to a folder that only you can write."
    )
    print(f"mingshi is compiling for this CPU. {keeping}", file=sys.stderr)
