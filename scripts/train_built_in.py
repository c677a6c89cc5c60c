"""Make the built-in model: fine-tune `bert` on Universal NER, let it label raw text, and distil a student.

python scripts/train_built_in.py FOLDER [--teacher MODEL] [-o MODEL]

FOLDER holds the open text that NOTICE lists, a paragraph to a line. The teacher is trained and saved unless
its file exists.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import mingshi
from mingshi.corpus import raw_texts
from mingshi.tagging.model import BUILT_IN
from mingshi.text.clusters import simplifications
from mingshi.text.cutting import Cutter
from mingshi.text.folding import standard_folding
from mingshi.text.packed import pack

NOTICE = (
    "CC BY-SA 4.0. Distilled from google-bert/bert-base-chinese (Apache 2.0) as fine-tuned on Universal NER "
    "(Mayhew et al. 2024), whose annotators labelled UD Chinese GSDSimp (CC BY-SA 4.0). The raw text was "
    "model-labelled: Chinese Wikipedia, CMRC 2018, DRCD, XQuAD and NTREX-128 (CC BY-SA 3.0 and 4.0), Common "
    "Voice (CC0), and laws and government reports. Holds jieba's dictionary (MIT). See mingshi's NOTICE file."
)
SOURCES = (
    *("wikipedia-c", "wikipedia-a", "wikipedia-b", "cmrc2018", "drcd", "common-voice-zh-cn"),
    *("wikipedia-days", "xquad-zh", "ntrex-zh-cn", "ntrex-zh-tw", "gov-reports-provincial", "prc-laws"),
)
TESTS = ("uner", "uner-traditional", "msra")
STRETCH = 20
STUDENT = {"epochs": 15, "dropout": 0.15}


def raw_text(folder: Path) -> list[str]:
    """Less the lines that share a long stretch with a test set. Official formulas recur in MSRA's news."""
    cutter = Cutter(standard_folding() | simplifications())

    def stretches(texts: list[str]) -> Iterator[set[str]]:
        for text in cutter.fold(pack(texts)).strings():
            yield {text[start : start + STRETCH] for start in range(len(text) - STRETCH + 1)}

    tested = set().union(*stretches([d.text for name in TESTS for d in mingshi.read(f"{name}:test")]))
    lines = [document.text for name in SOURCES for document in raw_texts(folder / f"{name}.txt")]
    return [line for line, own in zip(lines, stretches(lines), strict=True) if tested.isdisjoint(own)]


def test_scores(tagger: mingshi.Tagger, names: tuple[str, ...]) -> dict[str, float]:
    golds = {name: mingshi.read(f"{name}:test") for name in names}
    return {name: round(mingshi.evaluate(gold, tagger.pipe(gold)).f1, 4) for name, gold in golds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--teacher", type=Path, default=Path("teacher.mingshi"))
    parser.add_argument("-o", "--output", type=Path, default=BUILT_IN)
    arguments = parser.parse_args()
    gold, dev = mingshi.read("uner"), mingshi.read("uner:dev")
    if not arguments.teacher.exists():
        mingshi.train(gold, "bert", dev=dev).save(arguments.teacher)
    teacher, raw = mingshi.load(arguments.teacher), raw_text(arguments.folder)
    student = mingshi.distill(teacher, raw, gold=gold, dev=dev, **STUDENT)
    student.model.card.notice, student.model.card.tests = NOTICE, test_scores(student, TESTS)
    student.save(arguments.output)
    print("Student:", student.model.card.tests)
    print("Teacher:", test_scores(teacher, TESTS))


if __name__ == "__main__":
    main()
