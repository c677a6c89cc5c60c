"""The settings of the recurrent recipes. PyTorch is imported only when one of them trains."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from mingshi.document import Document
from mingshi.errors import needs_extra
from mingshi.neural.inputs import Choice, WordUse
from mingshi.scorer import Scorer
from mingshi.training.job import History, Job, Settings

Size = Annotated[int, Meta(ge=1, le=2048)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Rate = Annotated[float, Meta(gt=0, le=1)]
Share = Annotated[float, Meta(ge=0, le=0.95)]

_DEV_SHARE, _MIN_DEV, _MAX_DEV = 10, 10, 2000  # One text in ten, if that makes ten.


class NeuralSettings(Settings, frozen=True, kw_only=True):
    bigrams: bool = False
    segments: bool = False
    words: WordUse = "none"
    directions: Annotated[int, Meta(ge=1, le=2)] = 2
    head: Literal["crf", "softmax"] = "crf"

    embedding_size: Size = 128
    bigram_size: Size = 64
    word_size: Size = 64
    hidden_size: Size = 128
    vectors: list[str] | str = []  # noqa: RUF012
    pretrain: bool = True
    extra_vectors: Annotated[int, Meta(ge=0, le=1_000_000)] = 50_000

    epochs: Count = 20
    patience: Count = 6
    batch_size: Count = 32
    learning_rate: Rate = 0.004
    embedding_rate: Rate = 0.004
    dropout: Share = 0.5
    token_dropout: Share = 0.02
    swapping: Share = 0.6
    averaging: Share = 0.3

    @property
    def choice(self) -> Choice:
        return Choice(1 if self.directions == 1 else 2, self.bigrams, self.segments, self.words)

    @property
    def vector_files(self) -> list[str]:
        return [self.vectors] if isinstance(self.vectors, str) else self.vectors

    def hold_out(self, documents: list[Document], seed: int) -> tuple[list[Document], list[Document] | None]:
        """Copies of a text stay on one side, and so that every label is learnt, so does its first example."""
        first_examples = {
            e.label: document.text for document in reversed(documents) for e in document.entities
        }
        needed = {*first_examples.values(), *(document.text for document in documents if document.unknown)}
        texts = [
            text for text in dict.fromkeys(document.text for document in documents) if text not in needed
        ]
        count = min(len(texts) // _DEV_SHARE, _MAX_DEV)
        held = {texts[index] for index in np.random.default_rng(seed).permutation(len(texts))[:count]}
        dev = [document for document in documents if document.text in held]
        if count < _MIN_DEV or not any(document.entities for document in dev):
            return documents, None
        return [document for document in documents if document.text not in held], dev

    def summary(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self) | {"vectors": len(self.vector_files)}

    def train(self, job: Job) -> tuple[Scorer, History]:
        with needs_extra("neural"):
            from mingshi.training.neural_run import train_network
        return train_network(self, job)
