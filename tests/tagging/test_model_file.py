import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from toys import CORPUS, marked

import mingshi
from mingshi import MingshiError

SAVED = Path(__file__).parent / "saved"
TEXT = "柳知远加入青禾科技。沈若溪离开了远山制药有限公司。"


@pytest.mark.parametrize("name", ["hmm", "crf-basic", "crf", "crf-org"])
def test_models_saved_in_format_1_still_give_their_answers(name):
    """Never save these files again. Those with a lexicon hold a few words in place of the bundled one."""
    expected = json.loads((SAVED / "answers.json").read_text("utf-8"))[name]
    found = mingshi.load(SAVED / f"{name}.mingshi")(expected["text"], scores=True).to_dict()
    assert found["entities"] == [
        e | {"score": pytest.approx(e["score"], abs=1e-4)} for e in expected["entities"]
    ]


@pytest.mark.parametrize("recipe", ["hmm", "crf-basic", "crf", "crf-org"])
@pytest.mark.filterwarnings("ignore:entities that start or end inside a word")
def test_training_is_repeatable_and_saving_loses_nothing(recipe, tmp_path):
    tagger, path = mingshi.train(CORPUS, recipe, dev=CORPUS), tmp_path / "模型" / "简历 v1.mingshi"
    tagger.save(path)
    assert path.read_bytes() == mingshi.train(CORPUS, recipe, dev=CORPUS).model.to_bytes()
    assert mingshi.load(path)(TEXT, scores=True) == tagger(TEXT, scores=True)
    assert list(path.parent.iterdir()) == [path]


def test_the_built_in_model():
    tagger = mingshi.load()
    assert marked(tagger("鲁迅曾在北京大学任教。")) == "[PER 鲁迅]曾在[ORG 北京大学]任教。"
    assert marked(tagger("魯迅曾在北京大學任教。")) == "[PER 魯迅]曾在[ORG 北京大學]任教。"
    assert "CC BY-SA" in tagger.model.card.notice


@pytest.mark.parametrize(("corpus", "floor"), [("uner", 0.82), ("uner-traditional", 0.80)])
def test_the_built_in_model_scores_what_its_card_says(corpora, corpus, floor):
    tagger, gold = mingshi.load(), mingshi.read(f"{corpus}:test")
    assert (
        floor
        < mingshi.evaluate(gold, tagger.pipe(gold)).f1
        == pytest.approx(tagger.model.card.tests[corpus], abs=0.003)
    )


def test_damage_is_a_plain_error_or_changes_nothing(tmp_path):
    data, path = (SAVED / "crf-basic.mingshi").read_bytes(), tmp_path / "damaged"
    expected, rng, refused = (
        mingshi.load(SAVED / "crf-basic.mingshi")(TEXT, scores=True),
        np.random.default_rng(0),
        0,
    )
    places = [*rng.integers(0, len(data), 60), *range(60), *range(len(data) - 150, len(data))]
    for broken in [
        b"",
        data[: len(data) // 2],
        *(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :] for at in places),
    ]:
        path.write_bytes(broken)
        try:
            assert mingshi.load(path)(TEXT, scores=True) == expected
        except MingshiError as error:
            refused += "is damaged" in str(error)
    assert refused > 100


def repacked(path, change):
    with zipfile.ZipFile(path) as container:
        header, arrays = (
            json.loads(container.read("mingshi.json")),
            safetensors.numpy.load(container.read("arrays.safetensors")),
        )
    change(header, arrays)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as container:
        container.writestr("mingshi.json", json.dumps(header))
        container.writestr("arrays.safetensors", safetensors.numpy.save(arrays))
    return buffer.getvalue()


def test_a_newer_format_says_to_upgrade(tmp_path):
    (tmp_path / "new").write_bytes(
        repacked(SAVED / "hmm.mingshi", lambda header, _: header.update(format_version=99, content=[]))
    )
    with pytest.raises(MingshiError, match=r"version 99.*Upgrade"):
        mingshi.load(tmp_path / "new")


@pytest.mark.parametrize("name", ["crf", "crf-org"])
def test_arrays_of_the_wrong_size_never_reach_a_kernel(name, tmp_path):
    with zipfile.ZipFile(SAVED / f"{name}.mingshi") as container:
        arrays = safetensors.numpy.load(container.read("arrays.safetensors"))
    for key in (key for key, array in arrays.items() if array.size and not key.endswith("endings")):
        (tmp_path / "bad").write_bytes(
            repacked(SAVED / f"{name}.mingshi", lambda _, a, key=key: a.update({key: a[key][:-1]}))
        )
        with pytest.raises(MingshiError, match="is damaged"):
            mingshi.load(tmp_path / "bad")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(MingshiError, match="nowhere: cannot be read"):
        mingshi.load(tmp_path / "nowhere")
