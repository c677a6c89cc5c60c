import bz2
import gzip
import hashlib
import lzma
import os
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
from mingshi.corpus import decode_record, default_dev, encode_record, public, source, stream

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
    assert decode_record(run.stdout).entities[0].text == "柳知远"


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


def test_limits(spans, tmp_path, monkeypatch):
    with pytest.raises(MingshiError, match="line 2: is over 16,777,216 characters"):
        spans(gzip.compress(b"a O\n" + b"a" * (source.MAX_LINE + 1), 1))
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


def test_a_stream_goes_on_past_a_bad_record(save):
    path = save('{"id": 1, "text": "a", "url": "u"}\n{"text": null}\n\n{"id": 3, "text": "b"}\n')
    errors = []
    documents = list(stream(path, on_error=errors.append))
    assert [(d.id, d.meta) for d in documents] == [(1, {"url": "u"}), (3, {})]
    assert len(errors) == 1 and "line 2" in str(errors[0])
    assert decode_record(encode_record(documents[0])) == documents[0]
    with pytest.raises(MingshiError, match="line 2"):
        list(stream(path))


def test_plain_text_streams_line_for_line(save):
    assert [d.text for d in stream(save("\n青禾\r\n\n" + TEXT * 9000))] == ["", "青禾", "", TEXT * 9000]


@pytest.fixture
def served(save, tmp_path, monkeypatch):
    """A loopback server that holds the public corpus "toy", whose dev file has the wrong hash."""
    for name in ("train", "dev"):
        save(CONTENT, f"site/toy/{name}")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    digest = hashlib.sha256(CONTENT.encode()).hexdigest()
    parts = {"train": ("train", digest), "dev": ("dev", "0" * 64), "test": ("missing", digest)}
    monkeypatch.setattr(public, "ORIGIN", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(public, "CORPORA", {"toy": public.PublicCorpus("us", "CC0", "toy", parts)})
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


def test_dev_is_not_offered_where_it_serves_as_test():
    names = ("resume", "resume:test", "cluener", "msra")
    assert [default_dev(name) for name in names] == ["resume:dev", None, None, None]
