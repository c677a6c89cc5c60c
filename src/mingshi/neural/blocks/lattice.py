"""The Lattice-LSTM of Zhang and Yang (2018), for a whole batch and both directions at once.

    character j:    i, o, g = σ, σ, tanh (W x_j + U h_{j-1} + b)
    word b..e:      f_w, i_w, g_w = σ, σ, tanh (W' e_w + U' h_b + b');  c_w = f_w c_b + i_w g_w
    its link to e:  l_w = σ(W" x_e + U" c_w + b")
    c_j = (exp(i) g + Σ exp(l_w) c_w) / (exp(i) + Σ exp(l_w))  if words end at j
    c_j = (1 - i) c_{j-1} + i g                               if none does
    h_j = o tanh(c_j)

`layout.schedule_words` says which words each step deals with.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mingshi.neural.blocks.embeddings import Tensors
from mingshi.neural.blocks.graph import Graph, Part, Value
from mingshi.neural.blocks.lattice_export import LatticeLoop, Weights


class _Step(NamedTuple):
    gates: Tensor  # For each lane: W x + b,
    merging: Tensor  # and whether a word closes in it.
    staying: Tensor
    closing: Tensor  # For each word that closes: its place in the pool,
    targets: Tensor  # its lane,
    links: Tensor  # W" x + b",
    own_side: Tensor  # and of its cell times each direction's U", the row of its own direction.
    sources: Tensor  # For each word that opens: its lane,
    word_gates: Tensor  # and W' e + b'.


class Lattice(nn.Module):
    def __init__(self, *, input_size: int, word_size: int, hidden_size: int, directions: int) -> None:
        super().__init__()
        self.hidden_size, self.directions, self.width = hidden_size, directions, directions * hidden_size

        def weight(rows: int, gates: int) -> nn.Parameter:
            bound = hidden_size**-0.5
            return nn.Parameter(torch.empty(directions, rows, gates * hidden_size).uniform_(-bound, bound))

        self.from_input, self.input_bias = weight(input_size, 4), weight(1, 4)  # To i, o, g and l.
        self.from_word, self.word_bias = weight(word_size, 3), weight(1, 3)  # To f_w, i_w and g_w.
        self.from_state = weight(hidden_size, 6)  # To the next i, o and g, and to f_w, i_w and g_w.
        self.from_cell = weight(hidden_size, 1)  # To l.

    def forward(self, x: Tensor, words: Tensor | None, feed: Tensors) -> Tensor:
        """[positions, input_size] and [words, word_size] -> [positions, width]"""
        assert words is not None
        size, (directions, _, sentences) = self.hidden_size, feed["grid"].shape
        lanes, from_cells = directions * sentences, torch.cat(self.from_cell.unbind(), dim=1)
        recalled, c, pool = x.new_zeros(lanes, 3 * size), x.new_zeros(lanes, size), x.new_zeros(0, size)
        states = []
        for step in self._steps(x, words, feed):
            i, o, g = _activate(step.gates + recalled)
            c = c.lerp(g, i)
            if len(step.closing):
                cells, pool = pool.index_select(0, step.closing), pool.index_select(0, step.staying)
                linked = step.links + (cells @ from_cells).view(-1, size).index_select(0, step.own_side)
                own, pulls = i.exp(), linked.sigmoid().exp()
                sums = (own * g).index_add_(0, step.targets, pulls * cells)
                c = torch.where(step.merging, sums / own.index_add(0, step.targets, pulls), c)
            h = (o * c.tanh()).view(directions, sentences, size)
            states.append(h)
            recalled, for_words = h.bmm(self.from_state).view(lanes, -1).chunk(2, dim=1)
            if len(step.sources):
                f, i, g = _activate(step.word_gates + for_words.index_select(0, step.sources))
                pool = torch.cat([pool, (f * c.index_select(0, step.sources)).addcmul_(i, g)])
        by_direction = zip(torch.stack(states, dim=1).flatten(1, 2), feed["cells"], strict=True)
        return torch.cat([steps.index_select(0, cells) for steps, cells in by_direction], dim=1)

    def _steps(self, x: Tensor, words: Tensor, feed: Tensors) -> Iterator[_Step]:
        """All that does not depend on the state, worked out at once and then cut into steps."""
        grid, bounds, targets = feed["grid"], feed["bounds"], feed["closing_lanes"]
        directions, steps, sentences = grid.shape
        opened, stayed, closed = bounds.diff(dim=0).T.tolist()
        laid_out = x.index_select(0, grid.flatten()).view(directions, steps * sentences, -1)
        gates, links = torch.split(
            self.input_bias.baddbmm(laid_out, self.from_input), 3 * self.hidden_size, 2
        )
        word_gates = self.word_bias.baddbmm(words.expand(directions, -1, -1), self.from_word).flatten(0, 1)
        when, side = torch.repeat_interleave(bounds[:, 2].diff()), targets // sentences
        links = links.flatten(0, 1).index_select(0, (side * steps + when) * sentences + targets % sentences)
        own_side = (torch.arange(len(when), device=x.device) - bounds[when, 2]) * directions + side
        merging = x.new_zeros(steps, directions * sentences, 1, dtype=torch.bool)
        merging[when, targets] = True
        return map(
            _Step,
            gates.view(directions, steps, sentences, -1).transpose(0, 1).flatten(1, 2),
            merging,
            torch.split(feed["staying"], stayed),
            *(torch.split(part, closed) for part in (feed["closing"], targets, links, own_side)),
            torch.split(feed["opening_lanes"], opened),
            torch.split(word_gates.index_select(0, feed["opening"]), opened),
        )

    def export(self, graph: Graph, parts: list[Part], words: Value | None) -> Value:
        assert words is not None
        sides = range(self.directions)
        weights = Weights(
            *([graph.Gather(getattr(self, name), s) for s in sides] for name in Weights._fields)
        )
        x = graph.join([graph.dense(part) for part in parts])
        return LatticeLoop(graph, weights, self.hidden_size, x, words).states()


def _activate(gates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    first, second, third = gates.chunk(3, dim=1)
    return first.sigmoid(), second.sigmoid(), third.tanh()
