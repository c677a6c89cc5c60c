import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mingshi
from mingshi import MingshiError, MingshiWarning
from mingshi.corpus import tags_to_spans
from mingshi.corpus.table import parse_table

ROWS = [("柳", "S-PER"), (",", "O"), ('"', "O"), (), ("青", "B-ORG"), ("禾", "E-ORG"), ("#", "O")]
CLEAN = "".join(" ".join(row) + "\n" for row in ROWS)
EXPECTED = [('柳,"', [(0, 1, "PER")]), ("青禾#", [(0, 2, "ORG")])]


def spreadsheet(**dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(row or ("", "") for row in ROWS)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        f"```\n{CLEAN}```",
        CLEAN.replace("\n", " \r\n").replace(" \r\n \r\n", "\r\n\r\n\r\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\t", 2),
        CLEAN.replace(" ", "\u3000"),
        CLEAN.replace(" ", " n\t"),
        CLEAN.replace(" ", " B "),
        CLEAN.replace("\n", "\n\t"),
        CLEAN.replace("青", "\ufeff青"),
        "-DOCSTART- -X- O\n\n# a comment\n" + CLEAN,
        "".join(" ".join(row[::-1]) + "\n" for row in ROWS),
        "".join("\t".join((str(n), *row, "0.9")) + "\n" if row else "\n" for n, row in enumerate(ROWS)),
        "".join("\t".join((str(n // 4), *row)) + "\n" for n, row in enumerate(ROWS) if row),
        spreadsheet(),
        spreadsheet(delimiter=";", quoting=csv.QUOTE_ALL),
        spreadsheet(delimiter="\t"),
        CLEAN.replace(" ", ","),
    ],
)
def test_every_layout_reads_alike(spans, content):
    assert spans(content) == EXPECTED


@pytest.mark.parametrize("top", ["word tag\n", "简历语料 第一版 2024\n\n字 标签\n", "Training data\n"])
def test_titles_and_headers_are_skipped_and_counted(spans, top):
    with pytest.warns(MingshiWarning, match="above the table.*line 1"):
        assert spans(top + CLEAN) == EXPECTED


@pytest.mark.parametrize(
    ("tags", "label"),
    [
        ("B-ORG M-ORG E-ORG", "ORG"),
        ("B-ORG I-ORG L-ORG", "ORG"),
        ("ORG-B ORG-I ORG-I", "ORG"),
        ("B_ORG I_ORG I_ORG", "ORG"),
        ("I-ORG I-ORG I-ORG", "ORG"),
        ("b-org i-org i-org", "org"),
        ("B M E", "ENTITY"),
    ],
)
def test_every_spelling_of_tags(spans, tags, label):
    content = "".join(f"{char} {tag}\n" for char, tag in zip("青禾社", tags.split(), strict=True))
    assert spans(content) == [("青禾社", [(0, 3, label)])]


def test_spaces_and_hashes_are_tokens(spans, save, tmp_path):
    path = save("A B-ORG\n  I-ORG\nB I-ORG\n\u3000 O\n# O\n")
    mingshi.write(mingshi.read(path), tmp_path / "again.bio")
    assert spans(path) == spans(tmp_path / "again.bio") == [("A B\u3000#", [(0, 3, "ORG")])]


def test_ill_formed_tags_are_counted(spans):
    with pytest.warns(MingshiWarning, match="ill-formed.*: 1. .*line 3"):
        found = spans("青 B-ORG\n禾 I-ORG\n总 I-TITLE\n监 I-TITLE\n")
    assert found == [("青禾总监", [(0, 2, "ORG"), (2, 4, "TITLE")])]


def test_weibo_positions_are_not_text(spans):
    assert spans("青0\tB-ORG\n禾1\tI-ORG\n70\tO\n") == [("青禾7", [(0, 2, "ORG")])]


def test_words_keep_the_spaces_of_their_text(spans, save):
    rows = "1\tBlue\tB-ORG\t-\n2\tFern\tI-ORG\t-\n3\t公司\tI-ORG\t-\n"
    assert spans(rows) == [("Blue Fern公司", [(0, 11, "ORG")])]
    path = save("# sent_id = s1\n# text = BlueFern 公司\n" + rows)
    assert spans(path) == [("BlueFern 公司", [(0, 11, "ORG")])]
    assert mingshi.read(path)[0].id == "s1"


def test_gold_is_read_before_predictions_and_entities_before_chunks(spans):
    with pytest.warns(MingshiWarning, match="--column"):
        assert spans("青 B-ORG B-ORG\n禾 I-ORG O\n") == [("青禾", [(0, 2, "ORG")])]
        assert spans("青 B-ORG B-ORG\n禾 I-ORG O\n", column=3) == [("青禾", [(0, 1, "ORG")])]
        assert spans("青 B-NP B-ORG\n禾 I-NP O\n") == [("青禾", [(0, 1, "ORG")])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            CLEAN + "科 X-ORG\n",
            'line 8: the tag "X-ORG" has an unknown prefix. This file uses B, E, S and O.',
        ),
        ("科 X-ORG\n" + CLEAN, "line 1: the tag"),
        ("科 O O2\n" + CLEAN, "line 1: this file has 2 columns"),
        ("科\n" + CLEAN, "line 1: this file has 2 columns"),
        (CLEAN + "# X-ORG\n", "line 8: the tag"),
        (CLEAN + "科 B\n", "line 8: .* has no label"),
        (CLEAN + "科 O 技 O\n", "line 8: this file has 2 columns"),
        ("柳知远加入青禾科技。 -X- _ B-ORG", "line 1: .*JSON export"),
        ("-DOCSTART- -X- O\n柳知远加入青禾科技 -X- _ O\n", "line 2: .*JSON export"),
        ("柳知远加入青禾科技。\n", "line 1: .*--format text"),
    ],
)
def test_mistakes_are_located(spans, content, message):
    with pytest.raises(MingshiError, match=message):
        spans(content)


def chunks(tags):
    """conlleval's rule, one tag at a time."""
    found, previous = [], "O"
    for index, tag in enumerate(tags):
        if tag != "O":
            if tag[0] in "BS" or previous[0] in "OES" or previous[2:] != tag[2:]:
                found.append((index, index + 1, tag[2:]))
            else:
                found[-1] = (found[-1][0], index + 1, tag[2:])
        previous = tag
    return found


@given(st.lists(st.sampled_from(["O", *(f"{letter}-{label}" for letter in "BIES" for label in "XY")])))
def test_any_tags_are_read_as_conlleval_reads_them(tags):
    assert tags_to_spans(tags) == chunks(tags)


def test_table_cells_are_opaque_bytes():
    table = parse_table(b"\n\xff  a\r\n\xe3\x80\x80\tb\n\n\n# a", "t")
    assert [column.tolist() for column in table.columns] == [
        [b"\xff", b"\xe3\x80\x80", b"#"],
        [b"a", b"b", b"a"],
    ]
    assert table.offsets.tolist() == [0, 2, 3]
    assert table.lines.tolist() == [2, 3, 6]
    assert table.columns[1].values == [b"a", b"b"]
    with pytest.raises(MingshiError, match="t, line 3: has 1 columns"):
        parse_table("a b\n\nc\n", "t")


def test_an_entity_that_the_sample_misses(spans):
    found = spans("天 O\n\n" * 20_001 + "青 B-ORG\n禾 E-ORG\n\n" + "天 O\n\n" * 1000)
    assert found[20_001] == ("青禾", [(0, 2, "ORG")])
