"""What a CRF is told about each position: its tag, the tags it may have, or what an earlier model thought."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mingshi.chain import Spans, Tagset
from mingshi.chain.tagset import BEGIN, SINGLE
from mingshi.compute.jit import Bools, Floats, Ints, Longs
from mingshi.compute.threads import map_ahead, thread_count
from mingshi.linear.columns import Rows
from mingshi.linear.problem import Prior
from mingshi.linear.scorer import LinearScorer
from mingshi.tagging.corrected import Base
from mingshi.text.packed import runs_of_about
from mingshi.training.job import Job

_CHARACTERS_AT_ONCE = 1 << 15


class Costs(NamedTuple):
    """The margins by which a position's gold tag should beat its rivals."""

    missed: float  # O
    wrong: float  # A tag of another label
    boundary: float  # Another tag of the same label
    spurious: float  # Any entity tag, where the gold is O


def supervise(
    tagset: Tagset,
    labels: Sequence[str],
    spans: Spans,
    unknown: Bools | None,
    offsets: Longs,
    costs: Costs,
    unlabelled_share: float,
) -> tuple[Ints, Floats | None, Floats | None]:
    """A `Problem`'s gold, choices and costs. The spans' labels index `labels`."""
    tags, own = len(tagset), np.array([tagset.labels.index(label) for label in labels])
    gold = tagset.encode(spans._replace(labels=own[spans.labels]), offsets[-1])
    margins = np.full((tags + 2, tags), costs.wrong, np.float32)
    margins[:tags][tagset.label_of[:, None] == tagset.label_of] = costs.boundary
    margins[0], margins[:, 0], margins[tags:] = costs.spurious, costs.missed, 0
    np.fill_diagonal(margins, 0)
    choices = None
    if unknown is not None and unknown.any():
        # Where only names are labelled, entities everywhere would fit the labels. What rules that out is that
        # each had its chance to be labelled, so in such sentences an unlabelled one has a cost.
        sentence = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        named, outside = (
            np.bincount(sentence, some)[sentence] > 0 for some in (gold > 0, (gold == 0) & ~unknown)
        )
        names_only = unknown & named & ~outside
        opens = np.isin(tagset.role_of, (BEGIN, SINGLE))
        choices = np.array([np.zeros(tags), opens * np.log(unlabelled_share)], np.float32)
        gold[unknown], gold[names_only] = tags, tags + 1
        margins *= 1 - names_only.sum() / max(names_only.sum() + np.count_nonzero(gold == 0), 1)
    return gold, choices, margins if any(costs) else None


def prior_from(
    linear: LinearScorer | None, base: Base | None, job: Job, rows: Rows, tagset: Tagset, factor: float
) -> Prior | None:
    """`factor` times the scores of the earlier model's two parts, in a tag set that holds its own."""
    if linear is None and base is None:
        return None
    tags, extra = len(tagset), None
    scores = np.zeros((rows.offsets[-1], tags), np.float32)
    transitions = np.zeros(tagset.legal.shape, np.float32)
    if linear is not None:
        scored, tag_of = linear.score_rows(rows), tagset.indexes_of(linear.tagset)
        scores[:, tag_of] = scored.scores[:, : len(tag_of)]
        transitions[np.ix_([*tag_of, tags], [*tag_of, tags])] = linear.weights.transitions
        if scored.extra is not None:
            extra = np.zeros((len(scores), tags, tags), np.float32)
            extra[np.ix_(range(len(scores)), tag_of, tag_of)] = factor * scored.extra
    if base is not None:
        batch = job.examples.batch
        runs = runs_of_about(batch.offsets, getattr(base.scorer, "stride", None) or _CHARACTERS_AT_ONCE)
        parts = map_ahead(base.scores, (batch.part(*run) for run in runs), thread_count(job.threads))
        scores += np.concatenate(list(parts))
        transitions += base.matrix
    scores *= factor
    return Prior(scores, factor * transitions, extra)
