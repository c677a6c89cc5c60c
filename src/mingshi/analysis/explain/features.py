"""A linear model's reasons: its own weights."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from mingshi.analysis.explain.readings import Contest, Reason, Sentence
from mingshi.linear.features import RIM, FeatureIndex
from mingshi.linear.scorer import LinearScorer, wanted_columns
from mingshi.linear.templates import MAX_REACH


def feature_reasons(
    scorer: LinearScorer, sentence: Sentence, contests: Sequence[Contest]
) -> Iterator[list[Reason]]:
    """What each feature, at each position where the paths differ, gives the best path over each rival."""
    rows = scorer.columns.rows(sentence.batch, wanted_columns(scorer.templates))
    states, edges = (index.find(rows.columns, rows.offsets) for index in (scorer.states, scorer.edges))
    rim, names, words = len(scorer.tagset), [*scorer.tagset.tags, "edge"], [*sentence.words(), ""]
    for contest in contests:
        gains = defaultdict[tuple[str, str, str], float](float)
        ours, theirs = ([rim, *path.tolist(), rim] for path in (sentence.path, contest.rival))
        for t, word in enumerate(words):
            move, other = (ours[t], ours[t + 1]), (theirs[t], theirs[t + 1])
            if move == other:
                continue
            tag, after, matrix = names[move[1]], f"after {names[move[0]]}", scorer.weights.transitions
            gains[after, tag, word] += float(matrix[move] - matrix[other])
            for feature in states[t].tolist() if move[1] != other[1] else ():
                if gain := float(scorer.table[feature, move[1]] - scorer.table[feature, other[1]]):
                    gains[_name(scorer, scorer.states, feature), tag, word] += gain
            for feature in edges[t].tolist() if rim not in move else ():
                if feature < scorer.edges.count:
                    gain = float(scorer.weights.edges[feature][move] - scorer.weights.edges[feature][other])
                    gains[f"{after} & {_name(scorer, scorer.edges, feature)}", tag, word] += gain
        yield [Reason(weight, *key) for key, weight in gains.items() if weight]


def strongest_features(scorer: LinearScorer, count: int) -> dict[str, list[Reason]]:
    """For each label, the features that most favour one of its tags over O."""
    best = {}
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
