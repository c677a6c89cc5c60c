"""The entity-related annotator, and the recipe that reads its levels."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from toys import CORPUS, doc, marked

import mingshi
from mingshi import Document, Entity, MingshiError
from mingshi.analysis.explain import levels
from mingshi.neural.annotator import Annotator
from mingshi.text.packed import pack

torch = pytest.importorskip("torch")

from mingshi.neural.blocks.embeddings import Table  # noqa: E402
from mingshi.neural.learning.annotator import (  # noqa: E402
    AttentionEncoder,
    Marked,
    Plan,
    contrastive_loss,
    distances,
)
from mingshi.training.networks import era_run  # noqa: E402

SMALL = {
    **{"embedding_size": 16, "bigram_size": 8, "hidden_size": 16, "annotator_size": 16, "threads": 1},
    **{"pretrain": False, "dropout": 0, "learning_rate": 0.03, "embedding_rate": 0.03, "epochs": 4},
    **{"annotator_rate": 0.01, "annotator_embedding_rate": 0.01, "annotator_epochs": 20, "margin": 1},
}
HASTY = SMALL | {"epochs": 1, "annotator_epochs": 1}
TEXTS = [document.text for document in CORPUS]
UNSEEN = ["中华人民共和国中央人民政府在北京" * 9, "龘", "顾北 \ud83d"]


@pytest.fixture(scope="module")
def tagger():
    return mingshi.train(CORPUS, "era", dev=CORPUS, **SMALL)


def annotator_of(tagger):
    return tagger.model.scorer.inputs.stage


def mean_strengths(tagger):
    """Of the characters of each label, and of the rest under "O", in sentences that have entities."""
    documents = [document for document in CORPUS if document.entities]
    labels = np.array(
        [
            next((e.label for e in document.entities if e.start <= t < e.end), "O")
            for document in documents
            for t in range(len(document.text))
        ]
    )
    strengths = annotator_of(tagger).strengths(pack([document.text for document in documents]))
    return {label: strengths[labels == label].mean() for label in ("O", "PER", "ORG")}


@pytest.mark.parametrize("entity_vector", ["states", "characters"])
def test_the_encoder_and_its_export_follow_the_equations(entity_vector):
    torch.manual_seed(0)
    texts, inside = ["甲乙丙丁", "丁", "乙甲戊"], np.array([0, 1, 1, 0, 0, 1, 0, 1], bool)
    vocabulary = np.array([-1, *sorted(map(ord, "甲乙丙丁戊"))])
    rates = {"learning_rate": 1, "embedding_rate": 1, "epochs": 0, "dropout": 0.5, "margin": 1}
    encoder = AttentionEncoder(
        vocabulary, Table(6, 4), Plan(hidden_size=3, entity_vector=entity_vector, **rates)
    )
    encoder.eval().requires_grad_(False).w2.weight.mul_(30)
    expected = []
    for text, marks in zip(texts, np.split(inside, [4, 5]), strict=True):
        x = encoder.table.weight[vocabulary.searchsorted(list(map(ord, text)))]
        forward, backward = encoder.lstm.directions
        h = torch.cat([forward(x)[0], backward(x.flip(0))[0].flip(0)], dim=1)
        a = torch.softmax(encoder.w2.weight @ torch.tanh(encoder.w1.weight @ h.T), dim=1)
        v_s, rows = (a @ h, h) if entity_vector == "states" else (encoder.projection(a @ h), x)
        expected.append((a[0], v_s, rows[marks].sum(0, keepdim=True) / max(marks.sum(), 1)))
    attention, *vectors = map(torch.cat, zip(*expected, strict=True))
    torch.testing.assert_close(encoder(Marked(pack(texts), inside)), tuple(vectors))
    scales = {
        "weight": attention,
        "length": torch.cat([a * len(a) for a, *_ in expected]),
        "peak": torch.cat([a / a.max() for a, *_ in expected]),
    }
    for grading, strengths in scales.items():
        annotator = Annotator(vocabulary, encoder.export(), grading, np.float32([0.3, 0.9]))
        np.testing.assert_allclose(annotator.strengths(pack(texts)), strengths, atol=1e-5)
        assert annotator.read(pack(texts)).tolist() == ((strengths > 0.3).int() + (strengths > 0.9)).tolist()


def test_the_loss_pulls_matched_pairs_together_and_pushes_others_to_the_margin():
    sentences, entities = torch.tensor([[0.0, 0], [6, 0]]), torch.tensor([[3.0, 4], [8, 0]])
    for seed in range(4):  # No shuffle may pair a sentence with its own entities.
        matched, shuffled = distances((sentences, entities), np.random.default_rng(seed))
        assert (matched.tolist(), sorted(shuffled.tolist())) == ([5, 2], [5, 8])
    assert contrastive_loss(matched, shuffled, margin=6) == 5**2 + 2**2 + (6 - 5) ** 2


def test_stage_one_learns(tagger):
    history, strengths = tagger.model.card.history, mean_strengths(tagger)
    assert history["dev_matched"][-1] < history["dev_shuffled"][-1] / 3
    assert min(strengths["PER"], strengths["ORG"]) > 2 * strengths["O"]


def test_a_focus_draws_attention_to_one_label_and_the_model_still_tags_all():
    focused = mingshi.train(CORPUS, "era", focus="org", **SMALL)
    strengths = mean_strengths(focused)
    assert strengths["ORG"] > 2 * max(strengths["PER"], strengths["O"])
    assert marked(focused("顾北加入白鹭银行。")) == "[PER 顾北]加入[ORG 白鹭银行]。"
    with pytest.raises(MingshiError, match=r'focus is "LOC".*ORG, PER'):
        mingshi.train(CORPUS, "era", focus="LOC")


def test_entities_in_the_input_change_nothing(tagger):
    wrong = [Document(text, [Entity(1, 3, "ORG", text[1:3])]) for text in TEXTS]
    bare, *others = (
        [d.entities for d in tagger.pipe(given, scores=True)] for given in (TEXTS, CORPUS, wrong)
    )
    assert others == [bare, bare] and any(bare)


def test_the_second_stage_reads_the_levels(tagger, monkeypatch):
    scorer, batch = tagger.model.scorer, pack(TEXTS[:1])
    own = scorer.score(batch).scores
    monkeypatch.setattr(Annotator, "read", lambda _, batch: np.zeros(len(batch.codes), np.int64))
    assert abs(own - scorer.score(batch).scores).max() > 0.1


@pytest.mark.parametrize("grading", ["weight", "length", "peak", "random"])
def test_neighbours_change_no_bit_of_the_attention(tagger, grading):
    annotator, texts = replace(annotator_of(tagger), grading=grading), TEXTS + UNSEEN
    alone = np.concatenate([annotator.strengths(pack([text])) for text in texts])
    np.testing.assert_array_equal(annotator.strengths(pack(texts * 9)), np.tile(alone, 9))


def test_random_levels_are_even_and_say_nothing_of_the_character(tagger):
    control = replace(annotator_of(tagger), grading="random", bounds=np.float32([0.25, 0.5, 0.75]))
    found = control.read(pack([f"北京{number:04}" for number in range(4000)])).reshape(4000, -1)
    pairs = np.bincount(4 * found[:, 0] + found[:, 1], minlength=16)
    assert pairs.min() > 200 and pairs.max() < 300


def test_one_file_tags_without_pytorch(tagger, tmp_path):
    tagger.save(tmp_path / "era.mingshi")
    program = (
        "import json, sys; sys.modules.update(torch=None, onnx=None, gensim=None); import mingshi;"
        "print(json.dumps([d.to_dict() for d in mingshi.load('era.mingshi').pipe(json.load(sys.stdin))]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program], input=json.dumps(TEXTS), text=True, cwd=tmp_path
    )
    assert json.loads(output) == [document.to_dict() for document in CORPUS]
    copied = pickle.loads(pickle.dumps(annotator_of(tagger)))
    assert (copied.read(pack(TEXTS)) == annotator_of(tagger).read(pack(TEXTS))).all()


@pytest.mark.parametrize(
    "damage",
    [
        {"bounds": np.float32([0.5, 0.1])},
        {"bounds": np.float32([np.nan])},
        {"grading": np.uint8([9])},
        {"vocabulary": np.arange(-1, 5000)},
        {"vocabulary": np.array([-1, 7, 3])},
        {"graph": np.uint8([1, 2, 3])},
    ],
)
def test_a_damaged_annotator_is_refused(tagger, damage):
    with pytest.raises(ValueError, match="bad"):
        Annotator.restore(annotator_of(tagger).dump() | damage)


def test_cross_fitting_grades_each_sentence_by_an_annotator_that_never_saw_it(monkeypatch):
    taught, graded, teach, read = [], [], era_run.teach, Annotator.read

    def spy_on_teach(encoder, lessons, random):
        taught.append(set(lessons.text.strings()))
        return teach(encoder, lessons, random)

    def spy_on_read(annotator, batch):
        graded.append(set(batch.strings()))
        return read(annotator, batch)

    monkeypatch.setattr(era_run, "teach", spy_on_teach)
    monkeypatch.setattr(Annotator, "read", spy_on_read)
    monkeypatch.setattr(
        "mingshi.neural.learning.trainer.Trainer.fit", lambda self, *_: graded.append(self.lessons)
    )
    mingshi.train(CORPUS, "era", folds=3, **HASTY)
    (whole, *parts), (*held, lessons) = taught, graded[:4]
    assert sorted(text for fold in held for text in fold) == sorted(TEXTS)
    assert parts == [whole - fold for fold in held]
    assert len(lessons.staged) == len(lessons.gold)


def test_a_seed_gives_one_model_and_progress_counts_both_stages():
    steps, settings = [], HASTY | {"folds": 2, "without_entities": "zero", "bounds": "even"}
    first = mingshi.train(CORPUS, "era", progress=lambda *step: steps.append(step), **settings)
    assert first.model.to_bytes() == mingshi.train(CORPUS, "era", **settings).model.to_bytes()
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_training_on_keeps_the_annotator(tagger):
    later = mingshi.train([*CORPUS, doc("[LOC 南京]晴")], "era", start_from=tagger, **HASTY)
    assert annotator_of(later).graph == annotator_of(tagger).graph and "LOC" in later.labels


def test_one_sentence_is_enough_unless_it_must_be_cross_fitted():
    assert mingshi.train(CORPUS[:1], "era", dev=CORPUS[-1:], **HASTY).labels == ["ORG", "PER"]
    with pytest.raises(MingshiError, match="Set folds=1"):
        mingshi.train(CORPUS[:1], "era", folds=2, **HASTY)


@pytest.mark.parametrize("text", ["", "天气晴。顾北加入白鹭银行。\n", "顾北加入白鹭银行" * 200], ids=len)
def test_each_character_has_one_level(tagger, text):
    assert len(levels(tagger, text).values) == len(text)


def test_explain_shows_each_level_under_its_character(tagger, cli, tmp_path, monkeypatch):
    tagger.save(tmp_path / "era")
    text = "顾北加入A\x1b银行"
    shown = cli("explain", text, "-m", tmp_path / "era").out
    _, characters, digits = shown.splitlines()[:3]
    assert characters == "  顾北加入A \\x1b银行" and "\x1b" not in shown
    expected = annotator_of(tagger).read(tagger.model.cutter.fold(pack([text]))).tolist()
    assert [int(digits[column]) for column in (2, 4, 6, 8, 10, 12, 16, 18)] == expected
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert cli("explain", text, "-m", tmp_path / "era").out.count("48;5;") == len(text)
