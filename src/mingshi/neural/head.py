"""Tag scores from an encoder's states, and their loss."""

from typing import Any

import torch
from torch import Tensor, nn

from mingshi.chain import Sentences, Tagset, Transitions, Trellis
from mingshi.compute.jit import Bools, Floats, Longs
from mingshi.neural.graph import Graph, Value


class Head(nn.Module):
    """A CRF, or a softmax: that is a CRF whose transitions all score 0 and, in training, are all legal."""

    def __init__(self, *, input_size: int, tagset: Tagset, crf: bool) -> None:
        super().__init__()
        self.linear = nn.Linear(input_size, len(tagset))
        self.transitions = nn.Parameter(torch.zeros(tagset.legal.shape), requires_grad=crf)
        self._legal = tagset.legal if crf else None

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.linear.weight, self.linear.bias)

    def loss(self, scores: Tensor, offsets: Longs, choices: Floats) -> Tensor:
        """The summed negative log-likelihood of all the tag sequences that fit the labels.

        `choices` is [positions, tags]: 0 where a tag fits, minus infinity where it cannot, or in between.
        """
        loss: Tensor = _ChainLoss.apply(scores, self.transitions, self._legal, Sentences(offsets), choices)  # type: ignore[no-untyped-call]
        return loss

    def export(self, graph: Graph, states: Value) -> Value:
        return graph.Gemm(states, self.linear.weight, self.linear.bias, transB=1)


class _ChainLoss(torch.autograd.Function):
    """log Z - log Z(fitting). The gradient of each term is its marginals, so `chain` gives both at once."""

    @staticmethod
    def forward(
        context: Any,
        scores: Tensor,
        matrix: Tensor,
        legal: Bools | None,
        sentences: Sentences,
        choices: Floats,
    ) -> Tensor:
        on_host, transitions = scores.numpy(force=True), Transitions(matrix.numpy(force=True), legal)
        free, bound = (
            Trellis(each, sentences, transitions, threads=1).posterior(counts=True)
            for each in (on_host, on_host + choices)
        )
        gradients = (free.marginals - bound.marginals)[:, : transitions.tags], free.counts - bound.counts
        context.gradients = [torch.from_numpy(gradient).to(scores) for gradient in gradients]
        return scores.new_tensor((free.log_z - bound.log_z).sum())

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        return *(outer[0] * gradient for gradient in context.gradients), None, None, None
