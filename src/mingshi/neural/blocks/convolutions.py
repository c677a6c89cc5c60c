"""Dilated convolutions along each sentence. They work on packed positions, so nothing is padded."""

import torch
from torch import Tensor, nn

from mingshi.neural.blocks.embeddings import Dropout, Tensors
from mingshi.neural.blocks.graph import Graph, Part
from mingshi.neural.blocks.precision import halving

_BOUND = 5.0  # On normalised numbers, so that one scale turns them all into bytes.


class Convolutions(nn.Module):
    """Each layer adds to a position what it makes of that position and two neighbours."""

    def __init__(self, *, input_size: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.width, self.dropout = width, Dropout(dropout)
        self.projection = nn.Linear(input_size, width)
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(layers))

    def forward(self, x: Tensor, feed: Tensors) -> Tensor:
        """[positions, input_size] -> [positions, width]"""
        with halving(x.device, self.training):
            x = self.projection(x)
            for layer, neighbours in zip(self.layers, feed["neighbours"], strict=True):
                rows = nn.functional.hardtanh(self._normalised(x).to(x.dtype), -_BOUND, _BOUND)
                rows = nn.functional.pad(rows, (0, 0, 0, 1))
                x = x + self.dropout(torch.relu(layer(rows.index_select(0, neighbours).view(len(x), -1))))
            return self._normalised(x).float()

    def _normalised(self, x: Tensor) -> Tensor:
        return nn.functional.layer_norm(x, [self.width])

    def export(self, graph: Graph, parts: list[Part]) -> Part:
        x = graph.join([graph.dense(part) for part in parts])
        x, ones = (
            graph.linear(x, self.projection.weight, self.projection.bias),
            graph.value([1.0] * self.width),
        )
        for depth, layer in enumerate(self.layers):
            rows, zero = graph.bounded(graph.LayerNormalization(x, ones), _BOUND)
            rows = graph.Pad(rows, [0, 0, 1, 0], zero)
            rows = graph.Gather(rows, graph.Gather(graph.input("neighbours"), depth))
            rows = graph.Reshape(rows, [-1, 3 * self.width])
            x = graph.Add(x, graph.Relu(graph.linear(rows, layer.weight, layer.bias, _BOUND)))
        return Part(graph.LayerNormalization(x, ones), self.width)
