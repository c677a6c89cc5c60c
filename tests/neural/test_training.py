"""The trainer: choosing an epoch, stopping, resuming, and going on from a model."""

import pickle
import sys

import numpy as np
import pytest
from neural.toy import BY_HEART, CORPUS, SMALL, TEXTS, entities, marked

import mingshi
from mingshi import Document
from mingshi.chain import Tagset
from mingshi.errors import MingshiWarning, SettingError
from mingshi.neural.learning.lessons import batches_by_length
from mingshi.text.cutting import Cutter
from mingshi.text.packed import pack
from mingshi.training.examples import make_examples
from mingshi.training.networks.settings import NeuralSettings

torch = pytest.importorskip("torch")

from mingshi.neural.blocks import embeddings  # noqa: E402
from mingshi.training.networks import run as neural_run  # noqa: E402


def train(documents=CORPUS, recipe="bilstm-crf", **settings):
    return mingshi.train(documents, recipe, **BY_HEART | {"pretrain": False} | settings)


def graph(tagger):
    return tagger.model.scorer.graph


def die_after(epoch):
    def progress(done, total):
        if done == epoch:
            raise KeyboardInterrupt

    return progress


def test_the_seed_settles_the_model_and_the_callers_generator_is_left_alone():
    before = torch.random.get_rng_state()
    first, again, other = (train(epochs=2, dropout=0.3, pretrain=True, seed=seed) for seed in (1, 1, 2))
    assert first.model.to_bytes() == again.model.to_bytes() and graph(first) != graph(other)
    assert torch.equal(before, torch.random.get_rng_state())


def test_the_best_epoch_is_kept_and_patience_runs_out(monkeypatch):
    scores = iter([0.0, 0.0, 0.0, 0.2, 0.9, 0.5, 0.4, 1.0])
    monkeypatch.setattr(neural_run, "_dev_f1", lambda job, network: next(scores))
    stopped = train(dev=CORPUS, patience=2)
    history = stopped.model.card.history
    assert history["dev_f1"] == [0.0, 0.0, 0.0, 0.2, 0.9, 0.5, 0.4]
    assert len(history["loss"]) == 7 and history["loss"][-1] < history["loss"][0] / 2
    assert graph(stopped) == graph(train(epochs=5))


def test_the_history_holds_the_f1_of_the_model_that_is_kept():
    card = train(dev=[*CORPUS, marked("[PER 沈知远]在[LOC 苏州]")], epochs=5).model.card
    assert 0 < max(card.history["dev_f1"]) == card.dev["f1"] < 1


@pytest.mark.parametrize("sparse_from", [1, 1 << 30])
def test_an_interrupted_run_resumes_to_the_same_bytes(tmp_path, monkeypatch, sparse_from):
    monkeypatch.setattr(embeddings, "_SPARSE_FROM", sparse_from)
    settings, path, epochs = (
        {"dev": CORPUS, "dropout": 0.3, "swapping": 0.5, "epochs": 4},
        tmp_path / "checkpoint",
        [],
    )
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=path, progress=die_after(2), **settings)
    resumed = train(checkpoint=path, progress=lambda done, total: epochs.append(done), **settings)
    assert epochs[0] > 1 and not list(tmp_path.iterdir())
    assert resumed.model.to_bytes() == train(**settings).model.to_bytes()


@pytest.mark.parametrize("problem", ["other data", "damaged"])
def test_a_checkpoint_that_does_not_fit_is_not_resumed(tmp_path, problem):
    path = tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        train(
            CORPUS if problem == "damaged" else CORPUS[::-1], epochs=2, checkpoint=path, progress=die_after(1)
        )
    if problem == "damaged":
        data = bytearray(path.read_bytes())
        data[len(data) // 2 : len(data) // 2 + 300] = b"\x55" * 300
        path.write_bytes(data)
    with pytest.warns(MingshiWarning, match=problem):
        assert graph(train(epochs=2, checkpoint=path)) == graph(train(epochs=2))


def test_dev_is_held_out_without_leaks_or_lost_labels():
    documents = [marked(f"[PER 柳{n}]来了") for n in range(150)] * 2 + [marked("[ORG 青禾]")]
    for seed in range(20):
        kept, dev = NeuralSettings().hold_out(documents, seed)
        assert len(dev) == 28 and len(kept) == 273 and documents[-1] in kept
        assert not {d.text for d in dev} & {d.text for d in kept}
    assert NeuralSettings().hold_out(CORPUS, 0) == (CORPUS, None)


def test_batches_hold_every_sentence_once_and_little_padding():
    lengths = np.random.default_rng(0).integers(1, 1000, 3000)
    batches = batches_by_length(lengths, 32, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(3000))
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.15 * lengths.sum()


def test_swapping_exchanges_entities_of_one_label_and_keeps_the_rest():
    examples = make_examples(CORPUS, Cutter({}))
    tagset = Tagset.for_spans(examples.labels, examples.spans)
    lessons = neural_run.make_lessons(examples, tagset)
    text, sources = lessons.swapped(0.9, np.random.default_rng(0))
    joined, spans = "".join(text.strings()), tagset.decode(lessons.gold[sources])
    found = [(tagset.labels[label], joined[start:end]) for start, end, label in zip(*spans, strict=True)]
    before = [(e.label, e.text) for document in CORPUS for e in document.entities]
    assert found != before and set(found) <= set(before)
    assert text.strings()[0] == f"{found[0][1]}加入了{found[1][1]}。" and text.strings()[4] == "天气晴。"
    assert [label for label, _ in found] == [label for label, _ in before]


def test_unlabelled_stretches_do_not_teach_that_nothing_is_there():
    unlabelled = [Document(TEXTS[0], CORPUS[0].entities[:1], unknown=[(4, 10)])] * 4
    assert train(CORPUS + unlabelled)(TEXTS[0]).entities == CORPUS[0].entities


@pytest.mark.parametrize("recipe", ["bilstm", "bilstm-crf"])
def test_names_alone_do_not_teach_that_everything_is_a_name(recipe):
    names_only = [Document(d.text, d.entities, unknown=[(0, len(d.text))]) for d in CORPUS if d.entities]
    tagger = train(names_only, recipe, epochs=30)
    assert entities(tagger.pipe(names_only)) == entities(names_only)


@pytest.mark.parametrize("recipe", ["bilstm-seg", "lattice", "softlexicon"])
def test_training_on_starts_from_the_same_scores_and_can_add_labels(recipe):
    earlier, new = train(recipe=recipe, epochs=3), marked("[AGE 三十岁]的[PER 柳知远]")
    still = train([new], recipe, start_from=earlier, epochs=1, learning_rate=1e-9, embedding_rate=1e-9)
    before, after, text = earlier.model.scorer, still.model.scorer, pack(["北京大学聘沈望舒"])
    columns = [after.tagset.tags.index(tag) for tag in before.tagset.tags]
    assert still.labels == ["AGE", *earlier.labels]
    np.testing.assert_allclose(
        after.score(text).scores[:, columns], before.score(text).scores[:, : len(columns)], atol=1e-4
    )
    np.testing.assert_allclose(after.matrix[np.ix_([*columns, -1], [*columns, -1])], before.matrix, atol=1e-4)


def test_training_on_learns_the_new_data_and_refuses_another_shape():
    earlier, documents = train(), [*CORPUS, marked("[AGE 三十岁]的[PER 柳知远]")]
    assert entities(train(documents, start_from=earlier).pipe(documents)) == entities(documents)
    for settings, message in [
        ({"hidden_size": 8}, "hidden_size of 24"),
        ({"recipe": "lattice"}, "other inputs"),
        ({"start_from": mingshi.train(CORPUS, "hmm")}, "no network"),
        ({"vectors": "any.vec"}, "its own vectors"),
    ]:
        with pytest.raises(SettingError, match=message):
            train(**{"start_from": earlier} | settings)


@pytest.mark.parametrize("from_earlier", [False, True])
def test_a_word_list_decides_names_that_training_never_met(from_earlier):
    """Only the list tells the two kinds of name apart."""
    names = [chr(0x4E00 + 2 * n) + chr(0x4E01 + 2 * n) for n in range(34)]
    labels = {name: ("PER", "ORG")[n % 2] for n, name in enumerate(names)}
    documents = [marked(f"见[{label} {name}]了") for name, label in labels.items()]
    earlier = train(documents[:30], epochs=1) if from_earlier else None
    tagger = train(documents[:30], lexicon=labels, start_from=earlier, epochs=5)
    reloaded = pickle.loads(pickle.dumps(tagger))
    assert entities(reloaded.pipe(documents[30:])) == entities(documents[30:])


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "mingshi.training.networks.run")
    with pytest.raises(mingshi.MingshiError, match=r'pip install "\.\[neural\]"'):
        mingshi.train(CORPUS, "lstm", **SMALL)
