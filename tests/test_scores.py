import pytest
from hypothesis import given
from hypothesis import strategies as st

from mingshi import Document, Entity, MingshiError, evaluate
from mingshi.corpus import spans_to_tags, tags_to_spans

TEXT = "青禾科技聘任柳知远"
LABELS = ["PER", "ORG.NAM", "JOB-TITLE"]


def document(*spans, text=TEXT, **more):
    return Document(text, [Entity(*span) for span in spans], **more)


def sentence_pairs(tags):
    """Sentences of (gold, predicted) tags that mostly agree, so that there are matches to count."""
    pair = st.one_of(tags.map(lambda tag: (tag, tag)), st.tuples(tags, tags))
    return st.lists(st.lists(pair, min_size=1, max_size=10), min_size=1, max_size=6)


def assert_equals_seqeval(gold_tags, predicted_tags, **mode):
    from seqeval.metrics import classification_report

    gold, predictions = (
        [document(*tags_to_spans(tags), text="字" * len(tags)) for tags in side]
        for side in (gold_tags, predicted_tags)
    )
    scores = evaluate(gold, predictions)
    report = classification_report(gold_tags, predicted_tags, output_dict=True, zero_division=0, **mode)
    assert set(scores.by_label) == {name for name in report if not name.endswith(" avg")}
    for name, counts in [("micro avg", scores), *scores.by_label.items()]:
        expected = [report[name][key] for key in ("precision", "recall", "f1-score", "support")]
        assert [counts.precision, counts.recall, counts.f1, counts.gold] == pytest.approx(expected)


BIO_TAGS = st.sampled_from(["O", *(f"{letter}-{label}" for letter in "BI" for label in LABELS)])


@pytest.mark.parametrize("scheme", ["IOB2", "IOBES", "BILOU"])
@given(sentences=sentence_pairs(BIO_TAGS))
def test_scores_equal_seqeval_in_strict_mode(scheme, sentences):
    import seqeval.scheme

    sentences = [*sentences, [("B-PER", "B-PER")]]  # seqeval cannot report on no entities at all.
    sides = (
        [spans_to_tags(tags_to_spans([pair[side] for pair in s]), len(s), scheme) for s in sentences]
        for side in (0, 1)
    )
    assert_equals_seqeval(*sides, mode="strict", scheme=getattr(seqeval.scheme, scheme))


@given(sentence_pairs(st.sampled_from(["O", *(f"{a}-{b}" for a in "BIES" for b in LABELS[:2])])))
def test_ill_formed_tags_score_as_in_seqevals_conlleval_mode(sentences):
    sentences = [*sentences, [("B-PER", "B-PER")]]
    assert_equals_seqeval(*([[pair[side] for pair in s] for s in sentences] for side in (0, 1)))


def test_a_near_miss_scores_nothing():
    assert evaluate([document((0, 4, "ORG"))], [document((0, 3, "ORG"))]).f1 == 0


def test_a_label_never_predicted_has_a_row_of_zeros():
    scores = evaluate([document((0, 4, "ORG"), (6, 9, "公司 简称"))], [document((0, 4, "ORG"))])
    row = scores.by_label["公司 简称"]
    assert (row.precision, row.recall, row.f1, row.gold) == (0, 0, 0, 1)
    assert (scores.precision, scores.recall) == (1, 0.5)


def test_predicting_nothing_scores_zero():
    scores = evaluate([document((0, 4, "ORG"))], [document()])
    assert (scores.precision, scores.recall, scores.f1, list(scores.by_label)) == (0, 0, 0, ["ORG"])


def test_nested_gold_counts_in_full_and_a_repeated_prediction_once():
    scores = evaluate([document((0, 4, "ORG"), (0, 2, "LOC"))], [document((0, 4, "ORG"), (0, 4, "ORG"))])
    assert (scores.correct, scores.predicted, scores.gold) == (1, 1, 2)


def test_predictions_in_unlabelled_stretches_are_not_judged():
    gold = document((0, 4, "ORG"), unknown=[(6, 9)])
    scores = evaluate([gold], [document((0, 4, "ORG"), (4, 6, "ORG"), (6, 9, "PER"))])
    assert (scores.correct, scores.predicted) == (1, 2)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([document()], r'document 2 \(id "b"\).*not in the predictions'),
        ([document()] * 3, "document 3.*not in the gold"),
        ([document(), document(text="青禾科学")], 'document 2.*from character 3 the gold reads "技'),
        ([document(), document((5, 20, "PER"))], r"document 2.*\[5, 20\)"),
        ([document(), TEXT], "item 2 is not a Document"),
    ],
)
def test_the_first_difference_is_named(predictions, message):
    with pytest.raises(MingshiError, match=message):
        evaluate([document(), document(id="b")], predictions)
