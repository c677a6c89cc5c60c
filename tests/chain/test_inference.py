"""The oracle lists every path of a small problem, in float64."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mingshi.chain import NoPathError, Spans, Tagset, Transitions, Trellis, bordered


class Problem:
    def __init__(self, seed, tags, lengths, scale, *, illegal=False, extra=False, masked=False):
        rng = np.random.default_rng(seed)
        self.tags, self.offsets = tags, np.cumsum([0, *lengths])
        positions = self.offsets[-1]

        def draw(*shape):  # Whole multiples of 1/4 add up exactly, and make real ties.
            return np.round(rng.normal(size=shape) * scale * 4) / 4

        self.scores, self.matrix = draw(positions, tags), draw(tags + 1, tags + 1)
        self.extra = draw(positions, tags, tags) if extra else None
        self.legal = rng.random(self.matrix.shape) < 0.6 if illegal else None
        self.allowed = rng.random(self.scores.shape) < 0.6 if masked else None
        way_through = rng.integers(tags)
        if illegal:
            self.legal[np.ix_([way_through, -1], [way_through, -1])] = True
        if masked:
            self.allowed[:, way_through] = True

    def trellis(self, **options):
        transitions = Transitions(self.matrix, self.legal)
        return Trellis(
            self.scores, self.offsets, transitions, extra=self.extra, allowed=self.allowed, **options
        )

    def paths(self, start, end):
        scored = {}
        for path in product(range(self.tags), repeat=end - start):
            moves, cells = list(pairwise((-1, *path, -1))) if path else [], list(enumerate(path, start))
            if self.legal is not None and not all(self.legal[move] for move in moves):
                continue
            if self.allowed is not None and not all(self.allowed[cell] for cell in cells):
                continue
            scored[path] = sum(self.matrix[move] for move in moves) + sum(self.scores[cell] for cell in cells)
            if self.extra is not None:
                scored[path] += sum(self.extra[t, i, j] for t, (i, j) in enumerate(pairwise(path), start + 1))
        return scored


problems = st.builds(
    Problem,
    seed=st.integers(0, 10**6),
    tags=st.integers(1, 5),
    lengths=st.lists(st.integers(0, 4), max_size=20),
    scale=st.sampled_from([0, 1, 5, 20, 60, 1e4]),
    illegal=st.booleans(),
    extra=st.booleans(),
    masked=st.booleans(),
)


def check_decoding(problem):
    trellis = problem.trellis()
    best, ranked = trellis.viterbi(), trellis.n_best(7)
    for (start, end), (paths, scores) in zip(pairwise(problem.offsets), ranked, strict=True):
        scored = problem.paths(start, end)
        assert tuple(best[start:end]) == min(scored, key=lambda path: (-scored[path], path[::-1]))
        assert list(scores) == sorted(scored.values(), reverse=True)[:7]
        assert [scored[tuple(path)] for path in paths] == list(scores)
        assert len(set(map(tuple, paths))) == len(paths)


def check_probabilities(problem):
    trellis, tags = problem.trellis(), problem.tags
    posterior, best = trellis.posterior(counts=True), trellis.viterbi()
    marginals, counts = np.zeros(problem.scores.shape), np.zeros(problem.matrix.shape)
    pairs, spans = np.zeros((len(marginals), tags, tags)), {}
    for sentence, (start, end) in enumerate(pairwise(problem.offsets)):
        scored = problem.paths(start, end)
        log_z = np.logaddexp.reduce(np.array(list(scored.values()), float))
        assert posterior.log_z[sentence] == pytest.approx(
            log_z, rel=1e-6, abs=1e-2 if abs(problem.matrix).max() > 500 else 1e-4
        )
        for path, score in scored.items():
            probability = np.exp(score - log_z)
            marginals[range(start, end), path] += probability
            for t, move in enumerate(pairwise((-1, *path, -1)) if path else (), start):
                counts[move] += probability
                if start < t < end:
                    pairs[t][move] += probability
            for a, b in product(range(start, end + 1), repeat=2):
                if a < b and path[a - start : b - start] == tuple(best[a:b]):
                    spans[a, b] = spans.get((a, b), 0) + probability
    np.testing.assert_allclose(posterior.marginals[:, :tags], marginals, atol=1e-4)
    np.testing.assert_allclose(posterior.counts, counts, atol=3e-4)
    if problem.extra is not None:
        np.testing.assert_allclose(posterior.pair_marginals, pairs, atol=1e-4)
    starts, ends = np.array(list(spans), np.int64).reshape(-1, 2).T.copy()
    np.testing.assert_allclose(
        trellis.span_probabilities(best, starts, ends), list(spans.values()), atol=1e-4
    )


@given(problems)
@settings(max_examples=150)
def test_best_paths_match_enumeration(problem):
    check_decoding(problem)


@given(problems)
@settings(max_examples=150)
def test_probabilities_match_enumeration(problem):
    check_probabilities(problem)


@pytest.mark.parametrize(("tags", "length"), [(13, 3), (16, 3), (41, 2), (200, 2)])
@pytest.mark.parametrize("scale", [1, 100])
def test_many_tags(tags, length, scale):
    problem = Problem(tags, tags, [length, 1], scale, illegal=True, extra=tags == 13)
    check_decoding(problem)
    check_probabilities(problem)


def test_a_path_that_underflows_twice_can_still_win():
    # Tags cannot change. Tag 1 loses 100 at each end and wins 30 at each of the ten steps between.
    scores = np.array([[0, -100], *[[-30, 0]] * 10, [0, -100]])
    stay = Transitions(bordered(np.where(np.eye(2), 0, -np.inf)))
    posterior = Trellis(scores, np.array([0, 12]), stay).posterior()
    assert posterior.log_z[0] == pytest.approx(-200)
    np.testing.assert_allclose(posterior.marginals[:, 1], 1, atol=1e-5)


def test_a_long_sentence_keeps_its_precision():
    scores = np.random.default_rng(0).normal(500, 2, (20_000, 3)).astype(np.float32)
    trellis = Trellis(scores, np.array([0, len(scores)]), Transitions(np.zeros((4, 4))))
    assert (trellis.viterbi() == scores.argmax(axis=1)).all()
    assert trellis.posterior().log_z[0] == pytest.approx(
        np.logaddexp.reduce(scores.astype(float), 1).sum(), abs=0.01
    )


def test_threads_and_neighbours_change_nothing():
    problem = Problem(0, 13, np.random.default_rng(0).integers(0, 90, 900), 8, illegal=True)
    alone, shared = problem.trellis(threads=1), problem.trellis(threads=3)
    assert (alone.viterbi() == shared.viterbi()).all()
    assert (alone.posterior().marginals[:, :13] == shared.posterior().marginals[:, :13]).all()
    np.testing.assert_allclose(
        alone.posterior(counts=True).counts, shared.posterior(counts=True).counts, atol=0.01
    )
    first = Trellis(problem.scores[: problem.offsets[1]], problem.offsets[:2], alone.transitions)
    assert first.posterior().log_z[0] == alone.posterior().log_z[0]


@pytest.mark.parametrize("method", [Trellis.viterbi, Trellis.posterior])
def test_contradictory_constraints_are_an_error(method):
    allowed = np.array([[True, True], [False, False], [True, True]])
    with pytest.raises(NoPathError):
        method(Trellis(np.zeros((3, 2)), np.array([0, 3]), Transitions(np.zeros((3, 3))), allowed=allowed))


@pytest.mark.parametrize(("shape", "offsets"), [((3, 5), [0, 3]), ((3, 2), [0, 4]), ((3, 2), [0, 5, 3])])
def test_shapes_are_checked_before_a_kernel_runs(shape, offsets):
    with pytest.raises(ValueError, match="must"):
        Trellis(np.zeros(shape), np.array(offsets), Transitions(np.zeros((3, 3))))


@given(st.integers(0, 1000))
def test_any_scores_decode_to_spans_that_encode_back(seed):
    tagset = Tagset(f"{role}-{label}" for role in "BMES" for label in ("A", "JOB-TITLE"))
    scores = np.random.default_rng(seed).normal(size=(30, len(tagset)))
    path = Trellis(scores, np.array([0, 9, 30]), Transitions(np.zeros((10, 10)), tagset.legal)).viterbi()
    spans = tagset.decode(path)
    assert (tagset.encode(spans, 30) == path).all()
    assert not ((spans.starts < 9) & (spans.ends > 9)).any()


def test_spans_as_tags():
    spans = Spans(np.array([0, 3, 5]), np.array([3, 4, 7]), np.array([0, 0, 1]))
    tagset = Tagset.for_spans(["ORG", "PER"], spans)
    assert [tagset.tags[tag] for tag in tagset.encode(spans, 7)] == [
        "B-ORG",
        "M-ORG",
        "E-ORG",
        "S-ORG",
        "O",
        "B-PER",
        "E-PER",
    ]
    assert len(tagset) == 7
