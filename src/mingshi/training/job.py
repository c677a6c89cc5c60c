"""What a kind of model is given to train with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mingshi.document import Document
from mingshi.neural.learning.teaching import Teaching
from mingshi.scorer import Examples, Scorer
from mingshi.text.cutting import Cutter
from mingshi.text.folding import standard_folding
from mingshi.text.lexicon import Lexicon

Progress = Callable[[int, int], None]
History = dict[str, list[float]]


@dataclass(frozen=True, kw_only=True)
class Job:
    examples: Examples
    source: Path | None  # The file that they came from, if there is one.
    cutter: Cutter
    dev: Sequence[Document] | None
    earlier: Scorer | None  # The model to train on from.
    teacher: Scorer | None = None  # The model that labelled the raw text among the examples,
    teaching: Teaching | None = None  # and its probabilities, where a student can use them.
    lexicon: Lexicon | None  # The user's word list, folded, with its labels as kinds.
    checkpoint: Path | None  # Where a long run may keep its state, to resume from. It removes it when done.
    seed: int
    threads: int | None
    progress: Progress | None  # Takes the steps done and the most there can be.


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The settings of one kind of model, and the way to train it."""

    def folding(self) -> dict[str, str]:
        """How the model normalises characters."""
        return standard_folding()

    def require_extras(self) -> None:
        """Fail before any long work, if a package that training needs is missing."""

    def blocked(self) -> list[str]:
        """Strings that the model must never give as entities."""
        return []

    def prepare(self, documents: list[Document]) -> list[Document]:
        """The documents as this model should learn from them, and be scored on them."""
        return documents

    def hold_out(self, documents: list[Document], seed: int) -> tuple[list[Document], list[Document] | None]:
        """Training and dev documents, for when no dev set is given."""
        return documents, None

    def share_to_calibrate_on(self) -> float:
        """With no dev set, a twin of the model is trained without this share, and calibrated on it."""
        return 0

    def summary(self) -> dict[str, Any]:
        """The settings as the model's card records them."""
        return msgspec.structs.asdict(self)

    def train(self, job: Job) -> tuple[Scorer, History]:
        raise NotImplementedError
