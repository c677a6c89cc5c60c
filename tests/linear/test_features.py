from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mingshi import MingshiError
from mingshi.linear.features import RIM, FeatureIndex
from mingshi.linear.templates import Template, parse_templates

cells = st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 1)), max_size=3).map(tuple)
sentences = st.lists(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), max_size=6), max_size=5)


def as_table(corpus):
    rows = [row for sentence in corpus for row in sentence]
    return np.array(rows, np.uint32).reshape(-1, 2).T.copy(), np.cumsum([0, *map(len, corpus)])


def expand(templates, corpus):
    columns, offsets = as_table(corpus)
    return [
        [
            (
                template,
                [
                    RIM + t + r - a if t + r < a else RIM + t + r - b + 1 if t + r >= b else columns[c, t + r]
                    for r, c in template.cells
                ],
            )
            for template in templates
        ]
        for a, b in pairwise(offsets)
        for t in range(a, b)
    ]


@given(st.lists(cells, min_size=1, max_size=5), sentences, sentences)
def test_features_are_those_of_a_plain_expansion(shapes, training, new):
    templates = [Template(f"U{number}", shape) for number, shape in enumerate(shapes)]
    index, ids = FeatureIndex.collect(templates, *as_table(training))
    assert [list(map(index.feature, row)) for row in ids] == expand(templates, training)
    known = [index.feature(feature) for feature in range(index.count)]
    expected = [
        [known.index(f) if f in known else index.count for f in row] for row in expand(templates, new)
    ]
    assert FeatureIndex.restore(templates, index.dump()).find(*as_table(new)).tolist() == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("U:%x[9,0]", "row 9"),
        ("U:%x[0,2]", "column 2"),
        ("U:%x[0", "broken"),
        ("u:%x[0,0]", "start with U"),
        ("U:%x[0,wrod]", '"word"'),
    ],
)
def test_a_bad_template_is_located(line, cause):
    with pytest.raises(MingshiError, match=f"line 2.*{cause}"):
        parse_templates(f"# fine\n{line}", ["char", "word"])
