"""A trained network as a scorer, run by ONNX Runtime."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import msgspec
import numpy as np

from mingshi import archive
from mingshi.chain import Tagset, Transitions
from mingshi.compute.jit import Floats, Longs
from mingshi.compute.simd import aligned, padded
from mingshi.neural.inputs import Choice, Inputs
from mingshi.neural.layout import even_groups
from mingshi.neural.session import open_session
from mingshi.scorer import Scored
from mingshi.text.packed import Packed, pack, runs_of_about

_CHARACTERS_IN_CACHE = 2048
_ENCODER_STRIDE = 1024


class NetworkScorer:
    """Scores text with `run`, which takes sentences to [positions, tags]."""

    def __init__(
        self, tagset: Tagset, matrix: Floats, inputs: Inputs, run: Callable[[Packed], Floats]
    ) -> None:
        self.tagset, self.matrix, self.inputs, self.run = tagset, matrix, inputs, run
        self.transitions = Transitions(matrix, tagset.legal)

    def score(self, batch: Packed, cuts: Longs | None = None) -> Scored:
        tags = len(self.tagset)
        scores = aligned(len(batch.codes), padded(tags), zero=True)
        for group, positions in self._groups(batch):
            scores[positions, :tags] = self.run(group)
        return Scored(scores, batch.offsets)

    def _groups(self, batch: Packed) -> Iterator[tuple[Packed, Longs | slice]]:
        choice = self.inputs.reader.choice
        if choice.directions or not choice.characters:  # An LSTM or a pretrained encoder
            return even_groups(batch)
        runs = runs_of_about(batch.offsets, _CHARACTERS_IN_CACHE)
        return ((batch.part(*run), slice(*batch.offsets[list(run)])) for run in runs)


class _Config(msgspec.Struct, forbid_unknown_fields=True):
    tags: list[str]
    choice: Choice


class OnnxScorer(NetworkScorer):
    def __init__(self, tagset: Tagset, matrix: Floats, inputs: Inputs, graph: bytes) -> None:
        self.graph, self._session = graph, open_session(graph)
        super().__init__(tagset, matrix, inputs, lambda batch: self._session(inputs.feed(batch)))
        choice = inputs.reader.choice
        # A mingshi that lacks stages and convolutions must ask to be upgraded, and not report damage.
        self.kind = "onnx-2" if inputs.stage or choice.dilations or not choice.directions else "onnx"
        self.stride = None if choice.characters else _ENCODER_STRIDE

    def dump(self) -> tuple[Any, archive.Arrays]:
        arrays: archive.Arrays = {"graph": np.frombuffer(self.graph, np.uint8), "transitions": self.matrix}
        return _Config(self.tagset.tags, self.inputs.reader.choice), arrays | self.inputs.dump()

    @classmethod
    def restore(cls, config: msgspec.Raw, arrays: archive.Arrays) -> Self:
        tags, choice = msgspec.structs.astuple(msgspec.json.decode(config, type=_Config))
        tagset, graph = Tagset(tags), arrays["graph"].tobytes()
        archive.require(tagset.tags == tags, "tags")
        matrix = archive.floats(arrays, "transitions", len(tags) + 1, len(tags) + 1)
        inputs = Inputs.restore(choice, arrays)
        scorer = cls(tagset, matrix, inputs, graph)
        try:
            scorer._try_out()
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise ValueError(f"bad network: {error}") from error
        return scorer

    def _try_out(self) -> None:
        """Find out now, and not in the middle of a job, whether the network fits its vocabularies."""
        text = pack(["青禾科技公司", "在北京"])
        feed = self.inputs.feed(text)
        for name, vocabulary in self.inputs.vocabularies.items():
            feed[name][:] = len(vocabulary) - 1
        scores = self._session(feed)
        archive.require(scores.shape == (len(text.codes), len(self.tagset)), "number of scores")
        archive.require(np.isfinite(scores).all(), "scores")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tagset, self.matrix, self.inputs, self.graph)
