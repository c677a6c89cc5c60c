"""Pretrained encoders: alignment, windows, the export, and both recipes."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from neural.toy import CORPUS, TEXTS, entities

import mingshi
from mingshi.neural.encoder import Encoder
from mingshi.neural.tokens import Tokens
from mingshi.text.packed import Packed, offsets_of, pack

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from mingshi.neural.blocks.pretrained import open_pretrained  # noqa: E402
from mingshi.neural.blocks.transformer import Transformer  # noqa: E402

SPECIAL = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
# As in bert-base-chinese, there are no capitals, and digits would merge.
VOCABULARY = [*SPECIAL, *sorted({*"".join(TEXTS).lower(), *"[]sp0123456789"} - {" ", "𠮷"}), "2024", "##2"]
QUICK = {"dropout": 0, "swapping": 0, "learning_rate": 0.02, "hidden_size": 24, "window": 16, "threads": 1}
LONG = "".join(TEXTS).replace("。", "")


def save_encoder(folder, kind):
    """Random weights. Like the Chinese ALBERTs, it has BERT's vocabulary file and no word of that."""
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 48, "num_hidden_layers": 2}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=1100, embedding_size=16, max_position_embeddings=40, initializer_range=0.1, **sizes
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY), "utf-8")
    return str(folder)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {kind: save_encoder(tmp_path_factory.mktemp(kind), kind) for kind in ("albert", "bert")}


@pytest.fixture(scope="module")
def trained(folders):
    extra = {"albert": {"epochs": 25}, "bert": {"epochs": 25, "encoder_rate": 0.005}}
    return {
        name: mingshi.train(CORPUS, name, encoder=folders[name], **QUICK, **extra[name]) for name in extra
    }


@pytest.fixture(scope="module")
def albert(folders):
    return open_pretrained(folders["albert"], 128).eval()


def states_by_hand(model, ids):
    with torch.no_grad():
        return model(torch.tensor([ids])).last_hidden_state[0, 1:-1].numpy()


def distance(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def test_each_character_has_its_own_token(albert):
    text = "柳 B2024𠮷[SEP]\ud83d\U0010ffff京"
    tokens, places = albert.tokens.windows(pack([text]))
    assert [VOCABULARY[token] for token in tokens.codes] == [
        *("[CLS]", "柳", "[unused1]", "b", *"2024", "[UNK]", *"[sep]", "[UNK]", "[UNK]", "京", "[SEP]")
    ]
    assert places.tolist() == list(range(1, len(text) + 1))
    assert albert.tokens.window == 38  # The encoder's own limit, not the 128 asked for.


@given(st.lists(st.integers(1, 90), min_size=1, max_size=4), st.integers(16, 40), st.integers(1, 3))
def test_every_character_is_read_with_its_context(lengths, window, width):
    """Character c is spelt as the `width` tokens from c * width on, so a token says where it came from."""
    size, rims = sum(lengths), np.array([9000, 9001], np.uint32)
    spellings = Packed(np.arange(size * width, dtype=np.uint32), np.arange(size + 1) * width)
    batch = Packed(np.arange(size, dtype=np.uint32), offsets_of(lengths))
    tokens, places = Tokens(spellings, rims, window).windows(batch)
    assert np.diff(tokens.offsets).max() <= window
    for position, place in enumerate(places):
        which, sentence = (tokens.offsets <= place).sum() - 1, (batch.offsets <= position).sum() - 1
        opening, *seen, closing = tokens.part(which, which + 1).codes.tolist()
        own, (start, end) = position * width + width - 1, width * batch.offsets[sentence : sentence + 2]
        assert (opening, tokens.codes[place], closing) == (9000, own, 9001)
        assert seen == list(range(seen[0], seen[-1] + 1))
        assert start <= seen[0] <= max(own - window // 8, start)
        assert min(own + window // 8, end - 1) <= seen[-1] < end


@pytest.mark.parametrize(("quantise", "allowed"), [(False, 1e-5), (True, 0.05)])
def test_the_export_gives_the_librarys_states(albert, quantise, allowed):
    encoder = albert.export(pack(TEXTS), quantise)
    ids = [VOCABULARY.index(token) for token in ("[CLS]", *TEXTS[1], "[SEP]")]
    wanted = states_by_hand(albert.model, ids)
    assert distance(encoder.read(pack([TEXTS[1]])), wanted) < allowed
    assert distance(states_by_hand(Transformer.reopen(encoder).model, ids), wanted) < allowed


def test_padding_in_training_does_not_reach_the_states(albert):
    alone, together = (albert.read(pack(texts))[:4] for texts in (["天气晴。"], ["天气晴。", LONG]))
    assert distance(together, alone) < 0.02


@pytest.mark.parametrize("recipe", ["albert", "bert"])
def test_a_recipe_learns_through_windows(trained, recipe):
    assert entities(trained[recipe].pipe(TEXTS)) == entities(CORPUS)
    assert entities(pickle.loads(pickle.dumps(trained[recipe])).pipe(TEXTS)) == entities(CORPUS)


@pytest.mark.parametrize("recipe", ["albert", "bert"])
def test_scores_do_not_depend_on_the_batch(trained, recipe):
    texts, scorer = [*TEXTS, "京", LONG, *(text[::-1] for text in TEXTS)], trained[recipe].model.scorer
    alone = np.concatenate([scorer.score(pack([text])).scores for text in texts])
    np.testing.assert_allclose(scorer.score(pack(texts)).scores, alone, rtol=0, atol=1e-5)


def test_saved_models_tag_without_pytorch_or_the_encoders_folder(trained, folders, tmp_path):
    program = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "transformers", "tokenizers"]))
import mingshi
documents = [mingshi.load(path)("柳知远加入了青禾科技。") for path in sys.argv[1:]]
print(json.dumps([[e.text for e in document.entities] for document in documents]))
"""
    for name, tagger in trained.items():
        tagger.save(tmp_path / name)
        kept = json.dumps(tagger.model.card.settings).encode() + tagger.model.scorer.inputs.stage.config
        assert folders[name].encode() not in kept + tagger.model.scorer.inputs.stage.graph
    command = [sys.executable, "-c", program, *(tmp_path / name for name in trained)]
    assert json.loads(subprocess.check_output(command)) == [["柳知远", "青禾科技"]] * 2


def test_a_frozen_encoder_reads_nothing_more_in_later_epochs(folders, monkeypatch):
    read, sizes, after_epochs = Encoder.read, [], []
    monkeypatch.setattr(Encoder, "read", lambda self, text: sizes.append(len(text.codes)) or read(self, text))
    mingshi.train(
        CORPUS,
        "albert",
        dev=CORPUS[:3],
        encoder=folders["albert"],
        epochs=3,
        progress=lambda *_: after_epochs.append(sum(sizes)),
        **QUICK,
    )
    assert len(after_epochs) == 3 and after_epochs[0] == after_epochs[-1] > 0


@pytest.mark.parametrize("recipe", ["albert", "bert"])
def test_training_on_needs_no_folder_and_keeps_what_was_learnt(trained, recipe):
    slow = QUICK | {"learning_rate": 1e-5, "epochs": 1}
    tagger = mingshi.train(CORPUS, recipe, start_from=trained[recipe], encoder="gone", **slow)
    assert entities(tagger.pipe(TEXTS)) == entities(CORPUS)


def test_a_student_starts_from_its_teachers_embeddings(trained, tmp_path):
    raw = [text[:-1] for text in TEXTS]
    student = mingshi.distill(trained["bert"], raw, cache=tmp_path, embedding_size=8, epochs=1, threads=1)
    assert ord("7") in student.model.scorer.inputs.vocabularies["characters"]  # It is in no text.


def test_bad_encoders_are_refused_with_the_cause(folders, tmp_path):
    with pytest.raises(mingshi.MingshiError, match="cannot be opened"):
        mingshi.train(CORPUS, "bert", encoder=str(tmp_path))
    save_encoder(tmp_path, "bert")
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(mingshi.MingshiError, match="lacks 16 of its weights"):
        mingshi.train(CORPUS, "bert", encoder=str(tmp_path))
    with pytest.raises(mingshi.MingshiError, match="only input"):
        mingshi.train(CORPUS, "bert", encoder=folders["bert"], bigrams=True)
