"""Time `mingshi tag` on files beside `Tagger.pipe` in this process, and read its peak memory.

    python benchmarks/bulk.py [--corpus resume] [--millions 100] [--sentences 1] [--rounds 3]

The command's time runs from its process's start to its end, with the output synced to disk. `pipe` is timed
warm, on strings in memory, and its results are dropped. Documents are drawn at random from the corpus.
"""

import argparse
import random
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

import mingshi

# A child's peak memory starts at its parent's, so a small process stands between us and the command.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
FORMATS = ("jsonl", "parquet")


def draw(sentences: list[str], characters: int, each: int) -> list[str]:
    count = round(characters * len(sentences) / sum(map(len, sentences)) / each)
    choose = random.Random(0).choices
    return ["".join(choose(sentences, k=each)) for _ in range(count)]


def write(texts: list[str], stem: Path) -> None:
    records = ({"id": number, "text": text} for number, text in enumerate(texts))
    stem.with_suffix(".jsonl").write_bytes(msgspec.json.Encoder().encode_lines(records))
    table = pa.table({"id": range(len(texts)), "text": texts})
    pq.write_table(table, stem.with_suffix(".parquet"), use_dictionary=False)  # Real texts do not repeat.


def command(source: Path) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MB."""
    output = source.with_stem("output")
    tag = [
        sys.executable,
        "-m",
        "mingshi",
        "tag",
        "-m",
        source.with_name("model"),
        "-i",
        source,
        "-o",
        output,
    ]
    seconds, peak = subprocess.check_output([sys.executable, "-c", MEASURE, *tag]).split()
    output.unlink()
    return float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def piped(tagger: mingshi.Tagger, texts: list[str]) -> float:
    started = time.perf_counter()
    deque(tagger.pipe(texts), maxlen=0)
    return time.perf_counter() - started


def main(folder: Path, corpus: str, millions: int, sentences: int, rounds: int) -> None:
    documents = mingshi.read(corpus)
    mingshi.train(documents[:5000], "crf-basic").save(folder / "model")
    tagger = mingshi.load(folder / "model")
    texts = draw([document.text for document in documents], millions * 1_000_000, sentences)
    write(texts, folder / "large")
    write(texts[: len(texts) // 10], folder / "small")
    piped(tagger, texts[:10_000])
    small = {name: [command(folder / f"small.{name}") for _ in range(2)][1] for name in FORMATS}
    runs = [
        [(piped(tagger, texts), 0), *(command(folder / f"large.{n}") for n in FORMATS)] for _ in range(rounds)
    ]
    characters, base = sum(map(len, texts)), median(run[0][0] for run in runs)
    print(f"{len(texts):,} documents, {characters:,} characters; the median of {rounds} rounds")
    print(f"{'pipe':8} {base:5.2f} s {characters / base / 1e6:5.1f} M/s")
    for index, name in enumerate(FORMATS, 1):
        seconds, peak = map(median, zip(*(run[index] for run in runs), strict=True))
        print(
            f"{name:8} {seconds:5.2f} s {characters / seconds / 1e6:5.1f} M/s {base / seconds:5.0%} of pipe "
            f"{peak:4.0f} MB;  a tenth of the input: {small[name][0]:.2f} s, {small[name][1]:.0f} MB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="resume")
    parser.add_argument("--millions", type=int, default=100)
    parser.add_argument("--sentences", type=int, default=1, help="in a document")
    parser.add_argument("--rounds", type=int, default=3)
    with TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
