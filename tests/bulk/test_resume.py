import json
import multiprocessing
import os
import random
import time
from pathlib import Path
from unittest import mock

import awkward
import pytest

import mingshi
from mingshi import MingshiError
from mingshi.bulk import outputs, sinks, tag_files

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # About forking beside threads.


@pytest.fixture(autouse=True)
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr(sinks, "CHECKPOINT_SECONDS", 0)


def forked(work):
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    return process


def result(name):
    return Path(name).read_bytes(), Path(f"{name}.rejects.jsonl").read_bytes()


@pytest.fixture
def interrupted(tag, large, monkeypatch):
    """Leave out.jsonl unfinished, as Ctrl-C would. Returns a list of the chunks tagged afterwards."""
    piece, seen = outputs.Output.piece, []

    def watched(output, chunk):
        seen.append(chunk.first)
        return piece(output, chunk)

    with monkeypatch.context() as patch:
        patch.setattr(sinks._Journal, "finish", mock.Mock(side_effect=KeyboardInterrupt))
        assert tag("-i", large, "-o", "out.jsonl").status not in (0, 3)
    assert not Path("out.jsonl").exists()
    monkeypatch.setattr(outputs.Output, "piece", watched)
    return seen


@pytest.mark.parametrize("suffix", ["jsonl", "jsonl.gz", "parquet"])
def test_a_run_killed_at_random_moments_ends_with_the_same_bytes(large, suffix, monkeypatch):
    source = large
    if suffix == "parquet":
        pq = pytest.importorskip("pyarrow.parquet")
        rows = map(json.loads, Path(large).read_bytes().splitlines())
        pq.write_table(
            pytest.importorskip("pyarrow").Table.from_pylist(list(rows)), source := "large.parquet"
        )
        monkeypatch.setattr("mingshi.bulk.outputs.parquet.ParquetOutput._chunk_size", 1 << 18)
    tagger, name, generator = awkward.trained(), f"out.{suffix}", random.Random(0)
    counts = tag_files(source, f"calm.{suffix}", tagger)
    started = time.perf_counter()
    forked(lambda: tag_files(source, f"calm.{suffix}", tagger, resume=True)).join()
    duration, resumed = time.perf_counter() - started, 0
    for _ in range(200):
        process = forked(lambda: tag_files(source, name, tagger, resume=True))
        process.join(generator.uniform(0, duration * 0.7))
        process.kill()
        process.join()
        resumed += Path(f"{name}.unfinished/checkpoint").exists()
        if Path(name).exists():
            assert result(name) == result(f"calm.{suffix}")
            Path(name).unlink()
        if resumed == 6:
            break
    assert resumed == 6
    assert tag_files(source, name, tagger, resume=True) == counts
    assert result(name) == result(f"calm.{suffix}") and not Path(f"{name}.unfinished").exists()


def test_a_run_goes_on_after_a_full_disk(large):
    def run_out_of_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(MingshiError, match=r"out.csv: cannot be written.*--resume"):
            tag_files(large, "out.csv", awkward.trained())

    tag_files(large, "calm.csv", awkward.trained())
    room = Path("calm.csv").stat().st_size * 2 // 3
    process = forked(run_out_of_room)
    process.join()
    assert process.exitcode == 0 and not Path("out.csv").exists()
    tag_files(large, "out.csv", awkward.trained(), resume=True)
    assert result("out.csv") == result("calm.csv")


def test_resuming_does_not_tag_again_what_is_done(tag, large, interrupted):
    outcome = tag("-i", large, "-o", "out.jsonl", "--resume", "--threads", "1")
    assert 1 not in interrupted
    assert outcome.status == 3 and "Documents: 15,997;" in outcome.err and "rejected: 3." in outcome.err


def test_without_resume_the_run_starts_again_and_says_so(tag, large, interrupted):
    assert "is started again" in tag("-i", large, "-o", "out.jsonl").err and 1 in interrupted
    assert len(Path("out.jsonl").read_bytes().splitlines()) == 15_997


def test_a_changed_input_model_or_option_is_refused(tag, large, interrupted):
    def refusal(*options):
        outcome = tag("-i", large, "-o", "out.jsonl", "--resume", *options)
        assert outcome.status == 1 and not interrupted
        return outcome.err

    mingshi.train(awkward.documents(20), "crf-basic").save("other.mingshi")
    assert "because the model" in refusal("-m", "other.mingshi")
    Path("ORG.txt").write_text("青禾\tORG", "utf-8")
    assert "because the model" in refusal("--rules", "ORG.txt")
    assert "because the model" in refusal("--min-score", "0.5")
    assert "because an option" in refusal("--scores")
    before, times = Path(large).read_bytes(), Path(large).stat()
    Path(large).write_bytes(before.replace(b'"id": 15999', b'"id": 15998'))
    os.utime(large, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "because the input" in refusal()
    Path(large).write_bytes(before)
    assert tag("-i", large, "-o", "out.jsonl", "--resume").status == 3


def test_two_runs_cannot_write_one_output(tag, large, interrupted):
    fcntl = pytest.importorskip("fcntl")
    with Path("out.jsonl.unfinished/data").open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another run is writing here" in tag("-i", large, "-o", "out.jsonl").err
    assert Path("out.jsonl.unfinished/checkpoint").exists()


def test_a_folder_that_is_not_ours_is_left_alone(tag):
    Path("out.unfinished").mkdir()
    Path("out.unfinished/mine").write_text("kept")
    assert "holds other files" in tag("text", "-o", "out").err
    assert Path("out.unfinished/mine").read_text() == "kept"
