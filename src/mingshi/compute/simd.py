"""Explicit float32 vectors for kernels, as generic LLVM code that any CPU can run.

A *vector* has LANES floats and a *tile* is TILE vectors. Arithmetic repeats a narrower operand to fit the
widest. Arrays must be contiguous float32, and are indexed by flat, unchecked offsets.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from mingshi.compute.jit import Floats

LANES = 16
TILE = 4
EXP_FLOOR = 1e-25  # The least that `exp` returns, which keeps slow denormal numbers out.

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)

# Freeing one large block teaches glibc to keep such blocks. Else it unmaps our buffers after every batch.
np.empty(30 << 20, np.uint8)


def padded(count: int, unit: int = LANES) -> int:
    return -(-count // unit) * unit


def aligned(*shape: int, zero: bool = False) -> Floats:
    """A float32 array that starts on a cache line."""
    size = math.prod(shape)
    raw = (np.zeros if zero else np.empty)(size + LANES, np.float32)
    skip = -raw.ctypes.data // 4 % LANES
    return raw[skip : skip + size].reshape(shape)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


def _shuffle(builder: Any, left: Any, right: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT, len(picks)), list(picks)))


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    if not isinstance(value.type, ir.VectorType):
        value = builder.insert_element(ir.Constant(ir.VectorType(_FLOAT, 1), None), value, _INT(0))
    return _shuffle(builder, value, value, [lane % value.type.count for lane in range(lanes)])


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _load(builder: Any, address: Any, lanes: int) -> Any:
    return builder.load(builder.bitcast(address, ir.VectorType(_FLOAT, lanes).as_pointer()), align=4)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=4)


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _reader(lanes: int, read: Callable[[Any, Any], Any]) -> Any:
    def typer(_: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, __: Any, values: Any) -> Any:
            return read(builder, _address(context, builder, array, *values))

        return (Vector(lanes)(array, types.intp), emit) if _is_flat(array) else None

    return intrinsic(typer)


def _spread(builder: Any, address: Any) -> Any:
    parts = [_repeat(builder, builder.load(builder.gep(address, [_INT(k)])), LANES) for k in range(TILE)]
    while len(parts) > 1:
        joined = range(2 * parts[0].type.count)
        parts = [_shuffle(builder, a, b, joined) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


load = _reader(LANES, lambda builder, address: _load(builder, address, LANES))
load_tile = _reader(TILE * LANES, lambda builder, address: _load(builder, address, TILE * LANES))
spread = _reader(TILE * LANES, _spread)  # TILE neighbouring floats, each filling one vector of a tile.


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, __: Any, values: Any) -> None:
        _store(builder, _address(context, builder, array, *values[:2]), values[2])

    return (types.none(array, types.intp, value), emit) if _is_flat(array) else None


def _lanewise(function: Any, operation: Callable[..., Any], lanes: int = LANES) -> Any:
    """Teach Numba that `function` applies `operation` to each lane of its vectors and numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value if isinstance(kind, Vector) else context.cast(builder, value, kind, types.float32)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return operation(builder, *(_repeat(builder, x, signature.return_type.lanes) for x in operands))

    builtin = function.__module__ == "_operator"

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, _: Any) -> Any:
            widths = [kind.lanes for kind in arguments if isinstance(kind, Vector)]
            return Vector(max([lanes, *widths]))(*arguments) if widths or not builtin else None

    infer_global(function)(Typing)
    for pattern in [(Vector, types.Any), (types.Number, Vector)] if builtin else [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(emit)
    return function


def _define(operation: Callable[..., Any], lanes: int = LANES) -> Any:
    def only_in_kernels(*_: Any) -> Any:
        raise TypeError("vector operations exist only inside kernels")

    only_in_kernels.__name__ = only_in_kernels.__qualname__ = f"{operation.__name__}_{lanes}"
    globals()[only_in_kernels.__name__] = only_in_kernels  # Numba looks a function up by its name.
    return _lanewise(only_in_kernels, operation, lanes)


def _constant(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def _same(_: Any, x: Any) -> Any:
    return x


def _if_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return _if_greater(builder, a, b, a, b)


def _call(builder: Any, name: str, *operands: Any) -> Any:
    result = operands[0].type
    kind = ir.FunctionType(result, [result] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{result.count}f32")
    return builder.call(function, operands)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, "fmuladd", a, b, c)


def _sqrt(builder: Any, x: Any) -> Any:
    return _call(builder, "sqrt", x)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    total = _constant(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _fma(builder, total, x, _constant(x, coefficient))
    return total


def _exp(builder: Any, x: Any) -> Any:
    # exp(x) = 2**n * exp(x - n ln 2). Adding 1.5 * 2**23 rounds to n and leaves it in the low bits.
    x = _maximum(builder, x, _constant(x, math.log(EXP_FLOOR)))
    rounder = _constant(x, 1.5 * 2**23 + 127)
    shifted = _fma(builder, x, _constant(x, 1 / math.log(2)), rounder)
    rest = _fma(builder, builder.fsub(shifted, rounder), _constant(x, -math.log(2)), x)
    bits = builder.bitcast(shifted, ir.VectorType(_INT, x.type.count))
    power = builder.bitcast(builder.shl(bits, _constant(bits, 23)), x.type)
    return builder.fmul(power, _polynomial(builder, rest, [1 / math.factorial(k) for k in range(7)]))


def _log(builder: Any, x: Any) -> Any:
    # log(m * 2**n) = n ln 2 + 2 atanh((m - 1) / (m + 1)), with m near 1. For positive, normal x.
    bits = builder.bitcast(x, ir.VectorType(_INT, x.type.count))
    root_half = int(np.float32(0.5**0.5).view(np.int32))
    n = builder.ashr(builder.sub(bits, _constant(bits, root_half)), _constant(bits, 23))
    m = builder.bitcast(builder.sub(bits, builder.shl(n, _constant(bits, 23))), x.type)
    z = builder.fdiv(builder.fsub(m, _constant(x, 1)), builder.fadd(m, _constant(x, 1)))
    series = _polynomial(builder, builder.fmul(z, z), [2 / k for k in (1, 3, 5, 7, 9)])
    return _fma(builder, builder.sitofp(n, x.type), _constant(x, math.log(2)), builder.fmul(z, series))


_lanewise(operator.add, ir.IRBuilder.fadd)
_lanewise(operator.sub, ir.IRBuilder.fsub)
_lanewise(operator.mul, ir.IRBuilder.fmul)
_lanewise(operator.truediv, ir.IRBuilder.fdiv)
vector = _define(_same)
tile = _define(_same, TILE * LANES)
if_greater = _define(_if_greater)  # if_greater(a, b, then, otherwise)
maximum = _define(_maximum)  # The second operand wins a tie or a NaN.
fma = _define(_fma)
sqrt = _define(_sqrt)
exp = _define(_exp)
log = _define(_log)


def _folder(operation: Callable[..., Any], lanes: int) -> Any:
    def typer(_: Any, wide: Any) -> Any:
        def emit(__: Any, builder: Any, ___: Any, values: Any) -> Any:
            x = values[0]
            while (half := x.type.count // 2) >= lanes:
                x = operation(builder, *(_shuffle(builder, x, x, range(k, k + half)) for k in (0, half)))
            return x if lanes > 1 else builder.extract_element(x, _INT(0))

        return (Vector(lanes) if lanes > 1 else types.float32)(wide), emit

    return intrinsic(typer)


fold_sum = _folder(ir.IRBuilder.fadd, LANES)  # A tile's vectors, added up.
fold_max = _folder(_maximum, LANES)
total = _folder(ir.IRBuilder.fadd, 1)  # All lanes, added up.


def _transposer(gather: bool) -> Any:
    def typer(_: Any, matrix: Any, rows: Any, column: Any, square: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, __: Any, values: Any) -> None:
            far, near = [], []
            for lane in range(LANES):
                row = builder.load(_address(context, builder, rows, values[1], _INT(lane)))
                far.append(_address(context, builder, matrix, values[0], builder.add(row, values[2])))
                near.append(
                    builder.gep(_address(context, builder, square, *values[3:]), [_INT(lane * LANES)])
                )
            parts = [_load(builder, address, LANES) for address in (far if gather else near)]
            # Zipping the first half of the rows with the second, log2(LANES) times, is a transposition.
            half = LANES // 2
            zips = [[base + k // 2 + k % 2 * LANES for k in range(LANES)] for base in (0, half)]
            for _ in range(LANES.bit_length() - 1):
                parts = [_shuffle(builder, parts[k], parts[k + half], z) for k in range(half) for z in zips]
            for address, part in zip(near if gather else far, parts, strict=True):
                _store(builder, address, part)

        return types.none(matrix, rows, types.intp, square, types.intp), emit

    return intrinsic(typer)


# (matrix, rows, column, square, offset): lane l of square vector k is matrix.flat[rows[l] + column + k].
rows_to_lanes = _transposer(gather=True)
lanes_to_rows = _transposer(gather=False)
