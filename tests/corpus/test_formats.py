import json
import zipfile

import pytest

import mingshi
from mingshi import MingshiError, MingshiWarning

TEXT = "柳知远加入青禾科技"
EXPECTED = [(TEXT, [(5, 9, "ORG")])]
WIDE = "😀𠮷彧加入青禾科技"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def answer(start, end, **more):
    return {
        "result": [{"value": {"start": start, "end": end, "text": "青禾科技", "labels": ["ORG"]}}],
        **more,
    }


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "entities": [{"start": 5, "end": 9, "label": "ORG"}]},
        {"Text": TEXT, "Entities": [{"Start": "5", "End": 9.0, "Label": "ORG"}]},
        {"text": TEXT, "label": [[5, 9, "ORG"]], "Comments": []},
        {"data": TEXT, "labels": [[5, 9, "ORG"]]},
        {"text": TEXT, "entities": [{"id": 1, "start_offset": 5, "end_offset": 9, "label": "ORG"}]},
        {"text": TEXT, "annotations": [{"start_offset": 5, "end_offset": 9, "label": "ORG", "user": 1}]},
        {"text": TEXT, "label": {"ORG": {"青禾科技": [[5, 8]]}}},
        {
            "data": {"ner": TEXT},
            "annotations": [answer(0, 4, was_cancelled=True), answer(5, 9)],
            "predictions": [3],
        },
        {"data": {"text": TEXT}, "predictions": [answer(5, 9)]},
        {"text": TEXT, "annotation_id": 1, "ner": [answer(5, 9)["result"][0]["value"]]},
    ],
)
def test_every_json_shape_reads_alike(spans, record):
    for content in (
        lines(record),
        "// tasks\n" + json.dumps([record]),
        json.dumps(record, indent=2, ensure_ascii=False),
    ):
        assert spans(content) == EXPECTED


def test_other_keys_are_kept_as_meta(save):
    (document,) = mingshi.read(save(lines({"id": 7, "text": TEXT, "meta": {"a": 1}, "source": "web"})))
    assert (document.id, document.meta) == (7, {"a": 1, "source": "web"})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (lines({"text": TEXT, "ner": [[5, 9, "ORG"]]}), 'the key "ner" may hold labels'),
        (lines({"text": TEXT, "entities": [], "ner": [{"start": 5}]}), 'the key "ner" may hold labels'),
        (lines({"text": TEXT, "label": "O O B-ORG"}), 'the key "label" may hold labels'),
        (lines({"text": None}), '"text" is null'),
        (lines({"content": TEXT}), 'no "text"'),
        (lines({"text": "\ud83d"}), "half of a surrogate pair"),
        (lines({"text": TEXT, "entities": [{"start": 5, "end": 10, "label": "ORG"}]}), "outside"),
        (
            lines({"text": TEXT, "entities": [{"start": 5, "end": 8, "label": "X", "text": "青禾科技"}]}),
            "quotes",
        ),
        (lines({"text": TEXT, "entities": [{"start": 5, "label": "ORG"}]}), "lacks a number"),
        (lines({"text": TEXT, "label": {"ORG": {"青禾科技": [[5, 7]]}}}), "the end is the last character"),
        ('{"text": "a", "meta": ' + "[" * 200 + "]" * 200 + "}", "nested"),
        ('{"text": "a", "meta": ' + "[" * 100_000, "nested"),
        ('{"text": "a', "not valid JSON"),
        ("3", "not a record"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_records_are_located(spans, line, message):
    with pytest.raises(MingshiError, match=f"train.txt, line 2: .*{message}"):
        spans(lines({"text": TEXT}) + line)


def test_spans_are_merged_trimmed_and_kept(spans):
    record = {"text": " 北京大学", "label": [[1, 3, "LOC"], [1, 3, "LOC"], [0, 5, "ORG"]]}
    with pytest.warns(MingshiWarning) as caught:
        assert spans(lines(record)) == [(" 北京大学", [(1, 3, "LOC"), (1, 5, "ORG")])]
    assert [str(w.message).split(". ")[0] for w in caught] == [
        "repeated entities, merged: 1",
        "entities with spaces at an edge, trimmed: 1",
    ]


def test_the_unit_of_offsets_is_settled_or_asked_for(spans):
    proof, open_ = (
        {"text": WIDE, "label": [[7, 11, "ORG"]]},
        {"text": WIDE + "任职", "label": [[7, 11, "ORG"]]},
    )
    assert [found for _, found in spans(lines(open_, proof))] == [[(5, 9, "ORG")]] * 2
    with pytest.raises(MingshiError, match=r"line 1: .*--offsets"):
        spans(lines(open_))
    assert spans(lines(open_), offsets="utf-16")[0][1] == [(5, 9, "ORG")]
    assert spans(lines(open_), offsets="code-points")[0][1] == [(7, 11, "ORG")]
    for start in (5, 7):
        task = {"data": {"text": WIDE + "任职"}, "annotations": [answer(start, start + 4)]}
        assert spans(json.dumps([task]))[0][1] == [(5, 9, "ORG")]


def test_an_unlabelled_task_is_unknown_and_its_prediction_is_not_gold(save):
    tasks = [{"data": {"text": TEXT}, key: [answer(5, 9)]} for key in ("annotations", "predictions")]
    with pytest.warns(MingshiWarning, match="nobody has labelled.*record 2"):
        _, second = mingshi.read(save(json.dumps(tasks)))
    assert (second.entities, second.unknown) == ([], [(0, 9)])


def test_annotators_who_disagree_give_one_row(spans, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name, start in (("a.jsonl", 5), ("b.jsonl", 6)):
            archive.writestr(name, lines({"id": 4, "text": TEXT, "label": [[start, 9, "ORG"]]}))
    with pytest.warns(MingshiWarning, match='conflicts.*: 1. .*b.jsonl, line 1: id "4"'):
        assert spans(tmp_path / "export.zip") == EXPECTED


@pytest.mark.parametrize("text", ["青禾\n科技", "青禾\r\n科技"])
def test_brat_fragments_join_across_white_space(spans, save, text):
    save(text, "a.txt")
    path = save("T1\tORG 0 2;3 5\t青禾 科技\n", "a.ANN")
    assert (
        spans(path)
        == spans(path.with_suffix(".txt"))
        == spans(path.parent)
        == [("青禾\n科技", [(0, 5, "ORG")])]
    )


def test_brat_reports_other_gaps_and_wrong_quotes(spans, save):
    save("青禾的科技", "a.txt")
    with pytest.warns(MingshiWarning, match=r"separate pieces.*\(T1\)"):
        assert spans(save("T1\tORG 0 2;3 5\n", "a.ann")) == [("青禾的科技", [])]
    with pytest.raises(MingshiError, match=r"line 1 \(T2\): quotes"):
        spans(save("T2\tORG 1 3\t青禾\n", "a.ann"))


def test_pku_joins_groups_and_split_surnames(spans):
    line = "19980101-01-001-001/m 柳/nr 知远/nr 欧阳/nr 青/nr 史密斯/nr 琼斯/nr "
    line += "到/v [青禾/nz 电台/n]nt 1/2/m [/w 北京/ns"
    people = [(0, 3, "nr"), (3, 6, "nr"), (6, 9, "nr"), (9, 11, "nr")]
    assert spans(line) == [
        ("柳知远欧阳青史密斯琼斯到青禾电台1/2[北京", [*people, (12, 16, "nt"), (20, 22, "ns")])
    ]
    with pytest.warns(MingshiWarning, match="inside a bracketed name"):
        assert spans("[北京/ns 大学/n]nt") == [("北京大学", [(0, 4, "nt")])]
    with pytest.raises(MingshiError, match=r"line 2: .*never closed"):
        spans("到/v\n[北京/ns 大学/n")


def test_yedda_marks_may_nest(spans):
    assert spans("[[@北京#LOC*]]") == [("[北京]", [(1, 3, "LOC")])]
    assert spans("在[@[@北京#LOC*]大学#ORG*]学C#") == [("在北京大学学C#", [(1, 3, "LOC"), (1, 5, "ORG")])]
    with pytest.raises(MingshiError, match=r"line 2: .*never ends"):
        spans("[@北京#LOC*]\n[@北京")
