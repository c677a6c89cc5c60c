import datetime
import json
import re
import tracemalloc
from decimal import Decimal
from pathlib import Path

import awkward
import pytest

from mingshi import MingshiError, bulk

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
TEXTS = awkward.texts(100)


@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int8(), pa.string())],
)
@pytest.mark.parametrize("middle", ["", None])
def test_a_batch_gets_the_librarys_entities(kind, middle):
    texts = [*TEXTS[:50], middle, *TEXTS[50:]]
    batch = pa.record_batch({"n": range(101), "body": pa.array(texts, kind)}).slice(3)
    wanted = awkward.expected([text or "" for text in texts], True)
    wanted[50] = None if middle is None else []
    for given in (batch, pa.Table.from_batches([batch.slice(0, 9), batch.slice(9)])):
        tagged = bulk.tag_batch(given, awkward.trained(), text_field="body", scores=True)
        tagged.validate(full=True)
        assert type(tagged) is type(given) and tagged.select(["n", "body"]) == given
        assert tagged["entities"].to_pylist() == wanted[3:]


def test_an_empty_batch_gives_the_schema():
    batch = pa.record_batch({"text": TEXTS})
    empty = bulk.tag_batch(batch.schema.empty_table(), awkward.trained())
    assert empty.schema == bulk.tag_batch(batch, awkward.trained()).schema
    assert bulk.tag_batch(empty, awkward.trained()).column_names == ["text", "entities"]


def test_no_python_object_is_made_for_a_row(monkeypatch):
    batch, tagger, blocks = pa.record_batch({"text": TEXTS * 100}), awkward.trained(), []
    bulk.tag_batch(batch, tagger)
    find = type(tagger).find

    def counting(*arguments, **options):
        found = find(*arguments, **options)
        blocks.append(len(tracemalloc.take_snapshot().traces))
        return found

    monkeypatch.setattr(type(tagger), "find", counting)
    tracemalloc.start()
    try:
        assert len(bulk.tag_batch(batch, tagger)) == 10_000
    finally:
        tracemalloc.stop()
    assert blocks[0] < 1000


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (pa.table({"text": [b"a", b"\xff"]}), "row 2"),
        (pa.table({"text": [1]}), "holds int64"),
        (pa.table({"body": ["a"]}), '"body"'),
        ({"text": ["a"]}, "not a dict"),
    ],
)
def test_a_batch_without_text_is_refused(batch, message):
    with pytest.raises(MingshiError, match=message):
        bulk.tag_batch(batch, awkward.trained())


def test_parquet_keeps_every_type_across_many_row_groups(tag, monkeypatch):
    monkeypatch.setattr("mingshi.bulk.outputs.parquet.ParquetOutput._chunk_size", 300)
    moment = datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC)
    columns = {"id": range(100), "text": TEXTS, "at": [moment] * 100, "price": [Decimal("1.50")] * 100}
    columns |= {"nested": [{"a": [n]} for n in range(100)], **{f"c{n}": [n > 5] * 100 for n in range(15)}}
    pq.write_table(table := pa.table(columns), "in.parquet", row_group_size=30)
    assert tag("-i", "in.parquet", "-o", "out.parquet").status == 0
    output = pq.read_table("out.parquet")
    assert output.drop_columns("entities") == table and output["entities"].to_pylist() == awkward.expected(
        TEXTS
    )
    metadata = pq.read_metadata("out.parquet")
    assert metadata.num_rows == 100 and metadata.num_row_groups > 15
    assert pq.read_table("out.parquet", filters=[("id", "=", 77)])["text"].to_pylist() == [TEXTS[77]]
    record = json.loads(tag("-i", "in.parquet").out.split("\n")[1])
    assert (record["at"], record["price"], record["nested"]) == ("2020-01-02T00:00:00Z", 1.5, {"a": [1]})


@pytest.mark.parametrize("rows", ["documents", "entities"])
@pytest.mark.parametrize("source", ["in.parquet", "in.jsonl"])
def test_every_road_gives_the_same_rows(tag, rows, source):
    given = [{"正文": text, "n": n} for n, text in enumerate([*TEXTS[:5], None, *TEXTS[5:]])]
    pq.write_table(pa.Table.from_pylist(given), "in.parquet")
    Path("in.jsonl").write_text("\n".join(map(json.dumps, given)))
    options = ["--text-field", "正文", "--rows", rows, "--scores"]
    wanted = tag("-i", "in.jsonl", *options).out.split("\n")[:-1]
    outcome = tag("-i", source, "-o", "out.parquet", *options)
    assert outcome.status == 3 and f"{source}, line 6: the text is null" in outcome.err
    assert pq.read_table("out.parquet").to_pylist() == list(map(json.loads, wanted))
    assert list(map(json.loads, tag("-i", source, *options).out.split("\n")[:-1])) == list(
        map(json.loads, wanted)
    )


def test_inputs_with_different_fields_share_one_schema(tag):
    Path("a.jsonl").write_text(
        f'{{"id": 1, "text": "a", "n": 1, "big": {10**30}, "list": [1], "flag": true}}'
    )
    Path("b.jsonl").write_text('{"id": "x", "text": "b", "n": 0.5, "late": null}')
    pq.write_table(pa.table({"text": ["c"], "late": [7]}), "c.parquet")
    assert tag("-i", ".", "-o", "out/all.parquet").status == 0
    assert pq.read_table("out/all.parquet").drop_columns("entities").to_pydict() == {
        **{"id": ["1", "x", None], "text": ["a", "b", "c"], "n": [1, 0.5, None], "late": [None, None, 7]},
        **{"big": [str(10**30), None, None], "list": ["[1]", None, None], "flag": [True, None, None]},
    }


def test_empty_input_gives_an_empty_table(tagged):
    tagged("in.txt", "", "-o", "out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {"text": [], "entities": []}


def test_damaged_parquet_gets_a_message(tagged):
    _, outcome = tagged("in.parquet", b"PAR1 cut short")
    assert outcome.status == 1 and "in.parquet: cannot be read as Parquet" in outcome.err


def test_the_manuals_pandas_example_runs(model):
    pytest.importorskip("pandas")
    manual = (Path(__file__).parents[2] / "docs" / "bulk.md").read_text("utf-8")
    [example] = [code for code in re.findall(r"(?s)```python\n(.*?)```", manual) if "import pandas" in code]
    exec(example.replace("mingshi.load()", f"mingshi.load({str(model)!r})"), names := {})
    frame = names["tagged"]
    assert [list(entities) for entities in frame["entities"]] == awkward.expected(frame["text"])
