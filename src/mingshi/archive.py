"""The container of a model: a zip of JSON and safetensors, with a format version and CRC-32 checksums."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from mingshi.errors import ModelError, describe

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 4 << 30
_MAX_HEADER_BYTES = 256 << 20
_HEADER, _ARRAYS = "mingshi.json", "arrays.safetensors"

Arrays = dict[str, NDArray[Any]]
Content = TypeVar("Content")

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError),
    *(msgspec.MsgspecError, safetensors.SafetensorError, LookupError, ValueError, TypeError, OverflowError),
)


class _Part(Protocol):
    def dump(self) -> Arrays: ...


class _Header(msgspec.Struct):
    format_version: int
    content: msgspec.Raw = msgspec.Raw(b"null")


def dumps(content: Any, arrays: Arrays, *, compress: bool = True) -> bytes:
    """The same content always gives the same bytes. Compressing takes most of the time."""
    header = msgspec.json.encode(_Header(FORMAT_VERSION, msgspec.Raw(msgspec.json.encode(content))))
    tensors = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    buffer, method = io.BytesIO(), zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(buffer, "w") as container:
        for name, data in ((_HEADER, header), (_ARRAYS, tensors)):
            container.writestr(zipfile.ZipInfo(name), data, method, compresslevel=1)
    return buffer.getvalue()


def load(
    source: str | os.PathLike[str] | bytes, restore: Callable[[msgspec.Raw, Arrays], Content]
) -> Content:
    """Unpack a file, or what `dumps` made, and hand it to `restore`, whose failures also count as damage."""
    name = "the model" if isinstance(source, bytes) else os.fspath(source)
    try:
        stream = io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")  # noqa: SIM115
    except OSError as error:
        raise ModelError(describe(error, "read", name)) from error
    try:
        with stream:
            return restore(*_unpack(stream, name))
    except _DAMAGE as error:
        raise ModelError(
            f"{name}: is damaged, or is not a mingshi model ({error}). Copy it again, or train it again."
        ) from error


def _unpack(stream: IO[bytes], name: str) -> tuple[msgspec.Raw, Arrays]:
    with zipfile.ZipFile(stream) as container:

        def member(member_name: str, limit: int) -> bytes:
            info = container.getinfo(member_name)
            require(info.file_size <= limit, f"size: more than {limit >> 20} MiB unpacked")
            require(info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "compression")
            with container.open(info) as packed:
                return packed.read(info.file_size)

        header = msgspec.json.decode(member(_HEADER, _MAX_HEADER_BYTES), type=_Header)
        if header.format_version > FORMAT_VERSION:
            raise ModelError(
                f"{name}: has format version {header.format_version}, and this mingshi reads up to "
                f"{FORMAT_VERSION}. Upgrade mingshi."
            )
        return header.content, safetensors.numpy.load(member(_ARRAYS, MAX_UNPACKED_BYTES))


def require(condition: object, what: str) -> None:
    """Kernels do not check bounds, so whatever they index with must pass through here."""
    if not condition:
        raise ValueError(f"bad {what}")


def narrow(array: NDArray[Any]) -> NDArray[Any]:
    """Non-negative integers in the smallest type that holds them."""
    return array.astype(np.min_scalar_type(int(array.max(initial=0))))


def ids(arrays: Arrays, name: str, below: int = 1 << 32) -> NDArray[np.uint32]:
    """The reverse of `narrow`, for a flat array."""
    array = arrays[name]
    require(array.ndim == 1 and array.dtype.kind == "u" and (not array.size or array.max() < below), name)
    return array.astype(np.uint32)


def halved(array: NDArray[np.float32]) -> NDArray[Any]:
    """Floats in 16 bits, if that loses nothing."""
    half = np.clip(array, -6e4, 6e4).astype(np.float16)
    return half if (half == array).all() else array


def floats(arrays: Arrays, name: str, *shape: int) -> NDArray[np.float32]:
    require(arrays[name].shape == shape and arrays[name].dtype in (np.float16, np.float32), name)
    array = arrays[name].astype(np.float32, copy=False)
    require((abs(array) < 1e20).all(), name)
    return array


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def nest_parts(**parts: _Part | None) -> Arrays:
    """The arrays of each part that is present, under its name."""
    arrays: Arrays = {}
    for name, part in parts.items():
        if part is not None:
            arrays |= nest(name, part.dump())
    return arrays


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(f"{prefix}."): a for name, a in arrays.items() if name.startswith(f"{prefix}.")}
