"""Tag scores from an encoder's states, and their loss."""

from typing import Any

import torch
from torch import Tensor, nn

from mingshi.chain import Sentences, Tagset, Transitions, Trellis
from mingshi.compute.jit import Bools, Floats, Longs
from mingshi.neural.blocks.graph import Graph, Value


class Head(nn.Module):
    """A CRF, or a softmax: that is a CRF whose transitions all score 0 and, in training, are all legal."""

    def __init__(self, *, input_size: int, tagset: Tagset, crf: bool) -> None:
        super().__init__()
        self.linear = nn.Linear(input_size, len(tagset))
        self.transitions = nn.Parameter(torch.zeros(tagset.legal.shape), requires_grad=crf)
        self._legal = tagset.legal if crf else None

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.linear.weight, self.linear.bias)

    def loss(
        self, scores: Tensor, offsets: Longs, choices: Floats, teacher: Transitions | None = None
    ) -> Tensor:
        """The summed negative log-likelihood of all the tag sequences that fit the labels.

        `choices` is [positions, tags]: 0 where a tag fits, minus infinity where it cannot, or in between.
        With a `teacher`'s transitions they are its tag scores, and the loss is the cross-entropy from its
        distribution over whole tag sequences.
        """
        loss: Tensor = _ChainLoss.apply(
            scores, self.transitions, self._legal, Sentences(offsets), choices, teacher
        )  # type: ignore[no-untyped-call]
        return loss

    def export(self, graph: Graph, states: Value) -> Value:
        graph.value(self.transitions)  # The graph does not use them, but training on reads them from it.
        return graph.Gemm(states, self.linear.weight, self.linear.bias, transB=1)


class _ChainLoss(torch.autograd.Function):
    """log Z - log Z(fitting), or log Z - the score that the teacher expects. Either way the gradient is a
    difference of marginals, which `chain` gives.
    """

    @staticmethod
    def forward(
        context: Any,
        scores: Tensor,
        matrix: Tensor,
        legal: Bools | None,
        sentences: Sentences,
        choices: Floats,
        teacher: Transitions | None,
    ) -> Tensor:
        on_host, weights = scores.numpy(force=True), matrix.numpy(force=True)
        transitions, tags = Transitions(weights, legal), len(weights) - 1
        free, bound = (
            Trellis(each, sentences, moves, threads=1).posterior(counts=True)
            for each, moves in (
                (on_host, transitions),
                (choices, teacher) if teacher else (on_host + choices, transitions),
            )
        )
        gradients = (free.marginals - bound.marginals)[:, :tags], free.counts - bound.counts
        context.gradients = [torch.from_numpy(gradient).to(scores) for gradient in gradients]
        if teacher:
            wanted = (bound.marginals[:, :tags] * on_host).sum(dtype=float) + (bound.counts * weights).sum()
        else:
            wanted = bound.log_z.sum()
        return scores.new_tensor(free.log_z.sum() - wanted)

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        return *(outer[0] * gradient for gradient in context.gradients), None, None, None, None
