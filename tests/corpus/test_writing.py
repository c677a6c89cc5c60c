import gzip
import tempfile
import warnings
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mingshi
from mingshi import Document, Entity, MingshiError, MingshiWarning
from mingshi.corpus.tags import SCHEMES

CHARACTERS = '柳知远青禾。 \u3000#"\\,;/[]{@BOI-_07😀𠮷'
LABELS = ["ORG", "JOB-TITLE", "ORG.NAM", "B", "TYPE-E"]


@st.composite
def documents(draw, characters, labels, flat):
    text = draw(st.text(characters, min_size=1, max_size=12))
    found, reached = set(), 0
    for start in sorted(draw(st.lists(st.integers(0, len(text) - 1), max_size=4))):
        end = draw(st.integers(start + 1, len(text)))
        if text[start:end] == text[start:end].strip() and not (flat and start < reached):
            found.add((start, end, draw(st.sampled_from(labels))))
            reached = end
    return Document(text, [Entity(*span, text[span[0] : span[1]]) for span in sorted(found)])


def round_trip(corpus, format):
    with tempfile.TemporaryDirectory() as folder:
        mingshi.write(corpus, Path(folder, "out"), format=format)
        return mingshi.read(Path(folder, "out"))


@pytest.mark.parametrize("scheme", SCHEMES)
@given(corpus=st.lists(documents(CHARACTERS, [*LABELS, "公司 简称"], flat=True), max_size=4))
def test_columns_round_trip(scheme, corpus):
    assert round_trip(corpus, scheme) == corpus


@pytest.mark.parametrize("format", ["jsonl", "doccano", "label-studio"])
@given(
    corpus=st.lists(documents(CHARACTERS + "n\n\r\t\u2028", [*LABELS, "公司 简称"], flat=False), max_size=4)
)
def test_json_round_trip(format, corpus):
    for index, document in enumerate(corpus):
        document.id, document.meta = (
            [index, f"a{index}", None][index % 3],
            {"label": [index]} if index else {},
        )
    assert round_trip(corpus, format) == corpus


@given(corpus=st.lists(documents(CHARACTERS + "\n\r\t\u2028", LABELS, flat=False), min_size=1, max_size=4))
def test_brat_round_trip(corpus):
    for index, document in enumerate(corpus):
        document.id = f"a{index}"
    assert round_trip(corpus, "brat") == corpus


@pytest.mark.parametrize(
    ("format", "losses"),
    [
        ("jsonl", []),
        ("label-studio", ["unknown"]),
        ("doccano", ["unknown", "scores"]),
        ("brat", ["unknown", "scores", "meta", "labels with spaces", "ids"]),
        ("bio", ["unknown", "scores", "meta", "ids", "line ends", "overlap"]),
    ],
)
def test_what_a_format_cannot_hold_is_reported(format, losses):
    entities = [Entity(0, 2, "A B", "北京", 0.5), Entity(0, 4, "A_B", "北京大学")]
    document = Document("北京大学\n任教", entities, "../a", {"b": 1}, [(5, 7)])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MingshiWarning)
        (back,) = round_trip([document], format)
    assert len(caught) == len(losses)
    assert all(
        loss in str(w.message) and "document 1" in str(w.message)
        for loss, w in zip(losses, caught, strict=True)
    )
    assert (back == document) == (not losses)
    assert len({e.label for e in back.entities}) == (1 if format == "bio" else 2)


@pytest.mark.parametrize("format", ["jsonl", "bio", "brat"])
def test_a_failed_write_leaves_nothing(tmp_path, format):
    with pytest.raises(MingshiError, match=r"document 2: .*surrogate"):
        mingshi.write([Document("青"), Document("\ud83d")], tmp_path / "out", format=format)
    assert not list(tmp_path.iterdir())


def test_the_suffix_chooses_scheme_and_compression(tmp_path):
    mingshi.write([Document("青禾", [Entity(0, 2, "ORG")])], tmp_path / "a.bmes.gz")
    assert gzip.decompress((tmp_path / "a.bmes.gz").read_bytes()).decode() == "青\tB-ORG\n禾\tE-ORG\n\n"
