"""Measure word lists, partly labelled data and `crf-org`.

python benchmarks/knowledge.py [list|partial|org]...
"""

import random
import sys
import tempfile
from collections import deque
from pathlib import Path

from measure import splits, timed

import mingshi
from mingshi import Document
from mingshi.training.settings import load_settings


def word_list() -> None:
    """A million made-up names, drawn from the corpus's own entity characters so that prefixes often match."""
    train, dev, test = splits("resume")
    draw, characters = (
        random.Random(0),
        "".join(e.text for d in train for e in d.entities if e.text.isalnum()),
    )
    words: dict[str, str] = {}
    while len(words) < 1_000_000:
        words["".join(draw.choices(characters, k=draw.randint(3, 10)))] = "ORG"
    texts, plain = [d.text for d in test] * 70, mingshi.train(train, dev=dev)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "words.csv")
        path.write_text("".join(f"{word},ORG\n" for word in words), "utf-8")
        taggers = {
            "no list": plain,
            "--lexicon": mingshi.train(train, dev=dev, lexicon=path),
            "--rules": mingshi.Tagger(plain.model, rules=path),
        }
    taggers["--rules numbers"] = mingshi.Tagger(plain.model, rules="numbers")
    for name, tagger in taggers.items():
        seconds, _ = timed(lambda tagger=tagger: deque(tagger.pipe(texts), 0), 4)
        print(f"{name:16} {sum(map(len, texts)) / seconds:12,.0f} characters a second")


def hide_half(documents: list[Document], seed: int) -> dict[str, list[Document]]:
    draw, ways = (
        random.Random(seed),
        {"as O": [], "all unlabelled text unknown": [], "hidden entities unknown": []},
    )
    for document in documents:
        kept = [e for e in document.entities if draw.random() < 0.5]
        hidden = [(e.start, e.end) for e in document.entities if e not in kept]
        for some, unknown in zip(ways.values(), ([], [(0, len(document.text))], hidden), strict=True):
            some.append(Document(document.text, kept, unknown=unknown))
    return ways


def partial() -> None:
    train, _, test = splits("resume")
    scores: dict[str, list[float]] = {}
    for seed in range(3):
        for way, documents in hide_half(train, seed).items():
            scores.setdefault(way, []).append(
                100 * mingshi.evaluate(test, mingshi.train(documents, seed=seed).pipe(test)).f1
            )
    for way, values in scores.items():
        print(f"{way:28} F1 {sum(values) / len(values):.1f}")


def organisations() -> None:
    wider = (
        load_settings("crf-org", {}).template
        + "U24:%x[0,3]\nU25:%x[-1,3]/%x[0,2]\nU26:%x[0,3]/%x[1,2]\nU27:%x[0,2]/%x[0,4]\n"
    )
    for name in ("resume", "msra"):
        train, dev, test = splits(name)
        for row, recipe, settings in (
            ("crf-org", "crf-org", {}),
            ("with columns 3 and 4", "crf-org", {"template": wider}),
            ("crf", "crf", {}),
        ):
            found = mingshi.evaluate(
                test, mingshi.train(train, recipe, dev=dev, **settings).pipe(test)
            ).by_label["ORG"]
            print(
                f"{name:7}{row:21} P {100 * found.precision:.1f}  R {100 * found.recall:.1f}  F1 "
                f"{100 * found.f1:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    parts = {"list": word_list, "partial": partial, "org": organisations}
    for part in sys.argv[1:] or parts:
        parts[part]()
