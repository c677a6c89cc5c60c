"""What everything.py times. A job's parameters name the attributes of `Bench` that it needs made first."""

import json
import pickle
import re
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import mingshi
from mingshi import Document, MingshiError, Tagger
from mingshi.analysis.evaluation import analyse
from mingshi.analysis.report import evaluation_page
from mingshi.analysis.suggest import suggest
from mingshi.bulk import tag_files
from mingshi.training.settings import load_settings

BUILT_IN = "built-in"
_MINGSHI = (sys.executable, "-m", "mingshi")
_TEXTS_IN_A_REQUEST = 10_000


def is_network(recipe: str) -> bool:
    return hasattr(load_settings(recipe, {}), "batch_size")


class Bench:
    """A model, and the folder of the input at hand."""

    folder: Path

    def __init__(self, recipe: str, model: Path, stack: ExitStack) -> None:
        self.recipe, self.model, self._stack = recipe, model, stack

    @property
    def settings(self) -> dict[str, Any]:
        return {"epochs": 1} if is_network(self.recipe) else {}

    @property
    def texts(self) -> list[str]:
        return (self.folder / "texts.txt").read_text("utf-8").split("\n")

    @property
    def gold(self) -> list[Document]:
        return pickle.loads((self.folder / "gold.pickle").read_bytes())

    @property
    def guesses(self) -> list[Document]:
        return pickle.loads((self.folder / "guesses.pickle").read_bytes())

    @property
    def columns(self) -> Path:
        mingshi.write(self.gold, self.folder / "gold.bmes")
        return self.folder / "gold.bmes"

    @cached_property
    def tagger(self) -> Tagger:
        return mingshi.load(self.model)

    @cached_property
    def ruled(self) -> Tagger:
        return mingshi.load(self.model, rules="numbers")

    @cached_property
    def server(self) -> HTTPConnection:
        command = [*_MINGSHI, "serve", "-m", self.model, "--port", "0", "--max-body", "100000000"]
        process = self._stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        self._stack.callback(process.terminate)
        address = next(found[1] for line in process.stderr if (found := re.search(r"http://([\d.:]+)", line)))
        return self._stack.enter_context(closing(HTTPConnection(address)))


def _run(folder: Path, line: str, *more: object, stdin: str = "texts.txt") -> None:
    with (folder / stdin).open("rb") as given:
        command = [*_MINGSHI, *line.split(), *map(str, more)]
        done = subprocess.run(
            command, cwd=folder, stdin=given, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
    if done.returncode:
        said = done.stderr.decode().strip()
        raise RuntimeError(said) if "Traceback" in said else MingshiError(said.splitlines()[-1])


def _post(server: HTTPConnection, texts: list[str], **options: bool) -> None:
    for first in range(0, len(texts), _TEXTS_IN_A_REQUEST):
        some = texts[first : first + _TEXTS_IN_A_REQUEST]
        route, body = ("/batch", {"texts": some}) if len(some) > 1 else ("/tag", {"text": some[0]})
        server.request("POST", route, json.dumps(body | options, ensure_ascii=False).encode())
        response = server.getresponse()
        answer = response.read()
        if response.status != 200:
            raise MingshiError(answer.decode())


def _bulk(folder: Path, tagger: Tagger, output: str = "out.jsonl", **settings: Any) -> None:
    if rejected := tag_files(folder / "texts.jsonl", folder / output, tagger, **settings).rejected:
        raise MingshiError(f"{rejected} records were rejected")


def _train(folder: Path, recipe: str, settings: dict[str, Any]) -> None:
    _run(
        folder,
        "train gold.jsonl -o out.mingshi --recipe",
        recipe,
        *(f"--set={k}={v}" for k, v in settings.items()),
    )


_EVALUATE = "evaluate gold.jsonl --predictions guesses.jsonl"
Jobs = dict[tuple[str, str], Callable[..., object]]  # By feature and interface.

WITH_A_MODEL: Jobs = {
    ("train", "library"): lambda gold, recipe, settings: mingshi.train(gold, recipe, **settings),
    ("train", "command"): _train,
    ("save", "library"): lambda folder, tagger: tagger.save(folder / "out.mingshi"),
    ("load", "library"): lambda model: mingshi.load(model)("北京"),
    ("tag", "library"): lambda texts, tagger: deque(tagger.pipe(texts), 0),
    ("tag", "command"): lambda folder, model: _run(folder, "tag -m", model),
    ("tag", "bulk"): lambda folder, tagger: _bulk(folder, tagger),
    ("tag", "http"): lambda texts, server: _post(server, texts),
    ("keep", "library"): lambda texts, tagger: list(tagger.pipe(texts)),
    ("csv", "bulk"): lambda folder, tagger: _bulk(folder, tagger, "out.csv"),
    ("parquet", "bulk"): lambda folder, tagger: _bulk(folder, tagger, "out.parquet"),
    ("scores", "library"): lambda texts, tagger: deque(tagger.pipe(texts, scores=True), 0),
    ("scores", "command"): lambda folder, model: _run(folder, "tag --scores -m", model),
    ("scores", "bulk"): lambda folder, tagger: _bulk(folder, tagger, scores=True),
    ("scores", "http"): lambda texts, server: _post(server, texts, scores=True),
    ("rules", "library"): lambda texts, ruled: deque(ruled.pipe(texts), 0),
    ("rules", "command"): lambda folder, model: _run(folder, "tag --rules numbers -m", model),
    ("rules", "bulk"): lambda folder, ruled: _bulk(folder, ruled),
    ("suggest", "library"): lambda texts, tagger: suggest(tagger, texts),
    ("suggest", "command"): lambda folder, model: _run(folder, "suggest texts.txt -o out.jsonl -m", model),
}
WITHOUT: Jobs = {
    ("read", "library"): lambda folder: mingshi.read(folder / "gold.jsonl"),
    ("read-columns", "library"): lambda columns: mingshi.read(columns),
    ("convert", "library"): lambda folder, gold: mingshi.write(gold, folder / "out.bmes"),
    ("convert", "command"): lambda folder: _run(folder, "convert gold.jsonl -o out.bmes"),
    ("check", "command"): lambda folder: _run(folder, "check gold.jsonl"),
    ("evaluate", "library"): lambda gold, guesses: mingshi.evaluate(gold, guesses),
    ("evaluate", "command"): lambda folder: _run(folder, _EVALUATE),
    ("report", "library"): lambda gold, guesses: evaluation_page(analyse(gold, guesses)),
    ("report", "command"): lambda folder: _run(folder, f"{_EVALUATE} --report out.html"),
}
