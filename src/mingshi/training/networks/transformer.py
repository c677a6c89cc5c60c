"""The settings of the recipes that stand on a pretrained encoder."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from mingshi.errors import SettingError, needs_extra
from mingshi.neural.inputs import Choice
from mingshi.neural.tokens import MAX_WINDOW, MIN_WINDOW
from mingshi.scorer import Scorer
from mingshi.training.job import History, Job
from mingshi.training.networks.settings import NeuralSettings, Rate


class TransformerSettings(NeuralSettings, frozen=True, kw_only=True):
    encoder: str
    frozen: bool = False
    window: Annotated[int, Meta(ge=MIN_WINDOW, le=MAX_WINDOW)] = 128
    encoder_rate: Rate = 5e-5
    quantise: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bigrams or self.segments or self.words != "none" or self.vector_files:
            raise SettingError(
                "a pretrained encoder is the only input. Set no bigrams, segments, words or vectors."
            )

    @property
    def choice(self) -> Choice:
        """The encoder's states take the place of the characters' embeddings."""
        return msgspec.structs.replace(super().choice, characters=False)

    def summary(self) -> dict[str, Any]:
        folder = Path(self.encoder)
        return super().summary() | {"encoder": folder.resolve().name if folder.exists() else self.encoder}

    def train(self, job: Job) -> tuple[Scorer, History]:
        with needs_extra("neural"):
            from mingshi.training.networks.transformer_run import train_on_encoder
        return train_on_encoder(self, job)
