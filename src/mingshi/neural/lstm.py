"""An LSTM in one direction or both."""

from functools import cache

import torch
from torch import Tensor, nn

from mingshi.neural.embeddings import Tensors
from mingshi.neural.graph import FLOAT, LONG, Graph, Part, Value


@cache
def has_bfloat16() -> bool:
    """Whether this CPU multiplies bfloat16 in hardware. Emulation would be slower than float32."""
    return bool(torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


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
            with torch.autocast("cpu", enabled=halve):
                steps = lstm(x.index_select(0, grid.flatten()).view(*grid.shape, -1))[0]
            states.append(steps.flatten(0, 1).index_select(0, cells))
        return torch.cat(states, dim=1).float()

    def export(self, graph: Graph, parts: list[Part], words: Value | None) -> Value:
        """A Scan, since ONNX's own LSTM cannot look the characters' share of the gates up in a table."""
        rest = [graph.join([graph.dense(part) for part in parts[1:]])] if parts[1:] else []
        states = []
        for direction, lstm in enumerate(self.directions):
            steps = self._scan(graph, lstm, parts[0], rest, graph.Gather(graph.input("grid"), direction))
            states.append(graph.by_position(steps, direction))
        return graph.join(states)

    def _scan(self, graph: Graph, lstm: nn.Module, characters: Part, rest: list[Value], grid: Value) -> Value:
        size = self.hidden_size
        weights = graph.Transpose(graph.Concat(lstm.weight_ih_l0, lstm.weight_hh_l0, axis=1))
        bias = graph.Add(lstm.bias_ih_l0, lstm.bias_hh_l0)
        table = graph.Gemm(characters.matrix, graph.Slice(weights, [0], [characters.width]), bias)
        others = graph.Slice(weights, [characters.width], [1 << 62])

        def step(h: Value, c: Value, positions: Value, rows: Value) -> list[Value]:
            x = graph.join([*(graph.Gather(matrix, positions) for matrix in rest), h])
            i, f, g, o = graph.split(graph.Gemm(x, others, graph.Gather(table, rows)), [size] * 4)
            c = graph.Add(graph.Mul(graph.Sigmoid(f), c), graph.Mul(graph.Sigmoid(i), graph.Tanh(g)))
            h = graph.Mul(graph.Sigmoid(o), graph.Tanh(c))
            return [h, c, graph.Identity(h)]

        body = graph.body(step, [(FLOAT, 2), (FLOAT, 2), (LONG, 1), (LONG, 1)], [FLOAT] * 3)
        start, rows = graph.zeros(graph.Shape(grid, start=1), size), graph.Gather(characters.rows, grid)
        return graph.node("Scan", 3, start, start, grid, rows, body=body, num_scan_inputs=2)[2]
