"""The one way that a function becomes a kernel, and the array types that kernels take."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Ids = NDArray[np.uint32]
Keys = NDArray[np.uint64]
Bools = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they do without reference counts, which cost more than a short loop.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SHARED_SOURCES = ("compute/jit.py", "compute/simd.py", "compute/hashing.py", "chain/lanes.py")


@cache
def _shared_stamp() -> str:
    package = Path(__file__).parents[1]
    return f"{zlib.crc32(b''.join((package / name).read_bytes() for name in _SHARED_SOURCES)):08x}"


@cache
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("mingshi is compiling for this CPU. It keeps the result for later runs.", file=sys.stderr)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own version first imports its whole compiler, and SciPy, which doubles our start-up.
        with suppress(OSError):
            if (loaded := self._load_overload(signature, context)) is not None:
                return loaded
        _announce_compiling()
        return None


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk."""
    # Numba only watches a kernel's own file, so the cache's name must carry the files it inlines.
    function.__qualname__ += f"_{_shared_stamp()}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder can be written: compile in each process.
        compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. If another file calls it, list it in `_SHARED_SOURCES`."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))
