"""Why a model gave an entity, and what it has learnt about each label."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mingshi.analysis.explain.features import feature_reasons, strongest_features
from mingshi.analysis.explain.probes import hiding_reasons, strongest_words
from mingshi.analysis.explain.readings import Contest, Reason, Sentence
from mingshi.document import Entity
from mingshi.errors import DataError
from mingshi.linear.scorer import LinearScorer
from mingshi.tagging import Tagger
from mingshi.text.cutting import Pieces
from mingshi.text.packed import pack, ranges

__all__ = ["Explanation", "Levels", "Reason", "explain", "levels", "strongest"]

MAX_TEXT_LENGTH = 10_000


@dataclass(frozen=True)
class Explanation:
    """`margin` is the entity's lead over `rival`, and `reasons` come strongest first.

    A linear model's reasons are features, whose weights add up to the margin. Any other's are the characters
    in and near the entity, each with the part of the margin that is lost when it alone is hidden.
    """

    entity: Entity
    rival: list[Entity]  # What the model would say there otherwise.
    margin: float
    reasons: list[Reason]


class Levels(NamedTuple):
    values: list[int]  # One for each character, from 0 up to `highest`.
    highest: int


def explain(tagger: Tagger, text: str) -> list[Explanation]:
    """Each entity that the model finds, against the best reading of its sentence that lacks it."""
    pieces, explanations = _pieces(tagger, text), []
    found = {Entity(e.start, e.end, e.label, e.text): e for e in tagger(text, scores=True).entities}
    for piece, origin in enumerate(pieces.origins.tolist()):
        sentence = Sentence(tagger.model.scorer, pieces.batch.part(piece, piece + 1), text, origin)
        own = sentence.entities(sentence.path)
        if contests := [sentence.contest(found.pop(e), at) for e, at in own.items() if e in found]:
            explanations += list(_explanations(sentence, contests))
    explanations += [
        Explanation(e, [], 0, [Reason(0, "decided by the rules", e.label)]) for e in found.values()
    ]
    return sorted(explanations, key=lambda explanation: explanation.entity.start)


def strongest(tagger: Tagger, count: int = 10) -> dict[str, list[Reason]]:
    """For each label, what most favours it over O: a linear model's features, or any other's common words."""
    scorer = tagger.model.scorer
    if isinstance(scorer, LinearScorer):
        return strongest_features(scorer, count)
    return strongest_words(scorer, tagger.model.cutter.fold, count)


def levels(tagger: Tagger, text: str) -> Levels | None:
    """How strongly an `era` model's annotator attends to each character. Other models have no levels."""
    annotator = getattr(getattr(tagger.model.scorer, "inputs", None), "stage", None)
    if annotator is None or annotator.name != "levels":
        return None
    batch, origins, shares = _pieces(tagger, text)
    shifts = batch.offsets[:-1] - origins  # Where windows overlap, each answers for its own share.
    values = annotator.read(batch)[ranges(shares[:-1] + shifts, shares[1:] + shifts)]
    return Levels(values.tolist(), annotator.size - 1)


def _pieces(tagger: Tagger, text: str) -> Pieces:
    if len(text) > MAX_TEXT_LENGTH:
        raise DataError(
            f"the text has {len(text):,} characters, and explain takes {MAX_TEXT_LENGTH:,}. "
            "Give a part of it."
        )
    return tagger.model.cutter.pieces(pack([text]))


def _explanations(sentence: Sentence, contests: list[Contest]) -> Iterator[Explanation]:
    scorer, own = sentence.scorer, sentence.entities(sentence.path)
    reasons = (
        feature_reasons(scorer, sentence, contests)
        if isinstance(scorer, LinearScorer)
        else hiding_reasons(sentence, contests)
    )
    for (entity, rival, margin), given in zip(contests, reasons, strict=True):
        others = [other for other in sentence.entities(rival) if other not in own]
        yield Explanation(entity, others, margin, sorted(given, key=lambda reason: -abs(reason.weight)))
