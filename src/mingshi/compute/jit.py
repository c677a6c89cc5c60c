"""The one way that a function becomes a kernel, and the array types that kernels take."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Ids = NDArray[np.uint32]
Keys = NDArray[np.uint64]
Bools = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts, whose atomics cost more than a short loop.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SHARED_SOURCES = ("compute/jit.py", "compute/simd.py", "compute/hashing.py", "chain/lanes.py")


@cache
def _shared_stamp() -> str:
    package = Path(__file__).parents[1]
    return f"{zlib.crc32(b''.join((package / name).read_bytes() for name in _SHARED_SOURCES)):08x}"


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk."""
    # Numba only watches a kernel's own file, so the cache's name must carry the files it inlines.
    function.__qualname__ += f"_{_shared_stamp()}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder can be written: compile in each process.
        compiled.enable_caching()
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. If another file calls it, list it in `_SHARED_SOURCES`."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))
