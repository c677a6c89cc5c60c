import gzip
import json
import os
import select
import subprocess
import sys
from pathlib import Path

import awkward
import pytest
from xopen import xopen

import mingshi
from mingshi.bulk import sources, tag_files
from mingshi.bulk.run import Settings, run

TEXT = "和柳知远加入了青禾科技和。"
RECORD = json.dumps({"text": TEXT}, ensure_ascii=False)


def lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


@pytest.mark.parametrize("options", [[], ["--to", "jsonl"]])
def test_arguments_give_native_records(tag, options):
    texts = [TEXT, "", "两\n行"]
    records = [json.loads(line) for line in tag(*texts, "--scores", *options).out.splitlines()]
    assert records == [document.to_dict() for document in awkward.trained().pipe(texts, scores=True)]
    assert [entity["text"] for entity in records[0]["entities"]] == ["柳知远", "青禾科技"]


def test_min_score_leaves_entities_out(tag):
    assert json.loads(tag(TEXT, "--min-score", "1").out)["entities"] == []


@pytest.mark.parametrize("ensure_ascii", [False, True])
@pytest.mark.parametrize("scores", [False, True])
def test_json_lines_keep_their_fields_and_get_the_librarys_entities(tagged, scores, ensure_ascii):
    texts = [*awkward.texts(200), "", TEXT * 1000]
    given = [{"id": n, "text": text, "more": {"big": 10**30, "a": [n]}} for n, text in enumerate(texts)]
    records, outcome = tagged("in.jsonl", lines(given, ensure_ascii=ensure_ascii), *["--scores"] * scores)
    assert [record.pop("entities") for record in records] == awkward.expected(texts, scores)
    assert (records, outcome.status, outcome.err) == (given, 0, "")


def test_the_output_is_a_corpus(tagged):
    tagged(
        "in.jsonl",
        lines([{"key": "k", "body": TEXT}]),
        "--text-field",
        "body",
        "--id-field",
        "key",
        "-o",
        "o.jsonl",
    )
    assert mingshi.read("o.jsonl") == [awkward.trained()(mingshi.Document(TEXT, id="k"))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_each_line_of_text_is_a_document(tagged, encoding, end):
    texts = [TEXT, "", " 随后见到董事长，他们在公司开会。 ", TEXT]
    records, _ = tagged("in.txt", end.join(texts).encode(encoding))
    assert records == [document.to_dict() for document in awkward.trained().pipe(texts)]


def test_a_line_end_split_between_blocks_is_one(tagged):
    records, _ = tagged("in.txt", "a\r\n" * 200_000)
    assert len(records) == 200_000


def test_fields_in_the_way_are_renamed_and_old_entities_counted(tagged):
    given = [
        {"Body": TEXT, "text": "mine", "input_text": 1, "entities": {"urls": []}},
        {"body": TEXT, "ID": 7, "entities": [{"start": 0}]},
    ]
    records, outcome = tagged("in.jsonl", lines(given), "--text-field", "body")
    assert [record.pop("entities") for record in records] == awkward.expected([TEXT] * 2)
    assert records == [
        {"text": TEXT, "input_input_text": "mine", "input_text": 1, "input_entities": {"urls": []}},
        {"text": TEXT, "id": 7},
    ]
    assert "replaced: 1. The first is at in.jsonl, line 2" in outcome.err


def test_a_row_for_each_entity(tagged):
    given = [{"id": "a", "text": TEXT, "label": "news"}, {"text": "和。"}, {"text": TEXT}]
    rows, _ = tagged("in.jsonl", lines(given), "--rows", "entities", "--scores")
    heads = [{"id": "a", "input_label": "news"}, {"id": 3}]
    assert rows == [head | entity for head in heads for entity in awkward.expected([TEXT], True)[0]]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"text": null}', "the text is null"),
        (b'{"body": "a"}', 'only "body". Name the right one with --text-field'),
        (b'{"text": "cut', "not valid JSON"),
        (b'{"text": "a"}{"text": "b"}', "not valid JSON"),
        (b'["text"]', "not a record"),
        (b'{"text": "\\ud83d"}', "surrogate"),
        (b'{"text": "\xff"}', "--encoding"),
        (b'{"text": "a", "other": "\xff"}', "--encoding"),
        (b'{"text": "a", "other": ' + b"[" * 50_000 + b"]" * 50_000 + b"}", "nested"),
    ],
    ids=range(9),
)
def test_a_bad_record_is_rejected_and_the_run_goes_on(tagged, bad, reason):
    content = b'{"id": 1, "text": "a"}\n%b\n{"id": 3, "text": "b"}\n' % bad
    _, outcome = tagged("in.jsonl", content, "-o", "out.jsonl", "--encoding", "utf-8")
    assert [document.id for document in mingshi.read("out.jsonl")] == [1, 3]
    reject = json.loads(Path("out.jsonl.rejects.jsonl").read_bytes())
    assert (reject["file"], reject["line"]) == ("in.jsonl", 2)
    assert reason in reject["reason"] and reject["record"] == bad.decode(errors="backslashreplace")
    assert outcome.status == 3 and "Documents: 2;" in outcome.err and "rejected: 1." in outcome.err


def test_rejects_keep_their_lines_across_chunks_and_go_with_their_output(tag, large):
    assert tag("-i", large, "-o", "out.jsonl").status == 3
    rejects = Path("out.jsonl.rejects.jsonl")
    assert [json.loads(line)["line"] for line in rejects.read_bytes().splitlines()] == [6, 7007, 14008]
    ids = [json.loads(line)["id"] for line in Path("out.jsonl").read_bytes().splitlines()]
    assert ids == [n for n in range(16_000) if n % 7001 != 5]
    assert tag(TEXT, "-o", "out.jsonl").status == 0 and not rejects.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_a_bad_byte_costs_one_line_of_text(tagged, encoding):
    line = f"{TEXT}\n".encode(encoding)
    records, outcome = tagged("in.txt", line + b"a\xff\n" + line, "--encoding", encoding)
    assert [record["text"] for record in records] == [TEXT, TEXT]
    assert outcome.status == 3 and "in.txt, line 2: a byte" in outcome.err


def test_a_huge_line_is_rejected_without_being_held(tagged, monkeypatch):
    monkeypatch.setattr(sources, "MAX_LINE_BYTES", 1 << 18)
    records, outcome = tagged("in.txt", f"a\n{'b' * (1 << 21)}\nc\n", "--rows", "documents")
    assert [record["text"] for record in records] == ["a", "c"]
    assert "line 2: the line is over" in outcome.err


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compressed_input_and_output(tag, suffix):
    with xopen(f"in.jsonl.{suffix}", "wt", threads=0) as file:
        file.write(RECORD)
    assert (
        tag("-i", f"in.jsonl.{suffix}", "-i", f"in.jsonl.{suffix}", "-o", f"out.jsonl.{suffix}").status == 0
    )
    assert not Path(f"out.jsonl.{suffix}").read_bytes().startswith(b"{")
    assert mingshi.read(f"out.jsonl.{suffix}") == [awkward.trained()(TEXT)] * 2


def test_a_damaged_archive_leaves_no_output(tagged):
    _, outcome = tagged("in.txt.gz", gzip.compress(TEXT.encode() * 9)[:-12], "-o", "out.jsonl")
    assert outcome.status == 1 and "cannot be unpacked" in outcome.err
    assert [path.name for path in Path().iterdir()] == ["in.txt.gz"]


def test_a_folder_is_read_in_order_and_what_is_passed_over_is_counted(tag):
    Path("in/deep").mkdir(parents=True)
    for name, content in {
        "b.txt": "b\nc",
        "a.jsonl": RECORD,
        "deep/d.csv": "text\nd",
        "e.png": "",
        "f.txt": "",
    }.items():
        Path("in", name).write_text(content, "utf-8")
    outcome = tag("-i", "in")
    records = [json.loads(line) for line in outcome.out.splitlines()]
    assert [record["text"] for record in records] == [TEXT, "b", "c", "d"]
    assert records[2]["id"] == f"{Path('in/b.txt')}:2"
    assert f"passed over: 1. See {Path('in/e.png')}" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-i in.jsonl -o ./in.jsonl", "is also an input"),
        ("-i . -o in.jsonl", "is also an input"),
        ("-i in.jsonl -o out --rejects in.jsonl", "is also an input"),
        ("-i in.jsonl -o out --rejects out", "is also the output"),
        ("-i in.jsonl -o .", "is a folder"),
        ("-i in.jsonl -o in.jsonl/out", "cannot be written"),
        ("-i in.jsonl -o out.xlsx", "Write .csv"),
        ("-i absent.jsonl", "cannot be read"),
        ("-i in.jsonl more.jsonl", "repeat -i"),
        ("-i in.jsonl --resume", "-o"),
        ("-i in.jsonl --rows entity", 'Did you mean "entities"'),
        ("-i in.jsonl --format text --text-field body", "has no fields"),
        ("\udcff", "argument 1 is not UTF-8"),
    ],
    ids=range(13),
)
def test_mistakes_get_one_message_and_change_nothing(tagged, tag, arguments, message):
    Path("in.jsonl").write_text(RECORD, "utf-8")
    outcome = tag(*arguments.split())
    assert outcome.status == 1 and message in outcome.err and outcome.err.count("\n") == 1
    assert {path.name: path.read_text("utf-8") for path in Path().iterdir()} == {"in.jsonl": RECORD}


def test_progress_rises_to_the_size_of_the_input(large):
    heard, size = [], 2 * Path(large).stat().st_size
    inputs = sources.find_sources([large, large], None, None)
    run(inputs, Path("out"), awkward.trained(), Settings(), lambda *report: heard.append(report))
    assert len(set(heard)) > 10 and heard == sorted(heard) and heard[-1] == (size, size)


def test_the_library_call_returns_the_counts():
    Path("in.jsonl").write_text(f"{RECORD}\n[]\n", "utf-8")
    tally = tag_files("in.jsonl", "out.jsonl", awkward.trained(), scores=True)
    assert (tally.documents, tally.characters, tally.entities, tally.rejected) == (1, len(TEXT), 2, 1)


@pytest.mark.parametrize("source", [[TEXT + "\x1b[2J"], ["-i", "in.txt"]])
def test_a_terminal_gets_colours_but_none_of_the_texts_control_codes(tag, monkeypatch, source):
    Path("in.txt").write_text(TEXT + "\x1b[2J", "utf-8")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True, raising=False)
    shown = tag(*source).out
    assert "m[柳知远 PER]\x1b[0m加入了" in shown and "\x1b[2J" not in shown and "\\x1b" in shown


@pytest.mark.skipif(os.name != "posix", reason="select needs POSIX for pipes")
def test_a_pipe_is_answered_line_by_line_without_pyarrow(model):
    script = "import sys; sys.modules['pyarrow'] = None; from mingshi.cli.app import main; main()"
    command = [sys.executable, "-c", script, "tag", "-m", model, "--threads", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for _ in range(3):
            process.stdin.write(f"{TEXT}\n".encode())
            assert select.select([process.stdout], [], [], 120)[0]
            assert json.loads(process.stdout.readline()) == awkward.trained()(TEXT).to_dict()
    assert process.returncode == 0
    refused = subprocess.run([*command, TEXT, "-o", "out.parquet"], capture_output=True, text=True)
    assert refused.returncode == 1 and 'pip install ".[bulk]"' in refused.stderr
