import json
import tracemalloc
from itertools import product

import numpy as np
import pytest

import mingshi
from mingshi import Document, Entity
from mingshi.analysis.suggest import doubt, suggest
from mingshi.text.packed import pack

NOVEL = ["欧阳锋投奔白驼山庄。", "慕容复造访燕子坞。"]


@pytest.fixture(scope="module")
def known(lab):
    return [d for d in mingshi.read(lab / "train.jsonl") if len(d.entities) == 2]


@pytest.fixture(scope="module")
def tagger(known):
    return mingshi.train(known, "crf-basic")


def test_doubt_equals_summing_every_path():
    model = mingshi.train([Document("柳远来", [Entity(0, 2, "PER")]), Document("远来")], "hmm").model
    scores, matrix = model.scorer.score(pack(["远柳远来"])).scores, model.scorer.transitions.matrix
    marginals = np.zeros((4, len(matrix) - 1))
    for path in product(range(len(matrix) - 1), repeat=4):
        total = scores[range(4), path].sum() + matrix[(-1, *path), (*path, -1)].sum()
        marginals[range(4), path] += np.exp(total)
    expected = 1 - marginals.max(axis=1) / marginals.sum(axis=1)
    assert doubt(model, pack(["来" * 2000, "远柳远来"]))[2000:] == pytest.approx(expected, abs=1e-5)


def test_unfamiliar_sentences_come_first_and_tagged(tagger, known):
    chosen = suggest(tagger, [*known, *NOVEL], 3)
    assert {document.text for document in chosen[:2]} == set(NOVEL)
    assert chosen == [tagger(document.text) for document in chosen] and chosen[2].entities


@pytest.mark.parametrize(("common", "rare"), [NOVEL, NOVEL[::-1]])
def test_near_copies_do_not_crowd_out_the_rest(tagger, common, rare):
    texts = [opening + common for opening in ("", "昨天", "据悉，", "昨天，", "据悉")]
    assert rare in [document.text for document in suggest(tagger, [*texts, rare], 3)]


def test_blanks_copies_and_labelled_texts_are_never_chosen(tagger):
    chosen = suggest(tagger, ["", "\u3000", *NOVEL, NOVEL[0] + " "], 9, exclude=[Document(NOVEL[1])])
    assert [document.text for document in chosen] == NOVEL[:1]
    assert suggest(tagger, []) == []


def test_a_sentence_of_a_long_text_says_where_it_came_from(tagger, known):
    before = known[0].text * 40
    (chosen,) = suggest(tagger, [Document(before + NOVEL[0] + before, id="a", meta={"year": 1})], 1)
    assert (chosen.text, chosen.meta) == (
        NOVEL[0],
        {"year": 1, "source": {"document": "a", "start": len(before)}},
    )
    assert suggest(tagger, [before + NOVEL[0]], 1, exclude=[Document(NOVEL[0] + before)]) == []


def test_memory_does_not_grow_with_the_input(tagger, known):
    def peak(count):
        texts = (NOVEL[0] if n == count // 2 else f"{known[n % 50].text * 8}{n}" for n in range(count))
        tracemalloc.start()
        chosen = suggest(mingshi.Tagger(tagger.model, threads=1), texts, 1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert chosen[0].text == NOVEL[0]
        return size

    assert peak(20_000) < 1.3 * peak(4_000)


@pytest.mark.parametrize(("name", "key"), [("next.jsonl", "label"), ("next.json", "predictions")])
def test_the_command_writes_pre_labels(cli, in_lab, tmp_path, known, name, key):
    texts = sorted({document.text for document in known})
    (tmp_path / "raw.txt").write_text("\n".join(texts), "gb18030")
    outcome = cli("suggest", tmp_path / "raw.txt", "-m", "model.mingshi", "-n", 1, "-o", tmp_path / name)
    record = json.loads((tmp_path / name).read_text("utf-8"))
    record = record[0] if key == "predictions" else record
    assert outcome.status == 0 and record[key] and not record.get("annotations")
    assert record.get("data", record)["text"] == suggest(mingshi.load("model.mingshi"), texts, 1)[0].text


def test_the_command_writes_nothing_when_all_is_labelled(cli, in_lab, tmp_path):
    outcome = cli(
        "suggest", "test.jsonl", "-m", "model.mingshi", "--exclude", "test.jsonl", "-o", tmp_path / "o"
    )
    assert outcome.status == 1 and "labelled already" in outcome.err and not list(tmp_path.iterdir())
    assert "is also an input" in cli("suggest", "test.jsonl", "-o", "test.jsonl").err


@pytest.mark.parametrize(("common", "rare"), [NOVEL, NOVEL[::-1]])
def test_a_flood_of_near_copies_does_not_fill_the_shortlist(tagger, common, rare):
    texts = [rare + "昨天。", *(f"{common}{n}" for n in range(10_000))]
    assert texts[0] in [document.text for document in suggest(tagger, texts, 4)]
