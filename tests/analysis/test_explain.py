"""Explanations of models that have no features to show, against every path of a short sentence."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from toys import CORPUS

import mingshi
from mingshi.analysis.explain import explain, levels, strongest
from mingshi.analysis.explain.probes import HIDDEN
from mingshi.tagging import Tagger
from mingshi.text.packed import pack


class Opaque:
    """A scorer that offers nothing but the protocol."""

    def __init__(self, scorer):
        self.tagset, self.transitions, self.score = scorer.tagset, scorer.transitions, scorer.score


def opaque(tagger):
    return Tagger(replace(tagger.model, scorer=Opaque(tagger.model.scorer)))


@pytest.fixture(scope="module")
def linear():
    return mingshi.train(CORPUS, "crf-basic")


def path_scores(scorer, text, paths):
    scores, matrix = scorer.score(pack([text])).scores, scorer.transitions.matrix
    edged = np.pad(paths, [(0, 0), (1, 1)], constant_values=len(scorer.tagset))
    return scores[np.arange(len(text)), paths].sum(axis=1) + matrix[edged[:, :-1], edged[:, 1:]].sum(axis=1)


def test_a_reason_is_the_lead_lost_when_a_character_is_hidden(linear):
    scorer, text = linear.model.scorer, "顾北加入白鹭"
    paths = np.array(list(product(range(len(scorer.tagset)), repeat=len(text))))
    paths = paths[np.argsort(-path_scores(scorer, text, paths), kind="stable")]
    explanations = explain(opaque(linear), text)
    assert [found.entity for found in explanations] == linear(text, scores=True).entities != []
    for found in explanations:
        inside = slice(found.entity.start, found.entity.end)
        pair = paths[[0, (paths[:, inside] != paths[0, inside]).any(axis=1).argmax()]]
        texts = [text, *(text[:t] + chr(HIDDEN) + text[t + 1 :] for t in range(len(text)))]
        margin, *leads = (np.subtract(*path_scores(scorer, each, pair)) for each in texts)
        assert found.margin == pytest.approx(margin, abs=1e-4)
        falls = {character: margin - lead for character, lead in zip(text, leads, strict=True)}
        assert {r.where: r.weight for r in found.reasons} == pytest.approx(falls, abs=1e-4)


def test_a_linear_models_reasons_add_up_however_many_entities_share_the_sentence(linear):
    explanations = explain(linear, "天气晴。" + "顾北加入白鹭银行" * 100)
    assert len(explanations) == 200
    for found in explanations:
        assert 0 < found.margin == pytest.approx(sum(reason.weight for reason in found.reasons), abs=1e-2)


def test_places_count_from_the_start_of_the_text(linear):
    text = "天气晴。" * 3 + "顾北加入白鹭银行"
    reasons = [reason for found in explain(opaque(linear), text) for reason in found.reasons]
    assert {(text[int(r.feature.split()[-1])], r.where) for r in reasons} == {(c, c) for c in text[12:]}


def test_a_scorer_of_words_is_explained_too():
    tagger = mingshi.train(CORPUS, "crf-org")
    (own,), (probed,) = (explain(each, "柳知远加入青禾科技") for each in (tagger, opaque(tagger)))
    assert (probed.entity, probed.rival, probed.margin) == (own.entity, own.rival, own.margin)
    assert any(reason.weight > 0 for reason in probed.reasons)


def test_with_no_text_the_words_that_a_label_favours_are_ranked(linear):
    found, scorer = strongest(opaque(linear), 3), linear.model.scorer
    assert [len(found[label]) for label in ("ORG", "PER")] == [3, 3]
    word, weights = found["ORG"][0].feature.removeprefix("word="), [r.weight for r in found["ORG"]]
    whole = [scorer.tagset.tags.index(f"{role}-ORG") for role in "B" + "M" * (len(word) - 2) + "E"]
    gain = np.subtract(*path_scores(scorer, word, np.array([whole, [0] * len(word)])))
    assert weights[0] == max(weights) == pytest.approx(gain, abs=1e-4)
    assert levels(linear, word) is None
