"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from toys import CORPUS, doc

import mingshi
from mingshi.training.settings import load_settings

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("train", "dev", "test"):
        mingshi.write(CORPUS, f"{name}.jsonl")
    mingshi.write([*CORPUS, doc("任[TITLE 总监]")], "new.jsonl")
    Path("words.csv").write_text(blocks("docs/rules.md", "csv")[0], "utf-8")
    Path("news.txt").write_text("柳知远加入青禾科技。\n", "utf-8")


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "README.zh.md",
        "docs/tagging.md",
        "docs/training.md",
        "docs/rules.md",
        "docs/migrating.md",
    ],
)
def test_examples_run(page, files, cli):
    commands = [
        shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()
    ]
    for program, *arguments in filter(None, commands):
        if program == "mingshi":
            outcome = cli(*arguments)
            assert outcome.status == 0, outcome.err
    for block in blocks(page, "python"):
        exec(block, {})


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / (target or page.name)).read_text("utf-8")
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall("(?m)^#+ (.*)", text)
        ]
        assert not anchor or anchor in headings, f"{target}#{anchor}"
