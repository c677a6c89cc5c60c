"""The step of `Lattice.forward`, inside an ONNX Loop."""

from collections.abc import Sequence
from typing import NamedTuple

from mingshi.neural.blocks.graph import BOOL, FLOAT, LONG, Graph, Value

# Each list of the schedule, and its column in `bounds`.
_SCHEDULE = {"opening": 0, "opening_lanes": 0, "staying": 1, "closing": 2, "closing_lanes": 2}


class Weights(NamedTuple):
    """`Lattice`'s weights, each as one matrix for each direction."""

    from_input: list[Value]
    input_bias: list[Value]
    from_word: list[Value]
    word_bias: list[Value]
    from_state: list[Value]
    from_cell: list[Value]


class LatticeLoop:
    def __init__(self, graph: Graph, weights: Weights, size: int, x: Value, words: Value) -> None:
        self.graph, self.weights, self.size, self.x = graph, weights, size, x
        self.directions, self.grid = len(weights.from_input), graph.input("grid")
        self.sentences, self.from_cells = graph.Shape(self.grid, start=2), graph.join(weights.from_cell)
        for_each_side = graph.join([words] * self.directions, axis=0)
        self.word_gates = self._by_side(for_each_side, weights.from_word, weights.word_bias)

    def states(self) -> Value:
        """[positions, directions * size]"""
        graph, size = self.graph, self.size
        body = graph.body(self._step, [(LONG, 0), (BOOL, 0), *[(FLOAT, 2)] * 3], [BOOL, *[FLOAT] * 4])
        lanes, steps = graph.Mul(self.sentences, self.directions), graph.Gather(graph.Shape(self.grid), 1)
        start = graph.zeros(lanes, 3 * size), graph.zeros(lanes, size), graph.zeros([0], size)
        states = graph.node("Loop", 4, steps, True, *start, body=body)[3]
        sides = graph.node("Split", self.directions, states, axis=1, num_outputs=self.directions)
        return graph.join([graph.by_position(h, side) for side, h in enumerate(sides)])

    def _step(self, t: Value, going: Value, recalled: Value, c: Value, pool: Value) -> list[Value]:
        graph, weights, size = self.graph, self.weights, self.size
        bounds = graph.input("bounds")
        starts, ends = (graph.split(graph.Gather(bounds, row), [1] * 3) for row in (t, graph.Add(t, 1)))
        opening, sources, staying, closing, targets = (
            graph.Slice(graph.input(name), starts[column], ends[column]) for name, column in _SCHEDULE.items()
        )
        x = graph.Gather(self.x, graph.Reshape(graph.Gather(self.grid, t, axis=1), [-1]))
        gates, links = graph.split(self._by_side(x, weights.from_input, weights.input_bias), [3 * size, size])
        i, o, g = self._activate(graph.Add(gates, recalled))
        plain = graph.Add(c, graph.Mul(i, graph.Sub(g, c)))
        merged = self._merge(i, g, links, graph.Gather(pool, closing), targets)
        c = graph.ScatterND(plain, graph.Unsqueeze(targets, [1]), merged)
        h = graph.Mul(o, graph.Tanh(c))
        recalled, for_words = graph.split(self._by_side(h, weights.from_state), [3 * size] * 2)
        word_gates = graph.Add(graph.Gather(self.word_gates, opening), graph.Gather(for_words, sources))
        f, i, g = self._activate(word_gates)
        opened = graph.Add(graph.Mul(f, graph.Gather(c, sources)), graph.Mul(i, g))
        return [
            graph.Identity(going),
            recalled,
            c,
            graph.Concat(graph.Gather(pool, staying), opened, axis=0),
            h,
        ]

    def _merge(self, i: Value, g: Value, links: Value, cells: Value, targets: Value) -> Value:
        """The new cell of each closing word's lane."""
        graph = self.graph
        products = graph.Reshape(graph.MatMul(cells, self.from_cells), [-1, self.directions, self.size])
        side = graph.Unsqueeze(graph.Div(targets, self.sentences), [1])
        linked = graph.Add(graph.Gather(links, targets), graph.GatherND(products, side, batch_dims=1))
        own, pulls = graph.Exp(i), graph.Exp(graph.Sigmoid(linked))
        sums = graph.add_rows(graph.Mul(own, g), targets, graph.Mul(pulls, cells))
        return graph.Gather(graph.Div(sums, graph.add_rows(own, targets, pulls)), targets)

    def _by_side(self, matrix: Value, *weights: Sequence[Value]) -> Value:
        """Each direction's rows times its own weights, plus its bias if there is one."""
        sides = self.graph.node("Split", self.directions, matrix, axis=0, num_outputs=self.directions)
        return self.graph.join([self.graph.Gemm(*each) for each in zip(sides, *weights, strict=True)], axis=0)

    def _activate(self, gates: Value) -> tuple[Value, Value, Value]:
        first, second, third = self.graph.split(gates, [self.size] * 3)
        return self.graph.Sigmoid(first), self.graph.Sigmoid(second), self.graph.Tanh(third)
