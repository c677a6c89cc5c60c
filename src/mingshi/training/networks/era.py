"""The settings of `era`: a recurrent recipe's, and those of the annotator that is trained before it."""

from typing import Annotated, Literal

from msgspec import Meta

from mingshi.errors import needs_extra
from mingshi.neural.annotator import MAX_LEVELS, Grading
from mingshi.scorer import Scorer
from mingshi.training.job import History, Job
from mingshi.training.networks.settings import NeuralSettings, Rate, Share, Size


class EraSettings(NeuralSettings, frozen=True, kw_only=True):
    focus: str = ""  # The one label that the annotator sees. By default it sees all.

    entity_vector: Literal["states", "characters"] = "states"
    without_entities: Literal["skip", "zero"] = "skip"
    margin: Annotated[float, Meta(gt=0, le=1000)] = 2

    levels: Annotated[int, Meta(ge=2, le=MAX_LEVELS)] = 5
    grading: Grading = "peak"
    bounds: Literal["quantiles", "even"] = "quantiles"
    folds: Annotated[int, Meta(ge=1, le=20)] = 1  # With more, the training text's levels are cross-fitted.

    annotator_size: Size = 50
    annotator_epochs: Annotated[int, Meta(ge=0, le=100_000)] = 10
    annotator_rate: Rate = 0.005
    annotator_embedding_rate: Annotated[float, Meta(ge=0, le=1)] = 0.005
    annotator_dropout: Share = 0.3

    def train(self, job: Job) -> tuple[Scorer, History]:
        with needs_extra("neural"):
            from mingshi.training.networks.era_run import train_era
        return train_era(self, job)
