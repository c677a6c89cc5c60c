"""The settings of the neural recipes. PyTorch is imported only when one of them trains."""

from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import Meta

from mingshi.document import Document
from mingshi.errors import SettingError, needs_extra
from mingshi.neural.inputs import Choice, WordUse
from mingshi.scorer import Scorer
from mingshi.text.clusters import simplifications
from mingshi.training.holding_out import hold_out
from mingshi.training.job import History, Job, Settings

Size = Annotated[int, Meta(ge=1, le=2048)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Rate = Annotated[float, Meta(gt=0, le=1)]
Share = Annotated[float, Meta(ge=0, le=0.95)]


class NeuralSettings(Settings, frozen=True, kw_only=True):
    bigrams: bool = False
    segments: bool = False
    words: WordUse = "none"
    simplify: bool = False
    dilations: Annotated[list[Annotated[int, Meta(ge=1, le=1024)]], Meta(max_length=64)] = []  # noqa: RUF012
    directions: Annotated[int, Meta(ge=0, le=2)] = 2
    head: Literal["crf", "softmax"] = "crf"

    embedding_size: Size = 128
    bigram_size: Size = 64
    word_size: Size = 64
    level_size: Size = 20
    convolution_size: Size = 192
    hidden_size: Size = 128
    min_count: Count = 2
    quantise: bool = False
    vectors: list[str] | str = []  # noqa: RUF012
    pretrain: bool = True
    extra_vectors: Annotated[int, Meta(ge=0, le=1_000_000)] = 50_000

    epochs: Count = 20
    patience: Count = 6
    batch_size: Count = 32
    learning_rate: Rate = 0.004
    embedding_rate: Rate = 0.004
    decay: bool = False
    dropout: Share = 0.5
    token_dropout: Share = 0.02
    swapping: Share = 0.6
    averaging: Share = 0.3
    temperature: Annotated[float, Meta(ge=0, le=100)] = 1.0

    def __post_init__(self) -> None:
        if self.words == "lattice" and (self.dilations or not self.directions):
            raise SettingError(
                "a lattice is an LSTM over the inputs. Set directions to 1 or 2, and no dilations."
            )

    @property
    def choice(self) -> Choice:
        directions = cast(Literal[0, 1, 2], self.directions)
        return Choice(directions, self.bigrams, self.segments, self.words, dilations=tuple(self.dilations))

    def folding(self) -> dict[str, str]:
        return super().folding() | (simplifications() if self.simplify else {})

    @property
    def vector_files(self) -> list[str]:
        return [self.vectors] if isinstance(self.vectors, str) else self.vectors

    def hold_out(self, documents: list[Document], seed: int) -> tuple[list[Document], list[Document] | None]:
        return hold_out(documents, seed)

    def require_extras(self) -> None:
        with needs_extra("neural"):
            import onnx  # noqa: F401
            import torch  # noqa: F401

    def summary(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self) | {"vectors": len(self.vector_files)}

    def train(self, job: Job) -> tuple[Scorer, History]:
        from mingshi.training.networks.run import train_network

        return train_network(self, job)
