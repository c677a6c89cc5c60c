from collections import Counter
from itertools import chain, pairwise, product

import numpy as np
import pytest
from toys import CORPUS, doc, marked

import mingshi
from mingshi import Document, Entity, MingshiError, MingshiWarning
from mingshi.analysis.explain import explain, strongest
from mingshi.tagging.calibration import Calibration
from mingshi.tagging.decoding import Decoding
from mingshi.text.packed import pack


def f1(tagger, gold):
    return mingshi.evaluate(gold, tagger.pipe(gold)).f1


def test_the_textbook_hmm_is_relative_frequencies():
    corpus = [doc("[X 甲乙]丙甲"), doc("丙[X 甲丙]乙"), doc("丙丙")]
    paths = [["B-X", "E-X", "O", "O"], ["O", "B-X", "E-X", "O"], ["O", "O"]]
    scorer = mingshi.train(corpus, "hmm", smoothing="none").model.scorer

    def shares(pairs, rows, columns):
        counts = Counter(pairs)
        table = np.array([[counts[row, column] for column in columns] for row in rows])
        return table / table.sum(axis=1, keepdims=True)

    tags, moves = scorer.tagset.tags, (move for path in paths for move in pairwise(["start", *path]))
    expected = shares(moves, [*tags, "start"], tags)
    np.testing.assert_allclose(np.exp(scorer.weights.transitions[:, :-1]), expected, atol=1e-6)
    emitted = shares(zip(chain(*paths), "".join(d.text for d in corpus), strict=True), tags, "甲乙丙")
    np.testing.assert_allclose(
        np.exp(scorer.score(pack(["甲乙丙"])).scores[:, :3].T), emitted / emitted[0], atol=1e-5
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"recipe": "crf-basik"}, 'mean "crf-basic"'),
        ({"drop_out": 0.1}, 'mean "dropout"'),
        ({"epochs": "many"}, "epochs.*Expected `int`"),
        ({"dropout": 1}, "dropout"),
        ({"c2": 1}, "optimizer=lbfgs"),
        ({"recipe": "crf-basic", "epochs": 3}, "optimizer=adagrad"),
        ({"template": "no-such-file"}, "no-such-file"),
        ({"template": "B\n"}, "reads nothing"),
        ({"lexicon": {"青禾": None}}, "must be a string"),
        ({"transitions": "x"}, "choices are all, legal, seen"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"recipe": "crf-org", "label": "org"}, "no entity has the label"),
    ],
)
def test_a_bad_setting_is_explained(arguments, cause):
    with pytest.raises(MingshiError, match=cause):
        mingshi.train(CORPUS, **arguments)


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        ([], "none of the 0"),
        ([Document("天气晴")], "none of the 1"),
        (["天气晴"], "item 1 is not a Document"),
        ("train.bmes", "mingshi.read"),
        ([Document("天气", [Entity(0, 3, "X")], id="a")], r'document 1 \(id "a"\).*outside'),
        ([Document("天气", [Entity(0, 1, "X", "气")])], "quotes"),
        ([Document("天", [Entity(0, 1, str(n))]) for n in range(251)], "limit is 250"),
    ],
)
def test_bad_data_is_explained(documents, cause):
    with pytest.raises(MingshiError, match=cause):
        mingshi.train(documents)


def test_training_takes_the_outer_entity_and_counts_what_it_changes():
    nested = Document("在青禾科技 工作", [Entity(1, 3, "LOC"), Entity(1, 6, "ORG"), Entity(0, 2, "LOC")])
    with pytest.warns(MingshiWarning) as warnings:
        tagger = mingshi.train([doc("天气晴"), nested], dev=[doc("[PER 顾北]")])
    assert marked(tagger(nested.text)) == "在[ORG 青禾科技] 工作"
    trimmed, overlapped, unlearnable = (str(warning.message) for warning in warnings)
    assert "blanks at their edges: 1, the first in document 2" in trimmed
    assert "overlap a longer one: 2, the first in document 2" in overlapped
    assert '"PER"' in unlearnable


def test_a_long_document_is_cut_between_its_entities():
    gold = doc("[ORG 远山制药有限公司]和" * 700)
    tagger = mingshi.train([gold], "crf-basic")
    assert tagger.model.card.entities == {"ORG": 700}
    assert f1(tagger, [gold]) == 1


@pytest.mark.parametrize("recipe", ["crf-basic", "crf"])
def test_a_recipe_file_with_its_own_template(recipe, tmp_path):
    (tmp_path / "template").write_text("U0:%x[0,0]\r\nB\r\nB1:%x[0,pos]\r\n")
    (tmp_path / "mine.toml").write_text(f"recipe = '{recipe}'\ntemplate = '{tmp_path / 'template'}'")
    tagger = mingshi.train(CORPUS, tmp_path / "mine.toml")
    tagger.save(tmp_path / "model")
    assert tagger.model.card.settings["template"] == "U0:%x[0,0]\nB\nB1:%x[0,pos]\n"
    assert tagger.model.scorer.weights.edges.any()
    assert f1(mingshi.load(tmp_path / "model"), CORPUS) == 1


@pytest.mark.parametrize("recipe", ["hmm", "crf-basic", "crf", "crf-org"])
def test_a_word_list_finds_names_that_training_never_saw(recipe, tmp_path):
    rng = np.random.default_rng(0)
    words = [
        "".join(pair)
        for pair in rng.permutation(list(product("翾翯翷翿耰耱耲耴耷聍聑聒聩聱肸肹肼胂胨胩", repeat=2)))
    ]
    listed, others = words[:200], words[200:]
    corpus = [
        doc(markup) for a, b in zip(listed, others, strict=True) for markup in (f"看[ORG {a}]吧", f"看{b}吧")
    ]
    (tmp_path / "words.txt").write_text("\n".join(listed), "utf-8")
    mingshi.train(corpus[:300], recipe, lexicon=tmp_path / "words.txt").save(tmp_path / "model")
    assert f1(mingshi.load(tmp_path / "model"), corpus[300:]) > 0.95
    assert f1(mingshi.train(corpus[:300], recipe), corpus[300:]) < 0.7


@pytest.mark.parametrize("recipe", ["crf-basic", "crf"])
def test_unknown_stretches_are_not_learnt_as_outside(recipe):
    blind = [Document(d.text, d.entities[:1]) for d in CORPUS[:24]] * 5
    honest = [
        Document(d.text, d.entities[:1], unknown=[(d.entities[1].start, d.entities[1].end)])
        for d in CORPUS[:24]
    ] * 5
    assert f1(mingshi.train(CORPUS + honest, recipe), CORPUS) == 1
    assert f1(mingshi.train(CORPUS + blind, recipe), CORPUS) < 0.9


@pytest.mark.parametrize(
    ("first", "second"), [("crf", "crf"), ("crf-basic", "crf-basic"), ("crf-basic", "crf")]
)
def test_training_on_adds_a_label_and_keeps_those_that_the_new_data_leaves_unmarked(first, second, tmp_path):
    mingshi.train(CORPUS, first).save(tmp_path / "old")
    new = [
        doc(f"{name}加入青禾科技，任[TITLE {title}]。")
        for name in ("柳知远", "顾北")
        for title in ("总监", "董事长")
    ] * 5
    with pytest.warns(MingshiWarning, match="model-labelled.*ORG, PER"):
        mingshi.train(new, second, start_from=tmp_path / "old").save(tmp_path / "new")
    tagger = mingshi.load(tmp_path / "new")
    assert tagger.model.card.entities == {"TITLE": 20}
    assert (
        marked(tagger("沈若溪加入青禾科技，任总监。")) == "[PER 沈若溪]加入[ORG 青禾科技]，任[TITLE 总监]。"
    )
    assert f1(tagger, CORPUS) > 0.95


def test_text_that_nobody_has_read_teaches_nothing():
    unread = [Document(d.text, unknown=[(0, len(d.text))]) for d in CORPUS] * 30
    assert f1(mingshi.train(CORPUS + unread, "crf-basic"), CORPUS) == 1


def test_labelled_names_alone_are_enough():
    names_only = [Document(d.text, d.entities, unknown=[(0, len(d.text))]) for d in CORPUS[:24]] * 3
    assert f1(mingshi.train(names_only), CORPUS[:24]) == 1


@pytest.mark.parametrize("recipe", ["crf-basic", "crf"])
def test_the_number_of_threads_does_not_change_the_model(recipe):
    assert len({mingshi.train(CORPUS * 5, recipe, threads=n).model.to_bytes() for n in (1, 2, 3)}) == 1


def test_calibration_recovers_a_known_distortion():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(1, 3, 20_000)
    right = rng.random(len(log_odds)) < 1 / (1 + np.exp(0.3 - 0.5 * log_odds))
    fitted = Calibration.fit(1 / (1 + np.exp(-log_odds)), right)
    assert (fitted.slope, fitted.shift) == pytest.approx((0.5, -0.3), abs=0.04)


@pytest.mark.parametrize("recipe", ["hmm", "crf-basic", "crf", "crf-org"])
def test_an_explanation_adds_up_to_the_lead_of_the_best_path(recipe):
    tagger, text = mingshi.train(CORPUS, recipe), "柳知远加入青禾科技"
    ((_, scores),) = Decoding(tagger.model.scorer, pack([text])).trellis.n_best(2)
    explanations = explain(tagger, text)
    assert [found.entity for found in explanations] == tagger(text, scores=True).entities
    assert min(found.margin for found in explanations) == pytest.approx(scores[0] - scores[1], abs=1e-3)
    assert all(reason.tag.endswith("ORG") and reason.weight > 0 for reason in strongest(tagger)["ORG"])
