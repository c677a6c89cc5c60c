"""The inputs of everything.py: raw text in several shapes, model-labelled, as files."""

import pickle
import random
import re
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import msgspec

import mingshi
from mingshi import Document

SENTENCE = "鲁迅曾在北京大学任教。"
# The usual number of characters in each shape. Ten times that is one line of ten million characters with
# no punctuation, or a million texts of two characters.
SHAPES = {"lines": 100_000, "one line": 1_000_000, "tiny texts": 200_000, "50 labels": 100_000}


def read_lines(source: Path) -> list[str]:
    files = sorted(source.glob("*.txt")) if source.is_dir() else [source]
    lines = [line for file in files for line in file.read_text("utf-8").splitlines() if line.strip()]
    random.Random(0).shuffle(lines)
    return lines


def _take(lines: Iterator[str], size: int) -> Iterator[str]:
    while size > 0:
        line = next(lines)[:size]
        size -= len(line)
        yield line


def _shaped(lines: list[str], shape: str, size: int) -> list[str]:
    if not size:
        return [SENTENCE]
    if shape in ("lines", "50 labels"):
        return list(_take(cycle(lines), size))
    text = "".join(_take(cycle(re.sub(r"\W", "", line) for line in lines), size))
    return [text] if shape == "one line" else re.findall("..", text)


def _relabelled(document: Document) -> Document:
    """An entity's last character picks one of 50 labels."""
    entities = [msgspec.structs.replace(e, label=f"L{ord(e.text[-1]) % 50}") for e in document.entities]
    return Document(document.text, entities)


class Inputs:
    """Labels come from a quick copy of the built-in model: they are for timing, not for accuracy."""

    def __init__(self, source: Path, root: Path) -> None:
        self._source, self._root = source, root

    def make_labellers(self) -> None:
        sample = list(mingshi.load().pipe(_shaped(read_lines(self._source), "lines", 200_000)))
        for recipe in ("crf-basic", "hmm"):
            mingshi.train(sample, recipe).save(self._root / f"labeller-{recipe}")

    def make(self, shape: str, size: int, labelled: bool) -> Path:
        """A folder with `size` characters, or for 0 one short sentence."""
        folder = self._root / f"{shape}-{size}-{labelled}"
        folder.mkdir()
        texts = _shaped(read_lines(self._source), shape, size)
        (folder / "texts.txt").write_text("\n".join(texts), "utf-8")
        (folder / "texts.jsonl").write_bytes(msgspec.json.Encoder().encode_lines({"text": t} for t in texts))
        if labelled:
            # Only the HMM is bold enough to find names in tiny texts.
            self._label(texts, shape, "hmm" if shape == "tiny texts" else "crf-basic", folder / "gold")
            self._label(texts, shape, "hmm", folder / "guesses")
        return folder

    def _label(self, texts: list[str], shape: str, recipe: str, path: Path) -> None:
        tagged = mingshi.load(self._root / f"labeller-{recipe}").pipe(texts, scores=path.name == "guesses")
        documents = list(map(_relabelled, tagged) if shape == "50 labels" else tagged)
        mingshi.write(documents, path.with_suffix(".jsonl"))
        path.with_suffix(".pickle").write_bytes(pickle.dumps(documents))
