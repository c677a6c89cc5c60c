import hashlib

import pytest

import mingshi
from mingshi.corpus.public import CORPORA

pytestmark = pytest.mark.filterwarnings("ignore::mingshi.errors.MingshiWarning")

SIZES = {
    "resume": ([3821, 463, 477], 1630),
    "uner": ([3997, 500, 500], 763),
    "uner-traditional": ([3997, 500, 500], 767),
    "weibo": ([1350, 270, 270], 414 + 4),
    "msra": ([50658, 4631], 6181 + 11),
    "cluener": ([10748, 1343], 3072),
    "peoples-daily": ([30339, 7585], 10722),
}


@pytest.mark.parametrize("name", SIZES)
def test_public_corpora_have_their_published_sizes(corpora, name):
    for part, digest in CORPORA[name].parts.items():  # Also keeps a missing file from being downloaded.
        file = CORPORA[name].file.format(part)
        assert hashlib.sha256((corpora / name / file).read_bytes()).hexdigest() == digest
    parts = [mingshi.read(f"{name}:{part}") for part in CORPORA[name].parts]
    assert ([len(part) for part in parts], sum(len(d.entities) for d in parts[-1])) == SIZES[name]


@pytest.mark.parametrize(
    ("path", "sizes"),
    [
        ("doccano/admin.jsonl", (20, 33)),
        ("brat", (2, 156)),
        ("yedda/ChineseDemo.ann", (100, 324)),
        ("conlleval/output.txt", (40, 459)),
    ],
)
def test_real_exports(corpora, path, sizes):
    if not (export := corpora.parent / "exports" / path).exists():
        pytest.skip("there are no exports beside the corpora")
    documents = mingshi.read(export)
    assert (len(documents), sum(len(d.entities) for d in documents)) == sizes
