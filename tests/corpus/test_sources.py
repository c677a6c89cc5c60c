import bz2
import gzip
import hashlib
import json
import lzma
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import mingshi
from mingshi import MingshiError, MingshiWarning
from mingshi.corpus import default_dev, public, raw_texts, source

TEXT = "柳知远在北京的一家公司工作，他是中国人。"
CONTENT = "".join(f"{c} {tag}\n" for c, tag in zip(TEXT, ["B-PER", "I-PER", "I-PER", *"O" * 17], strict=True))
EXPECTED = [(TEXT, [(0, 3, "PER")])]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gbk"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_encodings_and_compression_are_recognised(spans, encoding, pack):
    assert spans(pack(CONTENT.encode(encoding))) == EXPECTED


def test_standard_input_under_the_c_locale():
    run = subprocess.run(
        [sys.executable, "-m", "mingshi", "convert", "-"],
        input=CONTENT.encode("gbk"),
        capture_output=True,
        env={**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0"},
        check=True,
    )
    assert json.loads(run.stdout)["entities"][0]["text"] == "柳知远"


def test_a_late_bad_byte_is_located(spans):
    with pytest.raises(MingshiError, match=r"line 100001: .*--encoding"):
        spans(CONTENT.encode() * 5000 + b"\xff O\n")
    with pytest.raises(MingshiError, match="not a text encoding"):
        spans(CONTENT, encoding="base64")


@pytest.mark.parametrize(
    "magic", [gzip.compress(CONTENT.encode(), mtime=0)[:30], b"PK\3\4", b"\x28\xb5\x2f\xfd", b"BZh9"]
)
def test_damaged_archives_give_a_message(spans, magic):
    with pytest.raises(MingshiError, match="cannot be unpacked"):
        spans(magic + b"rubbish" * 9)


def test_an_archive_in_the_wrong_place_is_named_for_what_it_is(cli, save, tmp_path):
    mingshi.train(mingshi.read(save(CONTENT)), "hmm").save(model := tmp_path / "model")
    assert "is a model" in cli("evaluate", model).err
    assert "is an archive" in cli("tag", "-m", model, "-i", model).err


def test_limits(spans, tmp_path, monkeypatch):
    with pytest.raises(MingshiError, match="line 2: is over 16,777,216 characters"):
        spans(gzip.compress(b"a O\n" + b"a" * (source.MAX_LINE + 1), 1))
    assert len(spans(b'{"text": "%b"}' % (b"a" * source.MAX_LINE))) == 1  # `mingshi tag` writes such lines.
    monkeypatch.setattr(source, "MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", CONTENT * 100)
    for packed in (gzip.compress(CONTENT.encode() * 100), tmp_path / "a.zip"):
        with pytest.raises(MingshiError, match="once unpacked"):
            spans(packed)


def test_folders_and_archives_are_read_in_order(spans, save, tmp_path):
    save(CONTENT, "all/10.txt")
    save(gzip.compress("青 S-ORG\n".encode()), "all/2.txt.gz")
    save("About this data", "all/README.md")
    save("A list of names", "all/notes.md")
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "all", ".")
    for path in ("all", "all.tar.gz"):
        with pytest.warns(MingshiWarning, match="skipped: 1. .*notes.md"):
            assert spans(tmp_path / path) == [("青", [(0, 1, "ORG")]), *EXPECTED]


def texts(source, **options):
    documents = list(raw_texts(source, **options))
    assert not any(document.entities for document in documents)
    return [document.text for document in documents]


def test_raw_records_keep_their_ids_and_a_bad_one_is_located(save):
    first = '{"id": 1, "text": "a", "url": "u", "label": [[0, 1, "X"]]}\n'
    documents = iter(raw_texts(save(first + '\n{"text": null}\n')))
    assert next(documents) == mingshi.Document("a", id=1, meta={"url": "u"})
    with pytest.raises(MingshiError, match="line 3"):
        next(documents)


def test_raw_text_is_read_line_for_line(save):
    assert texts(save("\n青禾\r\n\n" + TEXT * 9000)) == ["", "青禾", "", TEXT * 9000]
    lines = [TEXT, "维生素 B", TEXT]  # One line that ends like a tag does not make a column file.
    assert texts(save("\n".join(lines))) == lines


@pytest.mark.parametrize(
    "content", ["青 B-ORG\n禾 I-ORG\n", "[@青禾#ORG*]", "青/n 禾/n", '[{"data": {"text": "青禾"}}]']
)
def test_a_labelled_corpus_gives_its_texts(save, content):
    assert texts(save(content)) == ["青禾"]
    assert texts(save(content), format="text") == content.splitlines()


def test_a_raw_folder_is_read_in_order_and_a_table_is_refused(save):
    save("二", "crawl/b.txt")
    assert texts(save('{"text": "一"}', "crawl/a.jsonl").parent) == ["一", "二"]
    with pytest.raises(MingshiError, match="is a table"):
        texts(save("id,text\n1,青禾\n", "posts.csv"))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        ("train.txt", "dev.txt", "test.txt"),
        ("ner-training/Train/1.bio", "ner-training/val/1.bio", "ner-training/测试集/1.bio"),
        ("eval.train", "eval.testa", "eval.testb"),
    ],
)
def test_a_split_corpus_stands_for_its_training_set(cli, save, tmp_path, names, packed):
    for name, token in zip(names, "甲乙丙", strict=True):
        save(f"{token} S-PER\n", f"data/{name}")
    path = shutil.make_archive(tmp_path / "data", "zip", tmp_path / "data") if packed else tmp_path / "data"
    for read in (mingshi.read, raw_texts):
        with pytest.warns(MingshiWarning, match="split corpus.*:all"):
            assert [d.text for d in read(path)] == ["甲"]
        assert [[d.text for d in read(f"{path}:{part}")] for part in ("dev", "test")] == [["乙"], ["丙"]]
    assert sorted(d.text for d in mingshi.read(f"{path}:all")) == sorted("甲乙丙")
    assert cli("convert", path).out.count("\n") == 3
    assert len(json.loads(cli("check", path, "--json").out)["files"]) == 3
    assert cli("evaluate", path, "--predictions", save("丙 S-PER\n", "guess")).status == 0
    model = tmp_path / "model"
    assert cli("train", path, "--recipe", "hmm", "-o", model).status == 0
    assert mingshi.load(model).model.card.documents == 1


def test_a_part_that_is_missing_or_in_doubt_is_refused(save):
    folder = save("甲 S-PER\n", "data/train.txt").parent
    with pytest.raises(MingshiError, match="has no test part"):
        mingshi.read(f"{folder}:test")
    save("乙 S-PER\n", "data/test.txt")
    save("乙 S-PER\n", "data/train-2.txt")
    with pytest.raises(MingshiError, match=r"both train-2\.txt and train\.txt"):
        mingshi.read(folder)


def test_dev_and_test_do_not_join_a_file_that_is_named_for_no_part(cli, save):
    for name in ("all.txt", "dev.txt", "test.txt"):
        folder = save("甲 S-PER\n", f"data/{name}").parent
    assert "has no train part" in cli("train", folder, "-o", folder / "model").err
    assert cli("evaluate", folder, "--predictions", folder / "dev.txt").status == 0


def test_a_brat_collection_is_not_taken_for_a_split(save):
    for stem in ("train crash", "nuclear test", "other"):
        save("甲", f"all/{stem}.txt")
        path = save("T1\tPER 0 1\t甲\n", f"all/{stem}.ann")
    assert len(mingshi.read(path.parent)) == 3


@pytest.fixture
def served(save, tmp_path, monkeypatch):
    """A loopback server that holds the public corpus "toy", whose dev file has the wrong hash."""
    for name in ("train", "dev"):
        save(CONTENT, f"site/toy/{name}")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    digest = hashlib.sha256(CONTENT.encode()).hexdigest()
    parts = {"train": digest, "dev": "0" * 64, "test": digest}
    monkeypatch.setattr(public, "ORIGIN", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(public, "CORPORA", {"toy": public.PublicCorpus("us", "CC0", "toy", "{}", **parts)})
    monkeypatch.setenv("MINGSHI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("MINGSHI_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    server.shutdown()
    server.server_close()


def test_a_public_corpus_is_downloaded_once_and_verified(served, capsys):
    assert mingshi.read("toy")[0].text == TEXT
    assert "Terms: CC0" in capsys.readouterr().err
    (served / "site/toy/train").unlink()
    assert mingshi.read("toy:train")[0].text == TEXT
    with pytest.raises(MingshiError, match="SHA-256"):
        mingshi.read("toy:dev")
    with pytest.raises(MingshiError, match=r"cannot be downloaded.*MINGSHI_DATA"):
        mingshi.read("toy:test")
    assert [path.name for path in (served / "cache/toy").iterdir()] == ["train"]


def test_a_file_wins_over_a_public_name(served, save):
    assert default_dev("toy") == "toy:dev"
    save("青 S-ORG\n", "toy")
    assert mingshi.read("toy")[0].text == "青"
    assert default_dev("toy") is None


def test_a_split_folder_wins_over_a_public_name(served, save):
    save("青 S-ORG\n", "toy/train.bio")
    save("禾 S-ORG\n", "toy/test.bio")
    assert mingshi.read("toy:test")[0].text == "禾"


def test_dev_is_not_offered_where_it_serves_as_test():
    names = ("resume", "resume:test", "cluener", "msra")
    assert [default_dev(name) for name in names] == ["resume:dev", None, None, None]
