"""Inputs, an encoder and a head, joined into one network; and its export."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mingshi.chain import Tagset
from mingshi.compute.jit import Floats
from mingshi.neural.blocks.convolutions import Convolutions
from mingshi.neural.blocks.embeddings import Dropout, Embeddings, Table
from mingshi.neural.blocks.graph import Graph, check_export
from mingshi.neural.blocks.head import Head
from mingshi.neural.blocks.lattice import Lattice
from mingshi.neural.blocks.lstm import Lstm
from mingshi.neural.inputs import Inputs
from mingshi.neural.layout import Feed
from mingshi.neural.scorer import NetworkScorer, OnnxScorer
from mingshi.text.packed import Packed

if TYPE_CHECKING:
    from mingshi.neural.blocks.transformer import Transformer


class Network(nn.Module):
    """Embeddings, convolutions, a recurrent encoder and a head. The middle two may each be absent.

    widths: of the table for each of the inputs' vocabularies, and of the "convolutions".
    transformer: a pretrained encoder to train too. The export makes it the inputs' stage.
    """

    def __init__(
        self,
        *,
        inputs: Inputs,
        tagset: Tagset,
        widths: Mapping[str, int],
        hidden_size: int,
        crf: bool,
        dropout: float,
        transformer: "Transformer | None" = None,
    ) -> None:
        super().__init__()
        self.inputs, self.tagset, self.transformer, choice = inputs, tagset, transformer, inputs.reader.choice
        self.tables = {name: Table(len(keys), widths[name]) for name, keys in inputs.vocabularies.items()}
        first = transformer or inputs.stage
        state_size = first.size if first and first.name == "states" else 0
        self.embeddings = Embeddings(self.tables, choice.words == "sets", state_size)
        self.convolutions: Convolutions | None = None
        self.encoder: Lattice | Lstm | None = None
        width = self.embeddings.width
        if layers := len(choice.dilations):
            self.convolutions = Convolutions(
                input_size=width, width=widths["convolutions"], layers=layers, dropout=dropout
            )
            width = self.convolutions.width
        if choice.directions:
            sizes = {"input_size": width, "hidden_size": hidden_size, "directions": choice.directions}
            self.encoder = (
                Lattice(word_size=widths["words"], **sizes) if choice.words == "lattice" else Lstm(**sizes)
            )
            width = self.encoder.width
        self.head = Head(input_size=width, tagset=tagset, crf=crf)
        self.dropout = Dropout(dropout)

    def feed(self, batch: Packed, staged: NDArray[Any] | None = None) -> Feed:
        return self.inputs.feed(batch, staged) | (self.transformer.feed(batch) if self.transformer else {})

    def forward(self, feed: Feed) -> Tensor:
        """[positions, tags]"""
        device = self.head.transitions.device
        tensors = {name: torch.from_numpy(array).to(device) for name, array in feed.items()}
        if self.transformer:
            tensors["states"] = self.transformer(tensors)
        x, words = self.embeddings(tensors)
        if self.convolutions:
            x = self.convolutions(self.dropout(x), tensors)
        if self.encoder:
            x = self.encoder(self.dropout(x), None if words is None else self.dropout(words), tensors)
        scores: Tensor = self.head(self.dropout(x))
        return scores

    def scorer(self) -> NetworkScorer:
        """The network as it stands, for as long as it is not trained further."""

        @torch.inference_mode()
        def run(batch: Packed) -> Floats:
            return self.eval().forward(self.feed(batch)).numpy(force=True)

        return NetworkScorer(self.tagset, self.head.transitions.numpy(force=True).copy(), self.inputs, run)

    def export(self, sample: Packed, quantise: bool = False) -> OnnxScorer:
        """The network in ONNX, checked against itself on `sample`, together and its first sentence alone."""
        inputs, own = self.inputs, self.scorer()
        if self.transformer:
            inputs = replace(inputs, stage=self.transformer.export(sample, quantise))
        graph = Graph(self, inputs.feed(sample), quantise)
        parts, words = self.embeddings.export(graph)
        if self.convolutions:
            parts = [self.convolutions.export(graph, parts)]
        if self.encoder:
            states = self.encoder.export(graph, parts, words)
        else:
            states = graph.join([graph.dense(part) for part in parts])
        exported = OnnxScorer(self.tagset, own.matrix, inputs, graph.finish(self.head.export(graph, states)))
        for batch in (sample, sample.part(0, 1)):
            check_export(exported.score(batch).scores, own.score(batch).scores, quantise)
        return exported
