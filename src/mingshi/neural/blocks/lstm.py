"""An LSTM in one direction or both."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mingshi.neural.blocks.embeddings import Tensors
from mingshi.neural.blocks.graph import FLOAT, LONG, Graph, Part, Value
from mingshi.neural.blocks.precision import halving, has_bfloat16

Gates = Callable[
    [Value, Value, Value], Value
]  # From a step's last state, its positions and their table rows.


class Lstm(nn.Module):
    """Padded batches reach PyTorch's fused kernel, which packed sequences miss on a CPU."""

    def __init__(self, *, input_size: int, hidden_size: int, directions: int) -> None:
        super().__init__()
        self.hidden_size, self.width = hidden_size, directions * hidden_size
        self.directions = nn.ModuleList(nn.LSTM(input_size, hidden_size) for _ in range(directions))

    def forward(self, x: Tensor, words: Tensor | None, feed: Tensors) -> Tensor:
        """[positions, input_size] -> [positions, width]"""
        halve = self.training and x.is_cpu and has_bfloat16()
        x, states = x.bfloat16() if halve else x, []
        for lstm, grid, cells in zip(self.directions, feed["grid"], feed["cells"], strict=True):
            with halving(x.device, halve):
                steps = lstm(x.index_select(0, grid.flatten()).view(*grid.shape, -1))[0]
            states.append(steps.flatten(0, 1).index_select(0, cells))
        return torch.cat(states, dim=1).float()

    def export(self, graph: Graph, parts: list[Part], words: Value | None) -> Value:
        """A Scan, since ONNX's own LSTM cannot look the characters' share of the gates up in a table."""
        first = parts[0] if parts[0].rows else None
        rest = [graph.dense(part) for part in (parts[1:] if first else parts)]
        rest, states = [graph.join(rest)] if rest else [], []
        for direction, lstm in enumerate(self.directions):
            grid = graph.Gather(graph.input("grid"), direction)
            gates = _gates_by_table(graph, lstm, first, rest) if first else _gates(graph, lstm, rest[0])
            steps = self._scan(graph, gates, grid, graph.Gather(first.rows, grid) if first else grid)
            states.append(graph.by_position(steps, direction))
        return graph.join(states)

    def _scan(self, graph: Graph, gates: Gates, grid: Value, rows: Value) -> Value:
        def step(h: Value, c: Value, positions: Value, rows: Value) -> list[Value]:
            i, f, g, o = graph.split(gates(h, positions, rows), [self.hidden_size] * 4)
            c = graph.Add(graph.Mul(graph.Sigmoid(f), c), graph.Mul(graph.Sigmoid(i), graph.Tanh(g)))
            h = graph.Mul(graph.Sigmoid(o), graph.Tanh(c))
            return [h, c, graph.Identity(h)]

        body = graph.body(step, [(FLOAT, 2), (FLOAT, 2), (LONG, 1), (LONG, 1)], [FLOAT] * 3)
        start = graph.zeros(graph.Shape(grid, start=1), self.hidden_size)
        return graph.node("Scan", 3, start, start, grid, rows, body=body, num_scan_inputs=2)[2]


def _gates(graph: Graph, lstm: Any, x: Value) -> Gates:
    given = graph.linear(x, lstm.weight_ih_l0, graph.Add(lstm.bias_ih_l0, lstm.bias_hh_l0))
    return lambda h, positions, _: graph.Add(
        graph.Gather(given, positions), graph.linear(graph.bounded(h, 1.0)[0], lstm.weight_hh_l0, bound=1.0)
    )


def _gates_by_table(graph: Graph, lstm: Any, characters: Part, rest: list[Value]) -> Gates:
    weights = graph.Transpose(graph.Concat(lstm.weight_ih_l0, lstm.weight_hh_l0, axis=1))
    bias = graph.Add(lstm.bias_ih_l0, lstm.bias_hh_l0)
    table = graph.Gemm(characters.matrix, graph.Slice(weights, [0], [characters.width]), bias)
    others = graph.Slice(weights, [characters.width], [1 << 62])
    return lambda h, positions, rows: graph.Gemm(
        graph.join([*(graph.Gather(matrix, positions) for matrix in rest), h]),
        others,
        graph.Gather(table, rows),
    )
