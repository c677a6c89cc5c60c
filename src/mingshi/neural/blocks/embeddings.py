"""The blocks that turn a feed's rows into vectors."""

import torch
from torch import Tensor, nn

from mingshi.neural.blocks.graph import Graph, Part, Value
from mingshi.neural.inputs import ROLES

Tensors = dict[str, Tensor]  # A feed, on the network's device.

SPREAD = 0.3  # The standard deviation of a new embedding's numbers.
_SPARSE_FROM = 1 << 18  # Numbers in a table, from which updating only the rows in use is the faster way.


class Dropout(nn.Module):
    """Dropout from one random byte a number, which on a CPU is several times as fast as PyTorch's own."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.threshold = round(256 * rate)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.threshold:
            return x
        bits = torch.empty(x.numel() // 8 + 1, dtype=torch.int64, device=x.device).random_(-(1 << 63), None)
        kept = bits.view(torch.uint8)[: x.numel()].view(x.shape).ge_(self.threshold)
        return x * kept.to(x.dtype).mul_(256 / (256 - self.threshold))


class Table(nn.Module):
    """An embedding. In training, row r is now and then read as unknown, with the probability `doubts[r]`."""

    doubts: Tensor

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.width, self.sparse = width, rows * width >= _SPARSE_FROM
        self.weight = nn.Parameter(SPREAD * torch.randn(rows, width))
        self.register_buffer("doubts", torch.zeros(rows), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        if self.training:
            rows = rows * (torch.rand(len(rows), device=rows.device) >= self.doubts[rows])
        return nn.functional.embedding(rows, self.weight, sparse=self.sparse)

    def export(self, graph: Graph, rows: Value) -> Part:
        if graph.quantise:
            return Part(graph.look_up(self.weight, rows), self.width)
        return Part(graph.value(self.weight), self.width, rows)


class Embeddings(nn.Module):
    """The input at each position, and the vector of each word that the dictionary matched."""

    _BY_POSITION = ("characters", "bigrams", "segments", "levels", "states")

    def __init__(self, tables: dict[str, Table], word_sets: bool, state_size: int = 0) -> None:
        super().__init__()
        self.tables, self._tables = nn.ModuleDict(tables), tables
        self.width = sum(tables[name].width for name in (*self._BY_POSITION, "listed") if name in tables)
        self.state_size = state_size  # Of a pretrained encoder's output, if there is one.
        self.word_width = tables["words"].width if "words" in tables else 0
        self.placeholder = nn.Parameter(torch.zeros(self.word_width)) if word_sets else None
        self.width += len(ROLES) * self.word_width * word_sets + state_size

    def forward(self, feed: Tensors) -> tuple[Tensor, Tensor | None]:
        """[positions, width], and [words, word_width] unless the words have gone into sets."""
        found = {name: table(feed[name]) for name, table in self._tables.items()}
        if self.state_size:
            found["states"] = feed["states"].float()
        parts = [found[name] for name in self._BY_POSITION if name in found]
        size, words = len(parts[0]), found["words"] + found["classes"] if self.word_width else None
        if words is not None and self.placeholder is not None:
            members, words = words.index_select(0, feed["members"]) * feed["shares"], None
            vacant = (feed["vacancies"] * self.placeholder).flatten(0, 1)
            parts.append(vacant.index_add(0, feed["sets"], members).view(size, -1))
        # Last, so that a word list can be added to a trained network without moving its other columns.
        if (listed := found.get("listed")) is not None:
            parts.append(
                listed.new_zeros(size, listed.shape[1]).index_add(0, feed["listed_positions"], listed)
            )
        return torch.cat(parts, dim=1), words

    def export(self, graph: Graph) -> tuple[list[Part], Value | None]:
        found = {name: table.export(graph, graph.input(name)) for name, table in self._tables.items()}
        if self.state_size:
            found["states"] = Part(graph.input("states"), self.state_size)
        parts = [found[name] for name in self._BY_POSITION if name in found]
        words = (
            graph.Add(graph.dense(found["words"]), graph.dense(found["classes"])) if self.word_width else None
        )
        if words is not None and self.placeholder is not None:
            members, words = (
                graph.Mul(graph.Gather(words, graph.input("members")), graph.input("shares")),
                None,
            )
            vacant = graph.Flatten(graph.Mul(graph.input("vacancies"), self.placeholder), axis=2)
            sets, width = graph.add_rows(vacant, graph.input("sets"), members), len(ROLES) * self.word_width
            parts.append(Part(graph.Reshape(sets, [-1, width]), width))
        if listed := found.get("listed"):
            nothing = graph.zeros(graph.Shape(parts[0].rows or parts[0].matrix, end=1), listed.width)
            sums = graph.add_rows(nothing, graph.input("listed_positions"), graph.dense(listed))
            parts.append(Part(sums, listed.width))
        return parts, words
