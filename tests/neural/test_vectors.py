"""`mingshi embed`, and files of vectors on their way into a network."""

import gzip

import numpy as np
import pytest
from neural.toy import CORPUS, SMALL, TEXTS

import mingshi
from mingshi.errors import MingshiError, MingshiWarning
from mingshi.neural.learning import vectors as reading
from mingshi.neural.learning.vectors import UNITS, read_vectors
from mingshi.text.packed import pack

KeyedVectors = pytest.importorskip("gensim.models").KeyedVectors

TOKENS = ["北京", "柳", "\u3000", "北京大学", "1990", "，"]
MATRIX = np.random.default_rng(0).normal(size=(len(TOKENS), 5)).astype(np.float32)


def read(path):
    ((_, vectors),) = read_vectors([path], UNITS).values()
    return vectors


def saved_by_gensim(path, tokens=TOKENS, matrix=MATRIX, **options):
    vectors = KeyedVectors(matrix.shape[1])
    vectors.add_vectors(tokens, matrix)
    vectors.save_word2vec_format(str(path), **options)
    return path


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.txt", {}),
        ("glove.txt", {"write_header": False}),
        ("a.BIN", {"binary": True}),
        ("a.bin.gz", {"binary": True}),
    ],
)
def test_gensims_formats(tmp_path, name, options):
    vectors = read(saved_by_gensim(tmp_path / name, **options))
    assert vectors.tokens == TOKENS and (vectors.matrix == MATRIX).all()


def test_a_binary_file_of_many_blocks(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(3000, 50)).astype(np.float32)
    path = saved_by_gensim(tmp_path / "a.bin", [f"词{n}" for n in range(3000)], matrix, binary=True)
    assert (read(path).matrix == matrix).all()


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("gb18030"),
        lambda text: text.replace("\n", " \r\n\r\n").encode("utf-8-sig"),
        lambda text: text.replace(" ", "\t").encode("utf-16"),
        lambda text: gzip.compress(text.replace(" ", "  ").encode()),
    ],
)
def test_files_as_they_are_really_saved(tmp_path, resave):
    path = saved_by_gensim(tmp_path / "a.txt")
    path.write_bytes(resave(path.read_text("utf-8")))
    assert read(path).tokens == TOKENS and (read(path).matrix == MATRIX).all()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "", "holds no vectors"),
        ("a.txt", "柳知远加入了青禾科技\n", "line 1: has 0 values"),
        ("a.txt", "甲 0.1 0.2\n乙 0.1\n", "line 2: has 1 values after its token, not 2"),
        ("a.txt", "甲 0.1 0.2\n乙 0.1 0.2 0.3\n", "line 2: has 3 values"),
        ("a.txt", "甲 0.1 0.2\n乙 0.1 x\n", "line 2: .* is not a vector"),
        ("a.txt", "甲 0.1 0.2\n乙 0.1 nan\n", '"乙" is huge or undefined'),
        ("a.txt", "3 2\n甲 0.1 0.2\n", "has 1 vectors, and its first line says 3"),
        ("a.txt", "甲" + " 0.1" * 5000, "the limit is 4,096"),
        ("a.bin", "甲 0.1 0.2\n", "not in word2vec's binary format"),
        ("a.bin", "999999999 2\n甲 12345678", "has 1 vectors"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, content, message):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(MingshiError, match=f"{name}.*{message}"):
        read(tmp_path / name)


def test_a_huge_file_is_read_in_part_with_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_NUMBERS", 10)
    with pytest.warns(MingshiWarning, match="only the first 2 vectors"):
        assert read(saved_by_gensim(tmp_path / "a.txt")).tokens == TOKENS[:2]


def test_files_are_told_apart_by_their_tokens(tmp_path):
    kinds = {
        "words": ["北京", "柳", "大学生"],
        "characters": ["北", "京", "柳"],
        "bigrams": ["北京", "京大", "大学"],
    }
    paths = [saved_by_gensim(tmp_path / f"{n}.txt", t, MATRIX[:3]) for n, t in enumerate(kinds.values())]
    assert {unit: vectors.tokens for unit, (_, vectors) in read_vectors(paths, UNITS).items()} == kinds
    with pytest.raises(MingshiError, match="both hold vectors of words"):
        read_vectors([paths[0]] * 2, UNITS)


def test_vectors_reach_tokens_that_training_never_met(tmp_path):
    """沧, 上海 and the full-width Ｑ are not in the corpus. Each has the vector of a token that is."""
    tokens = ["柳", "沧", "B", "Ｑ", "北京", "上海", "大学"]
    path = saved_by_gensim(tmp_path / "private name.txt", tokens, MATRIX[[0, 0, 1, 1, 2, 2, 3]])
    tagger = mingshi.train(CORPUS, "lattice", vectors=path, epochs=1, embedding_rate=1e-9, **SMALL)
    scorer = tagger.model.scorer
    for seen, unseen in ("柳沧", "BQ"):
        np.testing.assert_allclose(*(scorer.score(pack([c])).scores for c in (seen, unseen)), atol=1e-5)
    assert abs(scorer.score(pack(["柳"])).scores - scorer.score(pack(["龘"])).scores).max() > 1e-3
    assert scorer.inputs.feed(pack(["上海", "天津"]))["words"].astype(bool).tolist() == [True, False]
    assert "private" not in repr(tagger.model.card)


def test_a_file_that_goes_unused_is_reported(tmp_path):
    path = saved_by_gensim(tmp_path / "pairs.txt", ["北京", "京大"], MATRIX[:2])
    with pytest.warns(MingshiWarning, match="pairs.txt: is not used. It holds vectors of bigrams"):
        mingshi.train(CORPUS, "bilstm", vectors=path, epochs=1, **SMALL)


def test_embed_writes_what_train_and_gensim_read(cli, tmp_path):
    raw, corpus, folder, again = (tmp_path / name for name in ("raw.txt", "train.jsonl", "向量", "again"))
    raw.write_text("\n".join(TEXTS * 5), "gb18030")
    assert cli("embed", raw, "-o", folder, "--size", 6).status == 0
    assert cli("embed", raw, "-o", again, "--size", 6, "--threads", 1).status == 0
    for unit, present, absent in [
        ("characters", "京", "北京"),
        ("bigrams", "京大", "京"),
        ("words", "北京大学", "京大"),
    ]:
        vectors = KeyedVectors.load_word2vec_format(str(folder / f"{unit}.vec"))
        assert present in vectors and absent not in vectors and vectors.vector_size == 6
        assert (folder / f"{unit}.vec").read_bytes() == (again / f"{unit}.vec").read_bytes()
    mingshi.write(CORPUS, corpus)
    options = ["--recipe", "bilstm-seg", "--vectors", folder, "--set", "epochs=1", "--set", "bigrams=true"]
    assert cli("train", corpus, *options, "-o", tmp_path / "model").status == 0
    assert mingshi.load(tmp_path / "model").model.scorer.inputs.feed(pack(["京大"]))["bigrams"][0] > 0


def test_embed_learns_from_the_sentences_of_a_corpus_in_columns(cli, tmp_path):
    (tmp_path / "train.txt").write_text("北 B-LOC\n京 E-LOC\n好 O\n\n" * 5, "utf-8")
    assert cli("embed", tmp_path / "train.txt", "-o", tmp_path).status == 0
    assert sorted(read(tmp_path / "bigrams.vec").tokens) == ["京好", "北京"]


def test_embed_refuses_too_little_text_and_writes_nothing(cli, tmp_path):
    (tmp_path / "raw.txt").write_text("天气晴。", "utf-8")
    outcome = cli("embed", tmp_path / "raw.txt", "-o", tmp_path / "out")
    assert outcome.status == 1 and "--min-count" in outcome.err
    assert not list((tmp_path / "out").glob("*"))
