"""A small builder of ONNX graphs. Each block of a network writes its own part with it.

Tracing would fix a loop at one length, and would hide what is constant. ONNX Runtime works out constant
expressions when it loads a graph, so the file holds each weight once, as PyTorch names and shapes it.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from mingshi.compute.jit import Floats
from mingshi.errors import MingshiError
from mingshi.neural.layout import Feed

Value = str  # The name of a tensor in a graph.
FLOAT, LONG, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
OPSET, _IR_VERSION = 20, 9
_MOST, _ZERO = 127, np.uint8(128)  # As a byte, an input is _ZERO + up to _MOST steps either way.
_ERROR, _QUANTISED_ERROR = 1e-3, 0.5  # The most that an export may differ by, as a share of its output.
_MICROSOFT = "com.microsoft"  # The operators that ONNX Runtime adds.
_BYTES, _SCALES, _BALANCE = ".bytes", ".scales", ".balance"  # What a quantised weight adds to its name.


class Part(NamedTuple):
    """Some columns of every position's input: `matrix` itself, or if there are `rows`, those rows of it."""

    matrix: Value
    width: int
    rows: Value | None = None


class Graph:
    """`graph.Add(a, b)` adds a node. An operand is a Value, a weight of the network, or a constant.

    With `quantise`, `linear` and `look_up` keep their weights in 8 bits, and `linear` multiplies bytes. An
    input's scale is fixed or is its own row's, so no answer depends on the rest of the batch.
    """

    def __init__(self, network: torch.nn.Module, example: Feed, quantise: bool = False) -> None:
        self._example, self.quantise = example, quantise
        self._weight_names = {id(weight): name for name, weight in network.state_dict(keep_vars=True).items()}
        self._constants: dict[str, onnx.TensorProto] = {}
        self._balances: dict[str, Floats] = {}
        self._inputs: dict[str, onnx.ValueInfoProto] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._names = map("v{}".format, count())

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return lambda *operands, **attributes: self.node(operator, 1, *operands, **attributes)[0]

    def node(self, operator: str, outputs: int, *operands: Any, **attributes: Any) -> list[Value]:
        names = [next(self._names) for _ in range(outputs)]
        self._nodes.append(helper.make_node(operator, list(map(self.value, operands)), names, **attributes))
        return names

    def adopt(self, node: onnx.NodeProto) -> None:
        """Add a node from another graph, with the names that it has there."""
        self._nodes.append(node)

    def value(self, operand: Any) -> Value:
        if isinstance(operand, str):
            return operand
        if isinstance(operand, torch.Tensor):
            return self.constant(self._weight_names[id(operand)], operand.numpy(force=True))
        array = np.asarray(operand)
        array = array.astype({"f": np.float32, "i": np.int64}.get(array.dtype.kind, array.dtype))
        return self.constant(next(self._names), array)

    def constant(self, name: str, array: NDArray[Any]) -> Value:
        if name not in self._constants:
            self._constants[name] = numpy_helper.from_array(array, name)
        return name

    def look_up(self, table: torch.Tensor, rows: Value) -> Value:
        if not self.quantise:
            return self.Gather(table, rows)
        steps, scales = self._quantised(table, across=False)
        return self.Mul(self.Cast(self.Gather(steps, rows), to=FLOAT), self.Gather(scales, rows))

    def bounded(self, x: Value, bound: float) -> tuple[Value, Any]:
        """`x` cut off at plus and minus `bound`, in the form that `linear` then takes; and 0 in that form."""
        if self.quantise:
            return self.QuantizeLinear(x, bound / _MOST, _ZERO), _ZERO
        return self.Clip(x, -bound, bound), 0.0

    def balance(self, weight: torch.Tensor, reaches: Floats) -> None:
        """Before `linear`, given how far each input has been seen to reach. In a transformer a few dwarf
        the rest, and shifting part of their size into the weights halves the rounding error.
        """
        reaches = np.maximum(reaches, max(float(np.median(reaches)), 1e-6))
        largest = np.maximum(abs(weight.numpy(force=True)).max(axis=0), 1e-6)
        self._balances[self._weight_names[id(weight)]] = np.sqrt(largest / reaches)

    def linear(self, x: Value, weight: Any, bias: Any = None, bound: float | None = None) -> Value:
        """PyTorch's `linear`. With a `bound`, `x` has come from `bounded`."""
        if not self.quantise:
            product = self.MatMul(x, self.Transpose(weight))
            return product if bias is None else self.Add(product, bias)
        steps, scales = self._quantised(weight, across=True)
        if bound is not None:
            operands = (x, steps, bound / _MOST, scales, _ZERO, "", "" if bias is None else bias)
            return self.MatMulIntegerToFloat(*operands, domain=_MICROSOFT)
        if (name := self._weight_names[id(weight)]) in self._balances:
            x = self.Mul(x, self.constant(name + _BALANCE, self._balances[name]))
        reach = self.Max(self.ReduceMax(self.Abs(x), [-1]), 1e-12)
        product = self.Mul(self.linear(self.bounded(self.Div(x, reach), 1.0)[0], weight, bound=1.0), reach)
        return product if bias is None else self.Add(product, bias)

    def _quantised(self, weight: torch.Tensor, across: bool) -> tuple[Value, Value]:
        """Bytes, and a scale for each of the weight's rows. `across` lays those rows out as columns."""
        name = self._weight_names[id(weight)]
        matrix = weight.numpy(force=True) / self._balances.get(name, 1)
        sizes = abs(matrix)
        if across:  # Without VNNI, x86 adds neighbouring products in 16 bits, which must not overflow.
            sizes[:, 1:] = np.maximum(sizes[:, 1:], abs(matrix[:, 1:] + matrix[:, :-1]))
        scales = np.maximum(sizes.max(axis=1, keepdims=True), 1e-12) / _MOST
        steps = np.rint(matrix / scales).astype(np.int8)
        return (
            self.constant(name + _BYTES, steps.T if across else steps),
            self.constant(name + _SCALES, scales[:, 0] if across else scales),
        )

    def input(self, name: str) -> Value:
        """One of the feed's arrays, at any size."""
        array = self._example[name]
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self._inputs[name] = helper.make_tensor_value_info(name, kind, [None] * array.ndim)
        return name

    def split(self, matrix: Any, sizes: Sequence[int], axis: int = -1) -> list[Value]:
        return self.node("Split", len(sizes), matrix, sizes, axis=axis)

    def join(self, values: Sequence[Value], axis: int = -1) -> Value:
        return self.Concat(*values, axis=axis) if len(values) > 1 else values[0]

    def zeros(self, rows: Value | list[int], width: int) -> Value:
        """`rows` is a list of one number."""
        return self.ConstantOfShape(self.Concat(rows, [width], axis=0))

    def add_rows(self, matrix: Value, rows: Value, values: Value) -> Value:
        """PyTorch's `index_add`."""
        return self.ScatterND(matrix, self.Unsqueeze(rows, [1]), values, reduction="add")

    def dense(self, part: Part) -> Value:
        return part.matrix if part.rows is None else self.Gather(part.matrix, part.rows)

    def by_position(self, steps: Value, direction: int) -> Value:
        """[steps, sentences, width] -> [positions, width]"""
        return self.Gather(self.Flatten(steps, axis=2), self.Gather(self.input("cells"), direction))

    def body(
        self, step: Callable[..., Sequence[Value]], takes: Sequence[tuple[int, int]], gives: Sequence[int]
    ) -> onnx.GraphProto:
        """The body of a Scan or a Loop, from the (type, rank) of each input and the type of each output."""
        outer, self._nodes = self._nodes, []
        inputs = [
            helper.make_tensor_value_info(next(self._names), kind, [None] * rank) for kind, rank in takes
        ]
        results = step(*(given.name for given in inputs))
        outputs = [
            helper.make_tensor_value_info(name, kind, None) for name, kind in zip(results, gives, strict=True)
        ]
        nodes, self._nodes = self._nodes, outer
        return helper.make_graph(nodes, next(self._names), inputs, outputs)

    def finish(self, result: Value, rank: int = 2) -> bytes:
        output = helper.make_tensor_value_info(result, FLOAT, [None] * rank)
        graph = helper.make_graph(
            self._nodes, "mingshi", list(self._inputs.values()), [output], list(self._constants.values())
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(_MICROSOFT, 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString()
        )


def read_weights(graph: bytes) -> Mapping[str, torch.Tensor]:
    """An exported network's weights by name, among its other constants."""
    constants = onnx.load_from_string(graph).graph.initializer
    weights = {constant.name: torch.tensor(numpy_helper.to_array(constant)) for constant in constants}
    for name in [name.removesuffix(_BYTES) for name in weights if name.endswith(_BYTES)]:
        steps, scales = weights.pop(name + _BYTES), weights.pop(name + _SCALES)
        weights[name] = (steps * scales).T if scales.ndim == 1 else steps * scales
        weights[name] *= weights.pop(name + _BALANCE, 1)
    return weights


def check_export(exported: NDArray[Any], own: NDArray[Any], quantised: bool) -> None:
    allowed = (_QUANTISED_ERROR if quantised else _ERROR) * np.linalg.norm(own)
    if not np.linalg.norm(exported - own) <= allowed:
        raise MingshiError(
            "the exported network does not give PyTorch's scores. "
            + ("Set quantise=false." if quantised else "Upgrade onnx and onnxruntime.")
        )
