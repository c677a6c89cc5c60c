"""Models here are overfitted to their sentences: the plumbing is on trial."""

import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import pytest
from toys import CORPUS, doc, marked

import mingshi
from mingshi import Document, MingshiError
from mingshi.text import batching


@pytest.fixture(scope="module", params=["hmm", "crf-basic", "crf"])
def tagger(request):
    return mingshi.train(CORPUS, request.param)


@pytest.mark.parametrize("recipe", ["crf-basic", "crf"])
@pytest.mark.parametrize(
    "markup",
    [
        "  [PER 柳知远] \u3000任[ORG Blue Fern公司][TITLE 总监]",
        "\u200c[PER 柳知远]\u200b加入[ORG 青禾科技]",
        "Ⅲ期……㈱[ORG ＱＨ科技]聘任总监",
        "[PER 𠮷彧]任职于[ORG QingHeX云科技]",
        "[PER 柳知远]任職於[ORG 第37號鐘錶廠]",
        "天气晴。" * 150 + "[PER 柳知远]加入[ORG 青禾科技]",
        "他看了[BOOK 《你好，青禾！》]两遍",
        "[TITLE 董事][TITLE 总监]",
        "[ORG 青禾\n科技]和[ORG 白\0鹭]",
        "\ud83d[PER 柳知远]\ude00",
    ],
)
def test_offsets_are_on_the_callers_string(recipe, markup):
    gold = doc(markup)
    assert marked(mingshi.train([gold] * 3, recipe)(gold.text)) == markup


def test_an_entity_at_any_offset_around_a_window_edge_is_found_once():
    tagger = mingshi.train([doc("天气晴朗" * 3 + "[ORG 远山制药有限公司]" + "天气晴朗" * 3)] * 3, "crf-basic")
    cutter, filler = tagger.model.cutter, "天气晴朗" * 400
    offsets = range(cutter.window - 20, cutter.window + 2 * cutter.margin + 20)
    found = tagger.pipe(filler[-at:] + "远山制药有限公司" + filler for at in offsets)
    assert [[(e.start, e.end) for e in d.entities] for d in found] == [[(at, at + 8)] for at in offsets]


def test_an_entity_longer_than_any_window_is_whole():
    tagger = mingshi.train([doc(f"天[X {'科' * n}]气") for n in range(2, 30)], "crf-basic")
    assert [(e.start, e.end) for e in tagger("天" + "科" * 5000 + "气", scores=True).entities] == [(1, 5001)]


def test_every_input_gets_a_result(tagger):
    texts = ["", "柳知远加入青禾科技。", "\u3000", ""]
    assert list(map(marked, tagger.pipe(texts))) == ["", "[PER 柳知远]加入[ORG 青禾科技]。", "\u3000", ""]
    assert list(tagger.pipe([])) == []


def test_ids_and_meta_are_kept_and_gold_is_not(tagger):
    given = doc("[X 天气]晴。", id=7, meta={"page": 1})
    assert tagger(given) == Document("天气晴。", [], 7, {"page": 1})


def test_neighbours_order_and_threads_change_nothing(tagger):
    rng, alphabet = np.random.default_rng(0), list("".join(d.text for d in CORPUS))
    texts = ["".join(rng.choice(alphabet, size)) for size in rng.integers(0, 60, 200)]
    alone = [tagger(text, scores=True) for text in texts]
    long = "柳知远加入青禾科技" * 30_000
    together = list(tagger.pipe([long, *texts[::-1] * 20], scores=True))
    assert together[1:] == alone[::-1] * 20
    assert together[0] == mingshi.Tagger(tagger.model, threads=1)(long, scores=True)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda text: tagger(text, scores=True), texts)) == alone


def test_scores_are_probabilities_and_come_only_when_asked(tagger):
    text = "柳知远加入青禾科技。顾北离开了白鹭"
    assert {e.score for e in tagger(text).entities} == {None}
    scores = [e["score"] for e in json.loads(json.dumps(tagger(text, scores=True).to_dict()))["entities"]]
    assert all(0 < score <= 1 for score in scores)
    strict = mingshi.Tagger(tagger.model, min_score=max(scores))
    assert len(strict(text).entities) == scores.count(max(scores))


def test_input_is_read_lazily(tagger):
    numbers = count()
    assert len(list(islice(tagger.pipe(f"柳知远{n}" for n in numbers), 10_000))) == 10_000
    assert next(numbers) < 20_000 + 10_000 * multiprocessing.cpu_count()


def test_a_bad_input_is_located_after_the_good_ones(tagger, monkeypatch):
    monkeypatch.setattr(batching, "MAX_TEXT_LENGTH", 50)
    for bad, cause in ((None, "not a string"), ("长" * 51, "limit is 50")):
        results = []
        with pytest.raises(MingshiError, match=f"input 20001 .*{cause}"):
            results.extend(tagger.pipe(["天气晴。"] * 20_000 + [bad, "后"]))
        assert len(results) == 20_000
    with pytest.raises(MingshiError, match="many texts"):
        tagger.pipe("柳知远")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_used_tagger_survives_pickling_and_forking(tagger):
    texts = [d.text for d in CORPUS] * 400
    expected = list(tagger.pipe(texts))
    assert list(pickle.loads(pickle.dumps(tagger)).pipe(texts)) == expected
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: np.testing.assert_(list(tagger.pipe(texts)) == expected))
    child.start()
    child.join(60)
    assert child.exitcode == 0
