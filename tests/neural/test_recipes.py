"""Each recipe from training to tagging."""

import json
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from neural.toy import BY_HEART, CORPUS, RECIPES, TEXTS, entities

import mingshi
from mingshi.text.packed import pack

pytest.importorskip("torch")

from mingshi.neural.blocks.network import Network

UNSEEN = ["中华人民共和国中央人民政府在北京" * 9, "龘", "z", "研究生命起源 \ud83d", "龘龘龘"]
WITHOUT_PYTORCH = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "gensim"]))  # Importing one of them now fails.
import mingshi
from mingshi.text.packed import pack

texts, results = json.load(sys.stdin), {}
for path in sys.argv[1:]:
    tagger = mingshi.load(path)
    found = [document.to_dict()["entities"] for document in tagger.pipe(texts)]
    results[path] = found, tagger.model.scorer.score(pack(texts)).scores.tolist()
json.dump(results, sys.stdout)
"""


@pytest.fixture(scope="module")
def trained():
    """By recipe: the tagger, and the PyTorch network that it was exported from."""
    networks, export = [], Network.export
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Network, "export", lambda self, *rest: networks.append(self) or export(self, *rest))
        return {recipe: (mingshi.train(CORPUS, recipe, **BY_HEART), networks[-1]) for recipe in RECIPES}


@pytest.fixture(scope="module")
def reloaded(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for recipe, (tagger, _) in trained.items():
        tagger.save(folder / recipe)
    command = [sys.executable, "-c", WITHOUT_PYTORCH, *RECIPES]
    output = subprocess.check_output(command, input=json.dumps(TEXTS + UNSEEN), text=True, cwd=folder)
    return json.loads(output)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_saved_model_gives_the_networks_own_answers_without_pytorch(recipe, trained, reloaded):
    found, scores = reloaded[recipe]
    assert found[: len(CORPUS)] == [document.to_dict()["entities"] for document in CORPUS]
    expected = trained[recipe][1].scorer().score(pack(TEXTS + UNSEEN)).scores
    np.testing.assert_allclose(scores, expected, atol=2e-4)


@pytest.mark.parametrize("recipe", RECIPES)
def test_neighbours_and_padding_change_no_bit_of_a_score(recipe, trained):
    scorer, texts = trained[recipe][0].model.scorer, TEXTS + UNSEEN
    alone = np.concatenate([scorer.score(pack([text])).scores for text in texts])
    np.testing.assert_array_equal(scorer.score(pack(texts * 30)).scores, np.tile(alone, (30, 1)))


@pytest.mark.parametrize("recipe", ["bilstm-crf", "lattice"])
def test_long_and_empty_texts_and_scores(recipe, trained):
    tagger = trained[recipe][0]
    empty, long, unbroken = tagger.pipe(["", "天气晴。" * 150 + TEXTS[0], "天气晴" * 900], scores=True)
    assert empty.entities == unbroken.entities == []
    assert [(e.start, e.end, e.label) for e in long.entities] == [(600, 603, "PER"), (606, 610, "ORG")]
    assert all(0.5 < e.score <= 1 for e in long.entities)


def test_threads_and_pickles_give_the_same_entities(trained):
    tagger = trained["lattice"][0]
    with ThreadPoolExecutor(8) as pool:
        assert entities(pool.map(tagger, TEXTS * 8)) == entities(CORPUS * 8)
    assert entities(pickle.loads(pickle.dumps(tagger)).pipe(TEXTS)) == entities(CORPUS)


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_used_tagger_works_after_a_fork(trained):
    tagger, context = trained["softlexicon"][0], multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=lambda: results.put(entities(tagger.pipe(TEXTS))), daemon=True).start()
    assert results.get(timeout=60) == entities(CORPUS)


def test_a_one_way_network_does_not_see_ahead(trained):
    first, second = (
        trained["lstm"][0].model.scorer.score(pack([t])).scores for t in ("柳知远加", "柳知远天")
    )
    assert (first[:3] == second[:3]).all() and (first[3] != second[3]).any()


def test_an_export_that_disagrees_is_refused(trained, monkeypatch):
    network = trained["bilstm"][1]
    monkeypatch.setattr(
        network.head, "export", lambda graph, h: graph.Gemm(h, network.head.linear.weight, transB=1)
    )
    with pytest.raises(mingshi.MingshiError, match="does not give PyTorch's scores"):
        network.export(pack(TEXTS))
