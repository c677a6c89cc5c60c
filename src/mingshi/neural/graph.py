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
from onnx import helper, numpy_helper

from mingshi.neural.layout import Feed

Value = str  # The name of a tensor in a graph.
FLOAT, LONG, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
_OPSET, _IR_VERSION = 18, 8


class Part(NamedTuple):
    """Some columns of every position's input: `matrix` itself, or if there are `rows`, those rows of it."""

    matrix: Value
    width: int
    rows: Value | None = None


class Graph:
    """`graph.Add(a, b)` adds a node. An operand is a Value, a weight of the network, or a constant."""

    def __init__(self, network: torch.nn.Module, example: Feed) -> None:
        self._example = example
        self._weights = dict(network.named_parameters())
        self._weight_names = {id(weight): name for name, weight in self._weights.items()}
        self._constants = [
            numpy_helper.from_array(weight.numpy(force=True), name) for name, weight in self._weights.items()
        ]
        self._inputs: dict[str, onnx.ValueInfoProto] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._names = map("v{}".format, count())

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return lambda *operands, **attributes: self.node(operator, 1, *operands, **attributes)[0]

    def node(self, operator: str, outputs: int, *operands: Any, **attributes: Any) -> list[Value]:
        names = [next(self._names) for _ in range(outputs)]
        self._nodes.append(helper.make_node(operator, list(map(self.value, operands)), names, **attributes))
        return names

    def value(self, operand: Any) -> Value:
        if isinstance(operand, str):
            return operand
        if isinstance(operand, torch.Tensor):
            return self._weight_names[id(operand)]
        array = np.asarray(operand)
        array = array.astype({"f": np.float32, "i": np.int64}.get(array.dtype.kind, array.dtype))
        self._constants.append(numpy_helper.from_array(array, next(self._names)))
        return self._constants[-1].name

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

    def finish(self, scores: Value) -> bytes:
        output = helper.make_tensor_value_info(scores, FLOAT, [None, None])
        graph = helper.make_graph(
            self._nodes, "mingshi", list(self._inputs.values()), [output], self._constants
        )
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION
        )
        return bytes(model.SerializeToString())


def read_weights(graph: bytes) -> Mapping[str, torch.Tensor]:
    """An exported network's weights by name, among its other constants."""
    constants = onnx.load_from_string(graph).graph.initializer
    return {constant.name: torch.tensor(numpy_helper.to_array(constant)) for constant in constants}
