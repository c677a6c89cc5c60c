"""The oracle is sklearn-crfsuite itself."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn_crfsuite
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from toys import CORPUS

from mingshi import MingshiError
from mingshi.compat.sklearn import CRF
from mingshi.corpus import spans_to_tags

Y = [spans_to_tags([(e.start, e.end, e.label) for e in d.entities], len(d.text)) for d in CORPUS]
FEATURES = {
    "flags": lambda text, t: {"bias": 1.0, "-1:char": text[t - 1], "char": text[t], "first": t == 0},
    "dicts": lambda text, t: {"bias": 1.0, "char": text[t], "first": t == 0, "place": t / 10 - 0.3},
    "lists": lambda text, t: ["bias", f"char={text[t]}", f"before={text[t - 1]}"],
    "nested": lambda text, t: {
        "near": {"char": text[t], "size": {"n": 0.5}},
        "around": list(text[t : t + 2]),
        "set": {"a"},
    },
}


def featurize(kind):
    return [[FEATURES[kind](d.text, t) for t in range(len(d.text))] for d in CORPUS]


@pytest.mark.parametrize("kind", FEATURES)
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"c1": 0.1, "c2": 0.1},
        {"all_possible_states": True, "all_possible_transitions": True},
        {"min_freq": 7},
    ],
)
def test_the_same_model_as_the_original(kind, parameters):
    x = featurize(kind)
    ours, theirs = (crf(**parameters, delta=1e-9).fit(x, Y) for crf in (CRF, sklearn_crfsuite.CRF))
    assert ours.objective_[-1] == pytest.approx(theirs.training_log_.last_iteration["loss"], rel=1e-4)
    assert ours.classes_ == theirs.classes_
    for name in ("state_features_", "transition_features_"):
        own, other = getattr(ours, name), getattr(theirs, name)
        assert all(own.get(key, 0) == pytest.approx(other.get(key, 0), abs=0.02) for key in own | other)
    new = [*x[:3], [FEATURES[kind]("未见过", t) for t in range(3)], []]
    assert ours.predict(new).tolist() == theirs.predict(new).tolist()
    for own, other in zip(ours.predict_marginals(new), theirs.predict_marginals(new), strict=True):
        assert own == [pytest.approx(position, abs=5e-3) for position in other]


def test_the_same_parameters_in_the_same_order():
    assert list(inspect.signature(CRF).parameters) == list(inspect.signature(sklearn_crfsuite.CRF).parameters)


def test_clone_pickle_and_grid_search():
    x = featurize("dicts")
    search = GridSearchCV(clone(CRF(max_iterations=50)), {"c2": [1000, 0.01]}, cv=3).fit(x, Y)
    assert search.best_params_ == {"c2": 0.01}
    assert pickle.loads(pickle.dumps(search.best_estimator_)).predict(x).tolist() == Y


@pytest.mark.parametrize(
    ("parameters", "x", "y", "cause"),
    [
        ({"algorithm": "arow"}, [[["a"]]], [["O"]], '"arow" is not available'),
        ({"pa_type": 1}, [[["a"]]], [["O"]], "pa_type"),
        ({}, [[["a"], ["b"]]], [["O"]], "sentence 0 has 2 positions"),
        ({}, [[{"a": None}]], [["O"]], 'feature "a"'),
        ({}, [[{"a": np.nan}]], [["O"]], "finite"),
    ],
)
def test_refusals_name_their_cause(parameters, x, y, cause):
    with pytest.raises(MingshiError, match=cause):
        CRF(**parameters).fit(x, y)


def test_predicting_before_fitting():
    with pytest.raises(NotFittedError):
        CRF().predict([[["a"]]])
