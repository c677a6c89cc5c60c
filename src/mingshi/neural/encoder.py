"""A pretrained encoder as ONNX Runtime runs it: the first stage of `albert` and `bert`."""

from typing import Any, ClassVar, Self

import numpy as np

from mingshi import archive
from mingshi.compute.jit import Floats
from mingshi.neural.session import open_session
from mingshi.neural.tokens import Tokens
from mingshi.text.packed import Packed

_TOKENS_AT_ONCE = 256  # More gain nothing, and leave the cache.


class Encoder:
    """`config` is Hugging Face's JSON, which only training reads."""

    name: ClassVar[str] = "states"

    def __init__(self, tokens: Tokens, graph: bytes, config: bytes) -> None:
        self.tokens, self.graph, self.config = tokens, graph, config
        self._run = open_session(graph)
        highest = max(tokens.spellings.codes.max(), tokens.rims.max())
        try:
            self.size = int(self._run({"tokens": np.full((1, 3), highest, np.int64)}).shape[2])
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise ValueError(f"bad encoder: {error}") from error

    def read(self, batch: Packed) -> Floats:
        """Only windows of one length go together. Padding would change the order of sums in attention, and
        rounding to 8 bits would magnify that into another answer.
        """
        tokens, places = self.tokens.windows(batch)
        states, lengths = np.empty((len(tokens.codes), self.size), np.float32), np.diff(tokens.offsets)
        for length in np.unique(lengths).tolist():
            cells = tokens.offsets[:-1][lengths == length, None] + np.arange(length)
            for some in np.array_split(cells, min(-(-cells.size // _TOKENS_AT_ONCE), len(cells))):
                states[some] = self._run({"tokens": tokens.codes[some].astype(np.int64)})
        return states[places]

    def dump(self) -> archive.Arrays:
        blobs = {"graph": self.graph, "config": self.config}
        return self.tokens.dump() | {name: np.frombuffer(blob, np.uint8) for name, blob in blobs.items()}

    @classmethod
    def restore(cls, arrays: archive.Arrays) -> Self:
        return cls(Tokens.restore(arrays), arrays["graph"].tobytes(), arrays["config"].tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tokens, self.graph, self.config)
