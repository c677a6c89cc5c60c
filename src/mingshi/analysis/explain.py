"""Why a linear model gave an entity, and what it has learnt about each label."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mingshi.chain import Spans
from mingshi.compute.jit import Ints
from mingshi.document import Entity
from mingshi.errors import DataError, SettingError
from mingshi.linear.features import RIM, FeatureIndex
from mingshi.linear.scorer import LinearScorer, wanted_columns
from mingshi.linear.templates import MAX_REACH
from mingshi.tagging import Tagger
from mingshi.tagging.decoding import Decoding
from mingshi.text.packed import Packed, pack

MAX_TEXT_LENGTH = 10_000
_RIVALS = 50


@dataclass(frozen=True)
class Reason:
    weight: float
    feature: str  # Such as "word=加入 & place=B".
    tag: str  # The tag that it bears on.
    where: str = ""  # The character or word at which it fired.


@dataclass(frozen=True)
class Explanation:
    """The weights of `reasons`, strongest first, add up to `margin`: the entity's lead over `rival`."""

    entity: Entity
    rival: list[Entity]  # What the model would say there otherwise.
    margin: float
    reasons: list[Reason]


def explain(tagger: Tagger, text: str) -> list[Explanation]:
    """Each entity that the model finds, against the best reading of its sentence that lacks it."""
    if len(text) > MAX_TEXT_LENGTH:
        raise DataError(
            f"the text has {len(text):,} characters, and explain takes {MAX_TEXT_LENGTH:,}. "
            "Give a part of it."
        )
    scorer, pieces = _linear(tagger), tagger.model.cutter.pieces(pack([text]))
    found = {(e.start, e.end, e.label): e for e in tagger(text, scores=True).entities}
    explanations = []
    for piece, origin in enumerate(pieces.origins.tolist()):
        sentence = _Sentence(scorer, pieces.batch.part(piece, piece + 1), text, origin)
        for span, entity in sentence.entities(sentence.path).items():
            if given := found.pop((entity.start, entity.end, entity.label), None):
                explanations.append(sentence.explain(span, given))
    explanations += [
        Explanation(e, [], 0, [Reason(0, "decided by the rules", e.label)]) for e in found.values()
    ]
    return sorted(explanations, key=lambda explanation: explanation.entity.start)


def strongest(tagger: Tagger, count: int = 10) -> dict[str, list[Reason]]:
    """For each label, the features that most favour one of its tags over O."""
    scorer, best = _linear(tagger), {}
    for number, label in enumerate(scorer.tagset.labels):
        tags = np.flatnonzero(scorer.tagset.label_of == number)
        gains = scorer.table[:-1, tags] - scorer.table[:-1, :1]
        best[label] = [
            Reason(
                float(gains[f].max()),
                _name(scorer, scorer.states, f),
                scorer.tagset.tags[tags[gains[f].argmax()]],
            )
            for f in np.argsort(-gains.max(axis=1), kind="stable")[:count].tolist()
        ]
    return best


def _linear(tagger: Tagger) -> LinearScorer:
    if not isinstance(tagger.model.scorer, LinearScorer):
        raise SettingError("only HMM and CRF models have features to show, and this one is a neural network.")
    return tagger.model.scorer


def _name(scorer: LinearScorer, index: FeatureIndex, feature: int) -> str:
    template, values = index.feature(feature)
    parts = []
    for (row, column), value in zip(template.cells, values, strict=True):
        shown = (
            scorer.columns.show(column, value)
            if value < RIM - MAX_REACH
            else "start"
            if value < RIM
            else "end"
        )
        parts.append(f"{scorer.columns.names[column]}{f'[{row:+}]' if row else ''}={shown}")
    return " & ".join(parts) or "bias"


class _Sentence:
    def __init__(self, scorer: LinearScorer, batch: Packed, text: str, origin: int) -> None:
        self._scorer, self._text, self._origin = scorer, text, origin
        self._decoding = Decoding(scorer, batch)
        self.path, self._rivals = self._decoding.path, self._decoding.trellis.n_best(_RIVALS)[0][0]
        rows = scorer.columns.rows(batch, wanted_columns(scorer.templates))
        self._states, self._edges = (
            index.find(rows.columns, rows.offsets) for index in (scorer.states, scorer.edges)
        )

    def _entities_of(self, spans: Spans) -> list[Entity]:
        starts, ends, labels = self._decoding.to_characters(spans)
        places = zip(
            (starts + self._origin).tolist(), (ends + self._origin).tolist(), labels.tolist(), strict=True
        )
        return [Entity(a, b, self._scorer.tagset.labels[label], self._text[a:b]) for a, b, label in places]

    def entities(self, path: Ints) -> dict[tuple[int, int], Entity]:
        """By their positions."""
        spans = self._scorer.tagset.decode(path)
        return dict(
            zip(
                zip(spans.starts.tolist(), spans.ends.tolist(), strict=True),
                self._entities_of(spans),
                strict=True,
            )
        )

    def explain(self, span: tuple[int, int], entity: Entity) -> Explanation:
        inside, outside = slice(*span), self.path.copy()
        outside[inside] = 0
        rival = next((path for path in self._rivals if (path[inside] != self.path[inside]).any()), outside)
        reasons = [Reason(weight, *key) for key, weight in self._weights(rival).items() if weight]
        others = set(self.entities(rival).values()) - set(self.entities(self.path).values())
        reasons.sort(key=lambda reason: -abs(reason.weight))
        return Explanation(
            entity, sorted(others, key=lambda e: e.start), sum(r.weight for r in reasons), reasons
        )

    def _weights(self, rival: Ints) -> dict[tuple[str, str, str], float]:
        """What each feature, at each position where the paths differ, gives the best path over the rival."""
        scorer, gains = self._scorer, defaultdict[tuple[str, str, str], float](float)
        rim, names = len(scorer.tagset), [*scorer.tagset.tags, "edge"]
        ours, theirs = ([rim, *path.tolist(), rim] for path in (self.path, rival))
        positions = np.arange(len(rival))
        words = [e.text for e in self._entities_of(Spans(positions, positions + 1, 0 * positions))]
        for t, word in enumerate([*words, ""]):
            move, other = (ours[t], ours[t + 1]), (theirs[t], theirs[t + 1])
            tag, matrix = names[move[1]], scorer.weights.transitions
            gains[f"after {names[move[0]]}", tag, word] += float(matrix[move] - matrix[other])
            for feature in self._states[t].tolist() if move[1] != other[1] else ():
                if gain := float(scorer.table[feature, move[1]] - scorer.table[feature, other[1]]):
                    gains[_name(scorer, scorer.states, feature), tag, word] += gain
            for feature in self._edges[t].tolist() if rim not in move else ():
                if feature < scorer.edges.count:
                    gain = float(scorer.weights.edges[feature][move] - scorer.weights.edges[feature][other])
                    gains[f"after {names[move[0]]} & {_name(scorer, scorer.edges, feature)}", tag, word] += (
                        gain
                    )
        return gains
