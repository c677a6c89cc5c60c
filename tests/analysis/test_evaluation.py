import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mingshi
from mingshi import Document, Entity, MingshiError, MingshiWarning
from mingshi.analysis.confidence import confidence
from mingshi.analysis.evaluation import analyse
from mingshi.analysis.mistakes import confusion, find_mistakes
from mingshi.analysis.report.tables import evaluation_tables
from mingshi.analysis.tag_scores import per_tag

TEXT = "青禾科技聘任柳知远为总监"
SPANS = st.sets(
    st.tuples(st.integers(0, 8), st.integers(1, 3), st.sampled_from("AB")).map(
        lambda s: (s[0], s[0] + s[1], s[2])
    ),
    max_size=6,
)


def one(*spans):
    return [Document(TEXT, [Entity(*span) for span in spans])]


def scored(outcomes):
    """Gold and predictions, from each prediction's score and whether it is right."""
    gold = [Document("甲", [Entity(0, 1, "A")] * right) for _, right in outcomes]
    return gold, [Document("甲", [Entity(0, 1, "A", score=score)]) for score, _ in outcomes]


@pytest.mark.parametrize(
    ("gold", "predicted", "kinds"),
    [
        ([(0, 4, "ORG")], [(0, 3, "ORG")], ["wrong boundary"]),
        ([(0, 4, "ORG")], [(0, 2, "LOC"), (2, 4, "ORG")], ["wrong boundary"]),
        ([(0, 4, "ORG")], [(0, 4, "PER")], ["wrong label"]),
        ([(0, 4, "ORG")], [(4, 6, "ORG")], ["missed", "spurious"]),
        ([(0, 4, "ORG"), (0, 2, "LOC")], [(0, 4, "ORG")], ["missed"]),
        ([(0, 4, "ORG"), (0, 2, "LOC")], [(0, 4, "PER")], ["missed", "wrong label"]),
    ],
)
def test_kinds_of_mistake(gold, predicted, kinds):
    assert [mistake.kind for mistake in find_mistakes(one(*gold), one(*predicted))] == kinds


@given(SPANS, SPANS)
def test_mistakes_and_confusion_account_for_every_entity(wanted, found):
    gold, predictions = one(*wanted), one(*found)
    mistakes, scores = find_mistakes(gold, predictions), mingshi.evaluate(gold, predictions)
    assert sorted(span for m in mistakes for span in m.gold) == sorted(wanted - found)
    assert sorted(span for m in mistakes for span in m.predicted) == sorted(found - wanted)
    table = confusion(scores, mistakes)
    for label, counts in scores.by_label.items():
        assert table.same_span[label].total() + sum(c[label] for c in table.gold.values()) == counts.gold
        column = [*table.same_span.values(), *table.predicted.values()]
        assert sum(row[label] for row in column) == counts.predicted


def test_many_labels_are_listed_instead_of_a_grid():
    gold, predictions = ([d for n in range(30) for d in one((0, 4, f"L{n // step}"))] for step in (1, 2))
    table = next(t for t in evaluation_tables(analyse(gold, predictions)) if t.title == "Confusion")
    assert ["L8", "0", "0", "0", "0", "L4 1"] in table.rows


def test_recall_on_seen_and_unseen_names():
    gold = one((0, 4, "ORG"), (6, 9, "PER"), (10, 12, "TITLE"))
    train = [Document("青禾科技", [Entity(0, 4, "ORG")]), Document("总监")]
    result = analyse(gold, one((0, 4, "ORG"), (6, 9, "PER")), train=train).to_dict()
    assert (result["seen"], result["unseen"]["recall"]) == ({"recall": 1, "correct": 1, "gold": 1}, 0.5)
    assert (result["shared_documents"], analyse(gold, gold, train=gold).novelty.shared_documents) == (0, 1)


def test_calibration_error_by_hand():
    # Four at 0.95 on average with three right, and one at 0.35 that is right: (4 * 0.2 + 0.65) / 5.
    judged = confidence(*scored([(1.0, True), (0.9, True), (0.95, True), (0.95, False), (0.35, True)]))
    assert judged.calibration_error == pytest.approx(0.29)


@given(
    st.lists(st.tuples(st.floats(0, 1) | st.sampled_from([0.3, 0.7]), st.booleans()), min_size=1),
    st.sampled_from([0.5, 0.8, 1.0]),
)
def test_the_threshold_keeps_the_most_that_any_could(outcomes, wanted):
    def kept(min_score):
        return [right for score, right in outcomes if score >= min_score]

    enough = [k for k in map(kept, (score for score, _ in outcomes)) if sum(k) / len(k) >= wanted]
    threshold = confidence(*scored(outcomes)).threshold(wanted)
    assert (threshold is None) == (not enough)
    if threshold:
        best = max(enough, key=len)
        assert kept(threshold.min_score) == best
        assert (threshold.counts.correct, threshold.counts.predicted) == (sum(best), len(best))


def test_scores_that_are_missing_or_no_probabilities():
    assert confidence(*scored([(None, True)])) is None
    with pytest.warns(MingshiWarning, match="without a score: 1, the first in document 2"):
        assert confidence(*scored([(0.5, True), (None, True)])) is None
    with pytest.raises(MingshiError, match="document 1: a score is 97"):
        confidence(*scored([(97, True)]))


def test_per_tag_scores_reward_a_near_miss():
    gold, predictions = one((0, 4, "ORG")), one((0, 3, "ORG"))
    assert (per_tag(gold, predictions).correct, per_tag(gold, predictions, "bio").recall) == (2, 0.75)
    with pytest.warns(MingshiWarning, match="overlapping entities.*: 1, the first in document 1"):
        assert per_tag(one((0, 4, "ORG"), (0, 2, "LOC")), gold).f1 == 1


def test_labels_with_nothing_in_common_are_pointed_out():
    with pytest.warns(MingshiWarning, match='"NAME" and the predictions such as "PER"'):
        analyse(one((6, 9, "NAME")), one((6, 9, "PER")))


@pytest.mark.usefixtures("in_lab")
class TestCommand:
    def test_a_model_and_its_saved_predictions_score_alike(self, cli, tmp_path):
        gold = mingshi.read("test.jsonl")
        predictions = list(mingshi.load("model.mingshi").pipe(gold, scores=True))
        mingshi.write(predictions, tmp_path / "found.jsonl")
        direct = json.loads(cli("evaluate", "test.jsonl", "-m", "model.mingshi", "--json").out)
        saved = json.loads(
            cli("evaluate", "test.jsonl", "--predictions", tmp_path / "found.jsonl", "--json").out
        )
        assert direct == saved
        assert direct["f1"] == mingshi.evaluate(gold, predictions).f1 > 0.8
        assert direct["intervals"]["f1"][0] < direct["f1"] < direct["intervals"]["f1"][1]

    def test_the_printed_threshold_gives_the_printed_scores(self, cli):
        result = json.loads(
            cli("evaluate", "test.jsonl", "-m", "model.mingshi", "--precision", 97, "--json").out
        )
        (row,), gold = result["thresholds"], mingshi.read("test.jsonl")
        kept = mingshi.evaluate(gold, mingshi.load("model.mingshi", min_score=row["min_score"]).pipe(gold))
        assert result["precision"] < 0.97 <= kept.precision == row["precision"]
        again = cli(
            "evaluate", "test.jsonl", "-m", "model.mingshi", "--min-score", row["min_score"], "--json"
        )
        assert json.loads(again.out)["recall"] == kept.recall == row["recall"]

    def test_per_tag_scores_appear_only_on_request(self, cli):
        plain = cli("evaluate", "test.jsonl", "-m", "model.mingshi").out
        full = cli("evaluate", "test.jsonl", "-m", "model.mingshi", "--per-tag", "--train", "train.jsonl").out
        for part in ("Per-tag scores", "B-ORG", "seen in training"):
            assert part in full and part not in plain

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ("-m model.mingshi --predictions test.jsonl", "takes the place of a model"),
            ("--predictions train.jsonl", "document 1: from character"),
            ("--predictions test.jsonl --min-score 0.5", "tag --scores"),
            ("-m model.mingshi --precision 0", "wanted precision is 0"),
            ("-m model.mingshi --report test.jsonl", "ends in .html"),
            ("-m model.mingshi --per-tag --scheme bmse", 'Did you mean "bmes"'),
            ("-m model.mingshi --conlleval", "takes both tags"),
        ],
    )
    def test_mistakes_get_a_message(self, cli, options, message):
        outcome = cli("evaluate", "test.jsonl", *options.split())
        assert (outcome.status, outcome.out) == (1, "")
        assert message in outcome.err


@pytest.mark.filterwarnings("ignore::mingshi.MingshiWarning")
def test_a_public_corpus_brings_its_training_set_only_to_a_model_of_it(cli, corpora, lab, tmp_path):
    mingshi.train(mingshi.read(corpora / "weibo/weiboNER_2nd_conll.train"), "hmm").save(
        tmp_path / "m.mingshi"
    )
    assert "unseen" in json.loads(cli("evaluate", "weibo:test", "-m", tmp_path / "m.mingshi", "--json").out)
    assert "unseen" not in json.loads(
        cli("evaluate", "weibo:test", "-m", lab / "model.mingshi", "--json").out
    )
