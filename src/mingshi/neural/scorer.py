"""A trained network as a scorer, run by ONNX Runtime."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import onnxruntime

from mingshi import archive
from mingshi.chain import Tagset, Transitions
from mingshi.compute.jit import Floats, Longs
from mingshi.compute.simd import aligned, padded
from mingshi.neural.inputs import Choice, Inputs
from mingshi.neural.layout import Feed, even_groups
from mingshi.scorer import Scored
from mingshi.text.packed import Packed, pack

onnxruntime.disable_telemetry_events()  # In case the caller imported it before this package.


class NetworkScorer:
    """Scores text with `run`, which takes a feed to [positions, tags]."""

    kind: ClassVar[str] = "onnx"

    def __init__(self, tagset: Tagset, matrix: Floats, inputs: Inputs, run: Callable[[Feed], Floats]) -> None:
        self.tagset, self.matrix, self.inputs, self.run = tagset, matrix, inputs, run
        self.transitions = Transitions(matrix, tagset.legal)

    def score(self, batch: Packed, cuts: Longs | None = None) -> Scored:
        tags = len(self.tagset)
        scores = aligned(len(batch.codes), padded(tags), zero=True)
        for group, positions in even_groups(batch):
            scores[positions, :tags] = self.run(self.inputs.feed(group))
        return Scored(scores, batch.offsets)


class _Config(msgspec.Struct, forbid_unknown_fields=True):
    tags: list[str]
    choice: Choice


class OnnxScorer(NetworkScorer):
    def __init__(self, tagset: Tagset, matrix: Floats, inputs: Inputs, graph: bytes) -> None:
        super().__init__(tagset, matrix, inputs, _open_session(graph))
        self.graph = graph

    def dump(self) -> tuple[Any, archive.Arrays]:
        arrays: archive.Arrays = {"graph": np.frombuffer(self.graph, np.uint8), "transitions": self.matrix}
        return _Config(self.tagset.tags, self.inputs.reader.choice), arrays | self.inputs.dump()

    @classmethod
    def restore(cls, config: msgspec.Raw, arrays: archive.Arrays) -> Self:
        tags, choice = msgspec.structs.astuple(msgspec.json.decode(config, type=_Config))
        tagset, graph = Tagset(tags), arrays["graph"].tobytes()
        archive.require(tagset.tags == tags, "tags")
        # A tensor names an outside file under this key, and ONNX Runtime would read that file.
        archive.require(b"location" not in graph, "network: it refers to another file")
        matrix = archive.floats(arrays, "transitions", len(tags) + 1, len(tags) + 1)
        inputs = Inputs.restore(choice, arrays)
        try:
            scorer = cls(tagset, matrix, inputs, graph)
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
        scores = self.run(feed)
        archive.require(scores.shape == (len(text.codes), len(self.tagset)), "number of scores")
        archive.require(np.isfinite(scores).all(), "scores")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tagset, self.matrix, self.inputs, self.graph)


def _open_session(graph: bytes) -> Callable[[Feed], Floats]:
    options = onnxruntime.SessionOptions()
    # The tagger has its own threads. A pool here would not survive a fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=False)
    names = [given.name for given in session.get_inputs()]
    return lambda feed: session.run(None, {name: feed[name] for name in names})[0]
