import csv
import io
import json
from pathlib import Path

import awkward
import pytest

TEXT = "和柳知远加入了青禾科技，随后见到董事长。"


def read(path, **options):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **options))


def test_cells_come_through_as_written(tagged):
    texts, out = [*awkward.texts(100), '两\r\n行, "引"', ""], io.StringIO()
    csv.writer(out).writerows([("id", "text"), *((f"00{n}", text) for n, text in enumerate(texts))])
    records, _ = tagged("in.csv", out.getvalue())
    assert [(r["id"], r["text"]) for r in records] == [(f"00{n}", text) for n, text in enumerate(texts)]
    assert [record["entities"] for record in records] == awkward.expected(texts)


@pytest.mark.parametrize(
    "content",
    [
        f"id;text\r\n1;{TEXT}\r\n".encode("gb18030"),
        f"ID\tText\n1\t{TEXT}".encode("utf-16"),
        f'\ufeff"id", text \r\r,\r1,"{TEXT}",,\r',
        f'id, "text"\n1, "{TEXT}"\n  \n',
        f"id,text,\n1,{TEXT},\n",
        f"sep=|\n员工名单\n\nid|text\n1|{TEXT}\n",
    ],
    ids=range(6),
)
def test_files_as_people_save_them(tagged, content):
    records, outcome = tagged("in.csv", content)
    assert records == [{"id": "1", **awkward.trained()(TEXT).to_dict()}] and outcome.status == 0


def test_titles_and_short_rows_are_counted_and_repeated_names_kept(tagged):
    records, outcome = tagged("in.csv", "A title\ntext,a,a,\nx,1,2,3\ny\n")
    assert records[0] == {"text": "x", "a": "1", "a_3": "2", "column_4": "3", "entities": []}
    assert "skipped: 1." in outcome.err and "empty ones: 1. The first is at in.csv, line 4" in outcome.err


def test_a_bad_row_costs_only_itself(tagged):
    content = b'id,text\n1,"two\nlines"\n2,a,b\n3,"open\n4,d\n5,"e"\n6,\xff\n7\n8,"open\n9,i\n'
    records, outcome = tagged("in.csv", content, "--encoding", "utf-8", "--rejects", "bad.jsonl")
    assert [record["id"] for record in records] == ["1", "4", "5", "9"] and outcome.status == 3
    rejects = [json.loads(line) for line in Path("bad.jsonl").read_bytes().splitlines()]
    assert [(r["line"], r["record"]) for r in rejects] == [
        *[(4, "2,a,b"), (5, '3,"open'), (8, "6,\\xff"), (9, "7"), (10, '8,"open')]
    ]


def test_a_missing_column_stops_the_run_and_lists_the_others(tagged):
    _, outcome = tagged("in.csv", f"编号,正文\n1,{TEXT}\n")
    assert outcome.status == 1 and '"编号, 正文". Name the right one with --text-field' in outcome.err


def test_the_output_suits_excel_and_holds_no_formula(tagged):
    given = {"text": "=陈默和。", "@a": "+cmd|x", "b": -1.5, "c": " -2+3", "d": None, "e": [1]}
    _, outcome = tagged("in.jsonl", json.dumps(given), "-o", "out.csv")
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbftext,'@a,b,c,d,e,entities\r\n")
    [row] = read("out.csv")
    assert json.loads(row.pop("entities")) == awkward.expected([given["text"]])[0]
    assert list(row.values()) == ["'=陈默和。", "'+cmd|x", "-1.5", "' -2+3", "", "[1]"]
    assert "in front: 3." in outcome.err


def test_entity_rows(tagged):
    tagged("in.txt", f"\n{TEXT}", "-o", "out.tsv", "--rows", "entities", "--scores")
    wanted = [{"id": 2} | entity for entity in awkward.expected([TEXT], True)[0]]
    rows = read("out.tsv", delimiter="\t")
    assert [{name: type(wanted[0][name])(cell) for name, cell in row.items()} for row in rows] == wanted


def test_a_field_first_seen_late_gets_its_column(tagged):
    tagged("in.jsonl", '{"text": "a"}\n' * 50_000 + '{"text": "b", "late": 1}', "-o", "out.csv")
    assert read("out.csv")[-1] == {"text": "b", "late": "1", "entities": "[]"}


def test_endless_different_fields_are_refused(tagged):
    _, outcome = tagged(
        "in.jsonl", "".join(f'{{"text": "", "{n}": 1}}\n' for n in range(3000)), "-o", "o.csv"
    )
    assert outcome.status == 1 and "too many for a table" in outcome.err
