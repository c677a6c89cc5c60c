"""The manual's examples run, and its links lead somewhere."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
import urllib.request
import zipfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
from toys import CORPUS, doc, marked

import mingshi
from mingshi.corpus.formats import FORMATS
from mingshi.tagging.model import _SCORERS
from mingshi.training.settings import _MODELS, load_settings

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
RAW = [f"{name}{verb}白鹭银行。" for name in ("柳若溪", "顾知远", "韩北") for verb in ("加入", "离开了")]
NOT_RUN = ("spark", "import ray", "--engine ray")  # tests/bulk/test_ray.py has the one Ray of the test run.


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"))


def export(documents, path):
    """As doccano does."""
    records = (
        {"id": n, "text": d.text, "label": [[e.start, e.end, e.label] for e in d.entities], "Comments": []}
        for n, d in enumerate(documents, 1)
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("admin.jsonl", "\n".join(map(json.dumps, records)))


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Every file that an example takes for granted."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINGSHI_CACHE", str(tmp_path / "cache"))
    for name in ("train", "dev", "test"):
        mingshi.write(CORPUS, f"{name}.jsonl")
    mingshi.write([*CORPUS, doc("任[TITLE 总监]")], "new.jsonl")
    mingshi.train(CORPUS, "crf-basic").save("model.mingshi")
    export(CORPUS, "export.zip")
    export([doc("[PER 韩北]加入[ORG 白鹭银行]。")], "corrected.zip")
    Path("words.csv").write_text(blocks("docs/rules.md", "csv")[0], "utf-8")
    Path("crawl").mkdir()
    for name in ("raw.txt", "news.txt", "crawl/1.txt"):
        Path(name).write_text("\n".join(RAW + [f"天气晴{n}。" for n in range(100)]), "utf-8")
    Path("a.jsonl").write_text(json.dumps({"text": RAW[0]}))
    Path("b.csv").write_text(f"text\n{RAW[1]}", "utf-8")
    with Path("posts.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("编号", "正文"), *enumerate(RAW)])


class Shell(ExitStack):
    """Runs mingshi in this process, but for a pipeline and for the server, which gets a free port."""

    def __init__(self, cli):
        super().__init__()
        self.cli, self.url, self.answers = cli, None, []

    def run(self, line):
        program, *arguments = words = shlex.split(line, comments=True) or [""]
        if "|" in words:
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            subprocess.run(line, shell=True, check=True, env=os.environ | {"PATH": path})
        elif words[:2] == ["mingshi", "serve"]:
            self.serve(arguments)
        elif program == "mingshi":
            outcome = self.cli(*arguments)
            assert outcome.status == 0, outcome.err
        elif program == "curl":
            url, _, body = arguments
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(self.url + url.removeprefix("http://127.0.0.1:8000"), body.encode()) as answer:
                self.answers.append(json.load(answer))

    def serve(self, arguments):
        pytest.importorskip("fastapi")
        command = [sys.executable, "-m", "mingshi", *arguments, "--port", "0"]
        process = self.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8"))
        self.callback(process.terminate)
        self.url = next(line for line in process.stderr if line.startswith("Ready at")).split()[2]


def follow(page, cli):
    """Run a page's commands, and then its Python."""
    with Shell(cli) as shell:
        for line in "".join(blocks(page, "sh")).splitlines():
            if not any(sign in line for sign in NOT_RUN):
                shell.run(line)
    names = {}
    for block in blocks(page, "python"):
        if not any(sign in block for sign in NOT_RUN):
            exec(block, names)
    return shell.answers


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "README.zh.md",
        *(f"docs/{name}.md" for name in ("data", "training", "evaluation", "tagging", "rules", "migrating")),
        "docs/server.md",
    ],
)
def test_examples_run(page, files, cli):
    follow(page, cli)


def test_the_bulk_examples_run(files, cli):
    pq = pytest.importorskip("pyarrow.parquet")
    pytest.importorskip("pandas")
    pq.write_table(pytest.importorskip("pyarrow").table({"text": RAW}), "posts.parquet")
    follow("docs/bulk.md", cli)
    assert pq.read_table("tagged.parquet")["text"].to_pylist() == RAW[:2]


def test_the_walkthrough_ends_with_a_model_that_works(files, cli):
    [answer] = follow("docs/walkthrough.md", cli)
    assert [(e["label"], e["text"]) for e in answer["entities"]] == [("PER", "柳知远"), ("ORG", "青禾科技")]
    assert len(mingshi.read("more.jsonl")) == len(mingshi.read("data:train")) + 1
    assert marked(mingshi.read("tagged.jsonl.gz")[0]) == "[PER 柳若溪]加入[ORG 白鹭银行]。"


def test_the_examples_with_networks_run(files, cli):
    """At toy sizes, and with a tiny encoder under the name of the real one."""
    pytest.importorskip("transformers")
    from neural.test_transformers import save_encoder

    save_encoder(Path("google-bert/bert-base-chinese"), "bert")
    with mock.patch("mingshi.neural.learning.trainer.Trainer._finished", lambda self: self.history["loss"]):
        for page in ("neural", "era", "transformers", "distilling"):
            follow(f"docs/{page}.md", cli)
    assert mingshi.load("fast.mingshi").model.card.teacher == "bert"


def test_a_model_and_a_format_can_be_added(files, tmp_path, monkeypatch):
    module, *programs = blocks("docs/architecture.md", "python")
    Path("counting.py").write_text(module, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    with mock.patch.dict(_SCORERS), mock.patch.dict(_MODELS), mock.patch.dict(FORMATS):
        for program in programs:
            exec(program, {})


def test_the_toml_examples_mean_what_they_say(files):
    Path("rules.toml").write_text(blocks("docs/rules.md", "toml")[0], "utf-8")
    found = mingshi.load(rules="rules.toml")("案号：（2020）京01民终5号")
    assert [(e.label, e.text) for e in found.entities] == [("CASE", "（2020）京01民终5号")]
    Path("mine.toml").write_text(recipe := blocks("docs/training.md", "toml")[0], "utf-8")
    assert load_settings("mine.toml", {}).epochs == tomllib.loads(recipe)["epochs"]


def test_every_crf_setting_and_column_is_described():
    page, settings = (ROOT / "docs/training.md").read_text("utf-8"), load_settings("crf-org", {})
    names = [
        *settings.__struct_fields__,
        *settings.column_kind.names,
        *load_settings("crf", {}).column_kind.names,
    ]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_every_network_setting_is_described():
    pages = "".join(
        (ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("neural", "era", "transformers")
    )
    names = {name for recipe in ("era", "bert") for name in load_settings(recipe, {}).__struct_fields__}
    assert {name for name in names if f"`{name}`" not in pages} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / (target or page.name)).read_text("utf-8")
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall("(?m)^#+ (.*)", text)
        ]
        assert not anchor or anchor in headings, f"{target}#{anchor}"
