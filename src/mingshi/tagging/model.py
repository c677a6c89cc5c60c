"""A model: how it cuts text, how it scores it, and how it came to be."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import msgspec

from mingshi import archive
from mingshi.errors import ModelError, SettingError, quote
from mingshi.scorer import Scorer
from mingshi.tagging.calibration import Calibration
from mingshi.text.cutting import Cutter

BUILT_IN = Path(__file__).parents[1] / "data" / "default.mingshi"

# A scorer's kind -> (module, class). Each is imported only when a model needs it.
_SCORERS = {
    "linear": ("mingshi.linear.scorer", "LinearScorer"),
    "onnx": ("mingshi.neural.scorer", "OnnxScorer"),
    "onnx-2": ("mingshi.neural.scorer", "OnnxScorer"),
    "corrected": ("mingshi.tagging.corrected", "CorrectedScorer"),
}


def restore_scorer(kind: str, config: msgspec.Raw, arrays: archive.Arrays) -> Scorer:
    if kind not in _SCORERS:
        raise ModelError(f"this mingshi does not know models of the kind {quote(kind)}. Upgrade it.")
    module, name = _SCORERS[kind]
    scorer_class: type[Scorer] = getattr(import_module(module), name)
    try:
        return scorer_class.restore(config, arrays)
    except SettingError as error:
        raise ValueError(error) from error


class Card(msgspec.Struct, kw_only=True):
    """Facts about a model's training. None of them affects its answers."""

    recipe: str
    settings: dict[str, Any] = {}
    seed: int = 0
    documents: int = 0
    characters: int = 0
    teacher: str = ""  # The recipe of the model that it was distilled from,
    model_labelled: int = 0  # and how many of the characters that model labelled.
    entities: dict[str, int] = {}  # How many of each label it learnt from.
    history: dict[str, list[float]] = {}  # Named curves, such as "loss", with a value for each iteration.
    dev: dict[str, Any] | None = None  # `Scores.to_dict()` on the dev set.
    tests: dict[str, float] = {}  # F1 on the test sets of public corpora, by their names.
    notice: str = ""  # Credits and terms.


class _Content(msgspec.Struct):
    card: Card
    cutter: Cutter
    kind: str
    scorer: msgspec.Raw
    blocked: list[str]
    calibration: Calibration


@dataclass(frozen=True)
class Model:
    card: Card
    cutter: Cutter
    scorer: Scorer
    blocked: Sequence[str] = ()  # Strings that are never entities.
    calibration: Calibration = Calibration()  # noqa: RUF009 - it is frozen

    def to_bytes(self, *, compress: bool = True) -> bytes:
        config, arrays = self.scorer.dump()
        raw = msgspec.Raw(msgspec.json.encode(config))
        content = _Content(
            self.card, self.cutter, self.scorer.kind, raw, list(self.blocked), self.calibration
        )
        return archive.dumps(content, archive.nest("scorer", arrays), compress=compress)

    @classmethod
    def load(cls, source: str | os.PathLike[str] | bytes) -> Self:
        return archive.load(source, cls._restore)

    @classmethod
    def _restore(cls, raw: msgspec.Raw, arrays: archive.Arrays) -> Self:
        content = msgspec.json.decode(raw, type=_Content)
        scorer = restore_scorer(content.kind, content.scorer, archive.unnest("scorer", arrays))
        return cls(content.card, content.cutter, scorer, content.blocked, content.calibration)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).load, (self.to_bytes(compress=False),)
