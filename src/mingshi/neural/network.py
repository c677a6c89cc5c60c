"""Inputs, an encoder and a head, joined into one network; and its export."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from mingshi.chain import Tagset
from mingshi.compute.jit import Floats
from mingshi.errors import MingshiError
from mingshi.neural.embeddings import Dropout, Embeddings, Table
from mingshi.neural.graph import Graph
from mingshi.neural.head import Head
from mingshi.neural.inputs import Inputs
from mingshi.neural.lattice import Lattice
from mingshi.neural.layout import Feed
from mingshi.neural.lstm import Lstm
from mingshi.neural.scorer import NetworkScorer, OnnxScorer
from mingshi.text.packed import Packed

_EXPORT_TOLERANCE = 1e-2


class Network(nn.Module):
    """`widths` gives the width of the table for each of the inputs' vocabularies."""

    def __init__(
        self,
        *,
        inputs: Inputs,
        tagset: Tagset,
        widths: Mapping[str, int],
        hidden_size: int,
        crf: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        self.inputs, self.tagset, choice = inputs, tagset, inputs.reader.choice
        self.tables = {name: Table(len(keys), widths[name]) for name, keys in inputs.vocabularies.items()}
        self.embeddings = Embeddings(self.tables, word_sets=choice.words == "sets")
        sizes = {
            "input_size": self.embeddings.width,
            "hidden_size": hidden_size,
            "directions": choice.directions,
        }
        self.encoder = (
            Lattice(word_size=widths["words"], **sizes) if choice.words == "lattice" else Lstm(**sizes)
        )
        self.head = Head(input_size=self.encoder.width, tagset=tagset, crf=crf)
        self.dropout = Dropout(dropout)

    def forward(self, feed: Feed) -> Tensor:
        """[positions, tags]"""
        device = self.head.transitions.device
        tensors = {name: torch.from_numpy(array).to(device) for name, array in feed.items()}
        x, words = self.embeddings(tensors)
        states = self.encoder(self.dropout(x), None if words is None else self.dropout(words), tensors)
        scores: Tensor = self.head(self.dropout(states))
        return scores

    def scorer(self) -> NetworkScorer:
        """The network as it stands, for as long as it is not trained further."""

        @torch.inference_mode()
        def run(feed: Feed) -> Floats:
            return self.eval().forward(feed).numpy(force=True)

        return NetworkScorer(self.tagset, self.head.transitions.numpy(force=True).copy(), self.inputs, run)

    def export(self, sample: Packed) -> OnnxScorer:
        """The network in ONNX, checked against itself on `sample`, together and its first sentence alone."""
        graph, own = Graph(self, self.inputs.feed(sample)), self.scorer()
        scores = self.head.export(graph, self.encoder.export(graph, *self.embeddings.export(graph)))
        exported = OnnxScorer(self.tagset, own.matrix, self.inputs, graph.finish(scores))
        for batch in (sample, sample.part(0, 1)):
            if not np.allclose(exported.score(batch).scores, own.score(batch).scores, atol=_EXPORT_TOLERANCE):
                raise MingshiError(
                    "the exported network does not give PyTorch's scores. Upgrade onnx and onnxruntime."
                )
        return exported
