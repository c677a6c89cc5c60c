"""Time our stand-ins beside sklearn-crfsuite and CRF++, on Resume.

    python benchmarks/compat.py [sklearn|crfpp]...

CRF++ is used if `crf_learn` and `crf_test` are on PATH. Its rows time whole commands.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from itertools import chain
from pathlib import Path

from measure import splits, timed

from mingshi import Document
from mingshi.corpus import spans_to_tags

ROWS = [
    (-2,),
    (-1,),
    (0,),
    (1,),
    (2,),
    (-2, -1, 0),
    (-1, 0, 1),
    (0, 1, 2),
    (-1, 0),
    (0, 1),
]  # As in CRF++'s seg example.


def tags(document: Document) -> list[str]:
    return spans_to_tags([(e.start, e.end, e.label) for e in document.entities], len(document.text), "bmes")


def dicts(document: Document) -> list[dict[str, object]]:
    padded = f"\2{document.text}\3"
    triples = zip(padded, padded[1:], padded[2:], strict=False)
    return [{"bias": 1.0, "p": a, "c": b, "n": c, "l": a + b, "r": b + c} for a, b, c in triples]


def estimators() -> None:
    import sklearn_crfsuite

    from mingshi.compat.sklearn import CRF

    train, dev, test = splits("resume")
    x, y, new = list(map(dicts, train)), list(map(tags, train)), list(map(dicts, [*dev, *test]))
    CRF().fit(x[:50], y[:50]).predict(new)  # Loads the kernels from their cache.
    for parameters in ({"c1": 0.1, "c2": 0.1, "max_iterations": 100}, {}):
        ours, peer = CRF(**parameters), sklearn_crfsuite.CRF(**parameters)
        fits = [timed(lambda crf=crf: crf.fit(x, y))[0] for crf in (ours, peer)]
        times, predicted = zip(
            *(timed(lambda crf=crf: crf.predict(new), 5) for crf in (ours, peer)), strict=True
        )
        same = [a == b for a, b in zip(*map(chain.from_iterable, predicted), strict=True)]
        print(
            f"{parameters or 'defaults'}: "
            f"fit {fits[0]:.2f} s against {fits[1]:.2f} s ({fits[1] / fits[0]:.1f}×), "
            f"predict {times[1] / times[0]:.1f}×, objective {ours.objective_[-1]:.2f} against "
            f"{peer.training_log_.last_iteration['loss']:.2f}, {sum(same) / len(same):.2%} of tags the same"
        )


def commands() -> None:
    rows = "".join("".join(map("{}\t{}\n".format, d.text, tags(d))) + "\n" for d in splits("resume")[0])
    lines = [f"U{k:02}:" + "/".join(f"%x[{row},0]" for row in offsets) for k, offsets in enumerate(ROWS)]
    programs = {"mingshi": [[sys.executable, "-m", "mingshi", name] for name in ("crf-learn", "crf-test")]}
    if shutil.which("crf_learn") and shutil.which("crf_test"):
        programs["CRF++"] = [["crf_learn"], ["crf_test"]]
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (("template", "\n".join([*lines, "B\n"])), ("train", rows), ("test", rows * 10)):
            Path(folder, name).write_text(content, "utf-8")

        def run(*command: str) -> str:
            return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout

        ours = None
        for name, (learn, test) in programs.items():
            repeats = 1 if ours else 3  # Our first run may have to compile.
            training, log = timed(
                lambda learn=learn: run(*learn, "-p2", "template", "train", "model"), repeats
            )
            tagging, _ = timed(lambda test=test: run(*test, "-m", "model", "-o", "out", "test"), 3)
            ours, objectives = ours or (training, tagging), re.findall(r"obj=(\S+)", log)
            print(
                f"{name}: trains in {training:.2f} s ({training / ours[0]:.0f}× ours), "
                f"{len(objectives)} iterations, objective "
                f"{objectives[-1]}; tags 1.2 million rows in {tagging:.2f} s ({tagging / ours[1]:.1f}× ours)",
                flush=True,
            )


if __name__ == "__main__":
    parts = {"sklearn": estimators, "crfpp": commands}
    for part in sys.argv[1:] or parts:
        parts[part]()
