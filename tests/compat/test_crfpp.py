import io
import re
import subprocess
import sys
import threading
from subprocess import PIPE

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import CORPUS, marked

import mingshi
from mingshi import MingshiError
from mingshi.compat.crf_test import label_table
from mingshi.corpus import spans_to_tags
from mingshi.corpus.table import read_table
from mingshi.linear.crfpp.model import CrfppModel
from mingshi.linear.crfpp.trie import Trie
from mingshi.text.packed import offsets_of

TEMPLATE = "# comment\nU0:%x[-1,0]\nU1:%x[0,0]/%x[1,0]\n\nB\nB1:%x[0,0]\n"
NUMBER = re.compile(r"\d\.\d{6}")


@pytest.fixture
def real(corpora):
    if not (corpora.parent / "crfpp").is_dir():
        pytest.skip("CRF++'s own models and outputs are not beside the corpora")
    return corpora.parent / "crfpp"


@pytest.fixture
def learn(cli, tmp_path):
    def run(*flags, scheme="bio", encoding="utf-8", newline="\n", template=TEMPLATE):
        tagged = [
            zip(
                d.text,
                spans_to_tags([(e.start, e.end, e.label) for e in d.entities], len(d.text), scheme),
                strict=True,
            )
            for d in CORPUS
        ]
        rows = "".join("".join(f"{token}\t{tag}\n" for token, tag in sentence) + "\n" for sentence in tagged)
        (tmp_path / "train").write_text(rows, encoding, newline=newline)
        (tmp_path / "template").write_text(template, newline=newline)
        outcome = cli("crf-learn", *flags, *(tmp_path / name for name in ("template", "train", "model")))
        assert outcome.status == 0, outcome.err
        return outcome.out

    return run


@pytest.mark.parametrize("mode", ["v0", "v1", "v2", "n3"])
@pytest.mark.parametrize("model", ["model", "model.txt"])
@pytest.mark.parametrize("folder", ["chunking", "seg", "org"])
def test_output_is_that_of_crfpp(cli, real, folder, model, mode):
    ours = cli("crf-test", f"-{mode}", "-m", real / folder / model, real / folder / "test.data").out
    theirs = (real / folder / f"expected.{mode}").read_text("utf-8")
    assert NUMBER.sub("", ours) == NUMBER.sub("", theirs)
    np.testing.assert_allclose(
        *(list(map(float, NUMBER.findall(text))) for text in (ours, theirs)), atol=1e-4
    )


@pytest.mark.parametrize(
    ("folder", "flags", "size", "optimum"),
    [
        ("chunking", "-f 2 -c 4.0", 48314, 116.220),
        ("seg", "-f3 -c4", 1386, 136.474),
        ("org", "--freq=2", 24475, 205.814),
    ],
)
def test_training_reaches_the_optimum_of_crfpp(cli, real, tmp_path, folder, flags, size, optimum):
    log = cli(
        "crf-learn",
        *flags.split(),
        real / folder / "template",
        real / folder / "train.data",
        tmp_path / "model",
    ).out
    assert f"Number of features:  {size}\n" in log
    assert re.search(r"iter=0 .* obj=\d+\.", log)[0] in (real / folder / "learn.log").read_text()
    assert float(re.findall(r"obj=(\S+)", log)[-1]) == pytest.approx(optimum, rel=1e-3)
    assert (
        CrfppModel.read(tmp_path / "model").trie.items().keys()
        == CrfppModel.read(real / folder / "model").trie.items().keys()
    )


@pytest.mark.parametrize("algorithm", ["CRF", "crf-l1", "MIRA"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("gbk", "\r\n")])
def test_each_algorithm_fits_bytes_in_any_encoding(
    cli, learn, tmp_path, monkeypatch, algorithm, encoding, newline
):
    log = learn("-a", algorithm, "-c10", "-t", encoding=encoding, newline=newline)
    assert "terr=0.00000" in log.split("iter=")[-1]
    assert cli("crf-learn", "-C", tmp_path / "model.txt", tmp_path / "converted").status == 0
    rows = (tmp_path / "train").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(rows))))
    assert cli("crf-test", "-m", tmp_path / "converted", "-o", tmp_path / "out").status == 0
    assert (tmp_path / "out").read_bytes().splitlines() == [
        row and row + b"\t" + row.split()[-1] for row in rows.splitlines()
    ]


def test_a_pipe_is_answered_sentence_by_sentence(learn, tmp_path):
    learn("-c10")
    command = [sys.executable, "-m", "mingshi", "crf-test", "-m", tmp_path / "model"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, encoding="utf-8") as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        for text in ("天气晴。", "他看了两遍。"):
            print(*text, "", sep="\n", file=process.stdin, flush=True)
            assert [process.stdout.readline() for _ in range(len(text) + 1)] == [
                *(f"{c}\tO\n" for c in text),
                "\n",
            ]
        watchdog.cancel()
        assert "line 14: has 2 columns" in process.communicate("天\n气 O\n")[1]


def test_l1_is_sparse_and_the_cap_on_evaluations_holds(learn, tmp_path):
    active = [int(count) for count in re.findall(r"act=(\d+)", learn("-aCRF-L1"))]
    weights = CrfppModel.read(tmp_path / "model").weights
    assert 0 < active[-1] == np.count_nonzero(weights) < len(weights) / 10
    assert learn("-m3").count("iter=") <= 3


def test_templates_that_spell_alike_share_a_feature(learn, tmp_path):
    learn(template="U:%x[0,0]\nU:%x[1,0]\n")
    characters = {character for d in CORPUS for character in d.text}
    assert set(CrfppModel.read(tmp_path / "model").trie.items()) == {
        f"U:{c}".encode() for c in (*characters, "_B+1")
    }


@pytest.mark.parametrize(("scheme", "encoding"), [("bio", "utf-8"), ("bmes", "gbk")])
@pytest.mark.parametrize("name", ["model", "model.txt"])
def test_a_character_model_loads_as_a_tagger(learn, tmp_path, scheme, encoding, name):
    learn("-c10", "-t", scheme=scheme, encoding=encoding)
    mingshi.load(tmp_path / name).save(tmp_path / "ours")
    assert list(map(marked, mingshi.load(tmp_path / "ours").pipe(CORPUS))) == list(map(marked, CORPUS))


def test_real_models_load_only_if_characters_are_enough(real):
    blocks = (real / "seg" / "expected.v0").read_bytes().strip().split(b"\n\n")
    table = [[row.split(b"\t") for row in block.split(b"\n")] for block in blocks]
    for sentence in (
        s for s in table if b"".join(row[0] for row in s).decode().find("。") in (-1, len(s) - 1)
    ):
        found = mingshi.load(real / "seg" / "model")(b"".join(row[0] for row in sentence).decode())
        assert [e.start for e in found.entities] == [
            t for t, row in enumerate(sentence) if row[-1] == b"B" or not t
        ]
    with pytest.raises(MingshiError, match="more columns"):
        mingshi.load(real / "org" / "model")


def test_a_bad_row_is_an_error_with_its_line(cli, learn, tmp_path):
    learn()
    (tmp_path / "bad").write_text("天\tO\n气\n", "utf-8")
    for arguments in (
        ["crf-test", "-m", tmp_path / "model", tmp_path / "bad"],
        ["crf-learn", tmp_path / "template", tmp_path / "bad", tmp_path / "new"],
    ):
        outcome = cli(*arguments)
        assert outcome.status == 1
        assert "line 2" in outcome.err
    assert not (tmp_path / "new").exists()


@given(st.dictionaries(st.binary(max_size=6), st.integers(0, 2**31 - 2)), st.lists(st.binary(max_size=6)))
def test_the_trie_is_a_dictionary(ids, others):
    trie, keys = Trie.build(ids), [*ids, *others]
    assert trie.items() == ids
    found = trie.find(np.frombuffer(bytearray().join(keys), np.uint8), offsets_of(list(map(len, keys))))
    assert found.tolist() == [ids.get(key, -1) for key in keys]


@pytest.mark.parametrize("name", ["model", "model.txt"])
def test_a_corrupt_model_gives_a_plain_error_or_still_runs(learn, tmp_path, name):
    learn("-t", "-f5")
    data, table, path = (tmp_path / name).read_bytes(), read_table(tmp_path / "train"), tmp_path / "broken"
    rng, refused = np.random.default_rng(0), 0
    for trial in range(300):
        broken = bytearray(data)
        for at in rng.integers(0, rng.choice([40, 200, 4000, len(data)]), rng.integers(1, 6)):
            broken[at] = rng.choice([0, 255, 127, 10, 57, rng.integers(256)])
        path.write_bytes(broken[: rng.integers(len(data) - 20)] if trial < 40 else broken)
        try:
            list(label_table(CrfppModel.read(path), table, model_name=path, table_name="train", verbosity=1))
            mingshi.load(path)("柳知远加入青禾科技")
        except MingshiError:
            refused += 1
        else:
            assert trial >= 40, "a truncated model was accepted"
    assert refused > 100
