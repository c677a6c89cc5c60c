"""A CRF++ model over characters, turned into one of ours."""

import os
import re

import numpy as np

from mingshi.chain import Tagset
from mingshi.compute.jit import Floats, Ids
from mingshi.corpus.source import decode
from mingshi.corpus.tags import BEGIN, END, INSIDE, OUTSIDE, ROLES, SINGLE, parse_tag, style_of
from mingshi.errors import ModelError, quote
from mingshi.linear.characters import CharacterColumns
from mingshi.linear.crfpp.model import CrfppModel, blamed_on
from mingshi.linear.features import RIM, FeatureIndex
from mingshi.linear.problem import SparseWeights, Weights
from mingshi.linear.scorer import LinearScorer, wanted_columns
from mingshi.linear.templates import Template, parse_template
from mingshi.tagging.model import Card, Model
from mingshi.text.cutting import Cutter

_NEVER = -1e4
# Each of our tags takes the weights of the first of these that the model has for its label.
_STAND_INS = {"S": (SINGLE, BEGIN, INSIDE), "B": (BEGIN, INSIDE), "M": (INSIDE,), "E": (END, INSIDE)}


def from_crfpp(path: str | os.PathLike[str]) -> Model:
    foreign, advice = CrfppModel.read(path), "Run it with `mingshi crf-test`."
    if wanted_columns(foreign.templates) - {0}:
        raise ModelError(f"{path}: this CRF++ model reads more columns than the characters. {advice}")
    with blamed_on(path):
        features = foreign.trie.items()
        names = [name.encode("latin-1") for name in (*foreign.labels, *(t.line for t in foreign.templates))]
        # Features first, since they hold the text that shows the encoding.
        ordered = sorted(features, key=bytes.isascii)
        strings = decode([b"\n".join([*ordered, *names])], str(path), None, keep_ends=True).split("\n")
        ids = dict(zip(strings, map(features.__getitem__, ordered), strict=False))
        labels, lines = strings[len(ids) : -len(foreign.templates)], strings[-len(foreign.templates) :]
        tagset, sources = _tags(labels, f"{path}: this CRF++ model", advice)
        templates = [parse_template(line, ["char"]) for line in lines]
        cells, firsts = zip(*(_cells(template, ids) for template in templates), strict=True)
        if len(np.unique(np.concatenate(firsts))) < len(ids):
            raise ModelError(f"{path}: this CRF++ model reads words, not characters. {advice}")
        parts = [
            (t, c, foreign.weights_at(f, t.on_edges))
            for t, c, f in zip(templates, cells, firsts, strict=True)
        ]
    return Model(Card(recipe="CRF++"), Cutter({}), _scorer(tagset, sources, parts, len(labels)))


def _tags(labels: list[str], subject: str, advice: str) -> tuple[Tagset, list[int]]:
    """Our tags, and for each the foreign label that it stands for, or -1."""
    style, index_of = style_of(labels), {}
    for index, name in enumerate(labels):
        if (parsed := parse_tag(name, style)) is None:
            raise ModelError(f"{subject} has the label {quote(name)}, which is no entity tag. {advice}")
        index_of[ROLES[parsed[0]], parsed[1]] = index
    source_of = {"O": index_of.get((OUTSIDE, ""), -1)}
    for _, label in index_of:
        marks_ends = (END, label) in index_of  # Then every tag has a label of its own, or is never used.
        for letter, roles in _STAND_INS.items():
            known = [
                index_of[role, label]
                for role in roles[: 1 if marks_ends else None]
                if (role, label) in index_of
            ]
            if known:
                source_of[f"{letter}-{label}"] = known[0]
    tagset = Tagset(source_of)
    return tagset, [source_of[tag] for tag in tagset.tags]


def _cells(template: Template, ids: dict[str, int]) -> tuple[Ids, np.ndarray]:
    """The cells and the ids of the features that this template makes from single characters."""
    pattern = re.compile("(_B[-+][1-8]|.)".join(map(re.escape, template.literals)))
    matches = list(filter(None, map(pattern.fullmatch, ids)))
    cells = [
        [ord(cell) if len(cell) == 1 else RIM + int(cell[2:]) for cell in match.groups()] for match in matches
    ]
    return np.array(cells, np.uint32).reshape(len(matches), len(template.cells)), np.array(
        [ids[match[0]] for match in matches], np.int64
    )


def _scorer(
    tagset: Tagset, sources: list[int], parts: list[tuple[Template, Ids, Floats]], count: int
) -> LinearScorer:
    tags, pairs = (
        len(tagset),
        (np.array(sources)[:, None] % count * count + np.array(sources) % count).ravel(),
    )
    states = [(t, cells, weights[:, sources]) for t, cells, weights in parts if not t.on_edges]
    edges = [(t, cells, weights[:, pairs]) for t, cells, weights in parts if t.on_edges and t.cells]
    never_outside = np.where(np.array(sources) < 0, _NEVER, 0).astype(np.float32)[None]
    states.append((Template("U:missing-tags", ()), np.empty((1, 0), np.uint32), never_outside))
    transitions = np.zeros((tags + 1, tags + 1), np.float32)
    for template, _, weights in parts:
        if template.on_edges and not template.cells:
            transitions[:-1, :-1] += weights[:, pairs].sum(axis=0).reshape(tags, tags)
    table = np.concatenate([weights for *_, weights in states])
    features, their_tags = table.nonzero()
    sparse = SparseWeights(
        features.astype(np.uint32), their_tags.astype(np.uint32), table[features, their_tags]
    )
    edge_table = np.concatenate([np.empty((0, tags * tags), np.float32), *(weights for *_, weights in edges)])
    indexes = [
        FeatureIndex([part[0] for part in some], [part[1] for part in some]) for some in (states, edges)
    ]
    return LinearScorer(
        tagset,
        CharacterColumns(),
        indexes[0],
        indexes[1],
        Weights(sparse, transitions, edge_table.reshape(-1, tags, tags)),
    )
