import json
from pathlib import Path
from statistics import mean, stdev

import pytest

import mingshi
from mingshi import Document, Entity
from mingshi.analysis.compare import compare

pytestmark = pytest.mark.usefixtures("in_lab")


def f1(tagger, gold):
    return mingshi.evaluate(gold, tagger.pipe(gold)).f1


def test_recipes_and_a_saved_model_in_one_table(cli, tmp_path):
    (tmp_path / "weak.toml").write_text('recipe = "crf-basic"\niterations = 1\n')
    entries = [str(tmp_path / "weak.toml"), "crf-basic", "model.mingshi"]
    outcome = cli("compare", "train.jsonl", *entries, "--test", "test.jsonl", "--seeds", 2, "--json")
    trained, saved, weak = results = json.loads(outcome.out)
    assert [result["name"] for result in results] == [*entries[1:], entries[0]]
    assert trained["f1"] == saved["f1"] == f1(mingshi.load("model.mingshi"), mingshi.read("test.jsonl"))
    assert trained["interval"] == pytest.approx(saved["interval"])
    assert (trained["p_value"], saved["p_value"]) == (None, 1) and weak["p_value"] < 0.001
    assert (len(trained["runs"]), trained["spread"], saved["spread"]) == (2, 0, None)
    assert saved["file_bytes"] == Path("model.mingshi").stat().st_size
    assert trained["training_seconds"] > 0 and saved["training_seconds"] is None


def test_curves_are_the_scores_of_shorter_training():
    train, test = mingshi.read("train.jsonl"), mingshi.read("test.jsonl")
    (result,) = compare(["crf-basic"], train, test=test, curves=True, settings={"iterations": 12})
    assert result.by_epoch == [
        (stop, f1(mingshi.train(train, "crf-basic", iterations=stop), test)) for stop in (1, 3, 6, 12)
    ]
    assert [size for size, _ in result.by_documents] == [12, 25, 50, 100, 200]
    assert result.by_documents[-1][1] == result.average.f1


def test_a_curve_shows_the_epochs_made_and_not_those_asked_for():
    train, test = mingshi.read("train.jsonl"), mingshi.read("test.jsonl")
    (result,) = compare(["crf"], train, test=test, curves=True, settings={"epochs": 1})
    tagger = mingshi.train(train, "crf", epochs=1)
    assert result.by_epoch == [(len(tagger.model.card.history["loss"]), f1(tagger, test))]


def test_folds_keep_copies_of_a_text_together():
    # Each text has a label of its own, which only a copy in the training folds could teach.
    documents = [Document(chr(0x4E00 + n) * 2, [Entity(0, 2, f"L{n}")]) for n in range(8)] * 5
    (result,) = compare(["hmm"], documents, folds=2)
    assert [run.f1 for run in result.runs] == [0, 0]


def test_without_a_test_set_recipes_are_cross_validated(cli, tmp_path):
    outcome = cli("compare", "train.jsonl", "hmm", "--json", "--report", tmp_path / "c.html")
    (result,) = json.loads(outcome.out)
    scores = [run["f1"] for run in result["runs"]]
    assert (len(scores), result["f1"], result["spread"]) == (5, mean(scores), stdev(scores))
    assert "F1 by amount of training data" in (tmp_path / "c.html").read_text("utf-8")


def test_saved_models_alone_are_scored_on_the_corpus(cli):
    expected = f1(mingshi.load("model.mingshi"), mingshi.read("test.jsonl"))
    assert f"model.mingshi  {100 * expected:.2f}" in cli("compare", "test.jsonl", "model.mingshi").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hmm crf-basci", 'Did you mean "crf-basic"'),
        ("hmm missing.mingshi", "missing.mingshi"),
        ("hmm model.mingshi", "cannot be cross-validated"),
        ("model.mingshi --seeds 3", "no recipe is named"),
        ("hmm hmm", "named twice"),
        ("hmm --folds 3 --test test.jsonl", "either --folds or --test"),
        ("hmm --folds 5000", "cannot make 5,000 folds"),
        ("crf-basic hmm --set c1=1", 'hmm has no setting "c1"'),
    ],
)
def test_mistakes_are_refused_before_any_training(cli, arguments, message):
    outcome = cli("compare", "train.jsonl", *arguments.split())
    assert outcome.status == 1 and message in outcome.err and "Running" not in outcome.err
