"""Time scoring MSRA's test set beside seqeval, and the bootstrap intervals.

    python benchmarks/scoring.py

seqeval gets its fastest call, `f1_score` in the default mode, with the tag lists already made.
"""

import timeit
from collections.abc import Callable

from seqeval.metrics import f1_score

import mingshi
from mingshi import Document
from mingshi.analysis.evaluation import analyse
from mingshi.analysis.resampling import intervals, intervals_by_label, tally
from mingshi.corpus import spans_to_tags


def tags(documents: list[Document]) -> list[list[str]]:
    return [spans_to_tags([(e.start, e.end, e.label) for e in d.entities], len(d.text)) for d in documents]


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, "gc.enable()", number=1, repeat=7))


def main() -> None:
    gold = mingshi.read("msra:test")
    predictions = list(mingshi.train(mingshi.read("msra")[:5000], "crf-basic").pipe(gold, scores=True))
    gold_tags, predicted_tags = tags(gold), tags(predictions)
    ours, theirs = mingshi.evaluate(gold, predictions).f1, f1_score(gold_tags, predicted_tags)
    if abs(ours - theirs) > 1e-12:
        raise SystemExit(f"The scores differ: {ours} and {theirs}.")
    peer = seconds(lambda: f1_score(gold_tags, predicted_tags))
    print(f"{'seqeval f1_score':22} {1000 * peer:7.1f} ms   F1 {100 * theirs:.2f}")
    own = seconds(lambda: mingshi.evaluate(gold, predictions))
    print(f"{'mingshi.evaluate':22} {1000 * own:7.1f} ms   {peer / own:.1f} times as fast")
    extra = seconds(lambda: (intervals(tally(gold, predictions)), intervals_by_label(gold, predictions)))
    print(f"{'intervals':22} {1000 * extra:7.1f} ms")
    print(f"{'the whole analysis':22} {1000 * seconds(lambda: analyse(gold, predictions)):7.1f} ms")


if __name__ == "__main__":
    main()
