"""A CRF recipe that trains on from a network."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toys import CORPUS, doc, marked

import mingshi
from mingshi import MingshiError
from mingshi.chain import Trellis
from mingshi.text.packed import pack
from mingshi.training.examples import make_examples

pytestmark = pytest.mark.filterwarnings("ignore:model-labelled")

NETWORK = Path(__file__).parents[1] / "neural" / "softlexicon-1.mingshi"
DRINKS = [doc(f"他喝了[DRINK {drink}]。") for drink in ("龙井茶", "豆浆", "酒")] * 5


def f1(tagger, gold):
    return mingshi.evaluate(gold, tagger.pipe(gold)).f1


@pytest.mark.parametrize("recipe", ["crf", "crf-basic"])
def test_it_learns_the_new_data(recipe, tmp_path):
    network = mingshi.load(NETWORK)
    assert f1(network, CORPUS) < 0.9
    mingshi.train(CORPUS * 3 + DRINKS, recipe, start_from=network).save(tmp_path / "model")
    tagger = pickle.loads(pickle.dumps(mingshi.load(tmp_path / "model")))
    assert f1(tagger, DRINKS) == 1
    assert mingshi.evaluate(CORPUS, tagger.pipe(CORPUS)).recall == 1


def test_what_the_new_data_never_shows_is_kept():
    tagger = mingshi.train(DRINKS, start_from=NETWORK)
    assert marked(tagger("董事总监都在沪")) == "[TITLE 董事][TITLE 总监]都在[LOC 沪]"


def test_training_on_again_piles_up_nothing_and_forgets_nothing():
    first = mingshi.train(CORPUS * 3, start_from=NETWORK)
    second = mingshi.train(DRINKS, start_from=first)
    assert second.model.scorer.base.scorer is first.model.scorer.base.scorer
    assert second.model.scorer.correction.kind == "linear"
    assert f1(second, DRINKS) == 1
    assert mingshi.evaluate(CORPUS, second.pipe(CORPUS)).recall == 1


def test_the_saved_model_is_the_one_whose_loss_was_minimised():
    first = mingshi.train(DRINKS + CORPUS[:4], "crf-basic", start_from=NETWORK, iterations=2)
    gold = [doc("[PER 顾北]在[LOC 沪]任[ORG 白鹭银行][TITLE 总监]，喝[DRINK 酒]看[BOOK 史记]")]
    second = mingshi.train(gold, "crf-basic", start_from=first, transitions="legal", c1=0, c2=0, iterations=1)
    examples, scorer = make_examples(gold, second.model.cutter), second.model.scorer
    scored = scorer.score(examples.batch)
    trellis = Trellis(scored.scores, scored.offsets, scorer.transitions)
    path = scorer.tagset.encode(examples.spans, len(scored.scores))
    loss = (trellis.posterior().log_z - trellis.path_scores(path)).sum()
    assert loss == pytest.approx(second.model.card.history["loss"][-1], rel=1e-3)


def test_a_sentence_scores_the_same_beside_others():
    scorer = mingshi.train(DRINKS, start_from=NETWORK).model.scorer
    alone, beside = (scorer.score(pack(texts)).scores for texts in (["他喝了酒"], ["他喝了酒", "天气晴" * 9]))
    np.testing.assert_allclose(alone, beside[:4], atol=1e-5)


@pytest.mark.parametrize("recipe", ["crf-org", "hmm"])
def test_other_recipes_refuse(recipe):
    with pytest.raises(MingshiError, match="cannot train on"):
        mingshi.train(CORPUS, recipe, start_from=NETWORK)


def test_it_needs_no_pytorch(tmp_path):
    mingshi.write(CORPUS, tmp_path / "gold.jsonl")
    arguments = ["train", tmp_path / "gold.jsonl", "--start-from", "built-in", "-o", tmp_path / "model"]
    program = "import sys; sys.modules['torch'] = None; from mingshi.cli.app import main; main()"
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True)
    assert mingshi.evaluate(CORPUS, mingshi.load(tmp_path / "model").pipe(CORPUS)).recall == 1
