import json
import os
import subprocess
import sys

import pytest
from toys import CORPUS

import mingshi


@pytest.fixture
def gold(tmp_path):
    mingshi.write(CORPUS, tmp_path / "gold.jsonl")
    return tmp_path / "gold.jsonl"


def test_train_info_tag_evaluate_explain(cli, gold, tmp_path):
    model = tmp_path / "模型" / "简历 v1.mingshi"
    trained = cli("train", gold, "--dev", gold, "--recipe", "crf-basic", "--set", "c1=0.01", "-o", model)
    assert (trained.status, trained.out) == (0, "Dev: precision 100.00, recall 100.00, F1 100.00\n")
    assert "ORG (24), PER (24)" in cli("info", model).out
    assert json.loads(cli("info", model, "--json").out)["settings"]["c1"] == 0.01
    assert json.loads(cli("tag", "顾北加入白鹭银行。", "-m", model).out)["entities"][0]["text"] == "顾北"
    assert json.loads(cli("evaluate", gold, "-m", model, "--json").out)["f1"] == 1
    assert 'ORG "白鹭银行" [4, 8)' in cli("explain", "顾北加入白鹭银行。\x1b[2J", "-m", model).out
    assert "char=" in cli("explain", "-m", model).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "epochs"], "KEY=VALUE"),
        (["--set", "seed=1"], "no setting"),
        (["--recipe", "crf-org", "--set", "block=公司,集团"], "list words as"),
        (["--recipe", "crff"], 'mean "crf"'),
        (["-o", "GOLD"], "also an input"),
        (["-o", "GOLD/model"], "cannot be written"),
    ],
)
def test_a_mistake_is_one_message_before_any_work(cli, gold, arguments, cause):
    before = gold.read_bytes()
    outcome = cli("train", gold, *(argument.replace("GOLD", str(gold)) for argument in arguments))
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert cause in outcome.err
    assert gold.read_bytes() == before


def test_a_split_folder_keeps_its_parts_apart_and_no_model_is_overwritten(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part, documents in (("train", CORPUS), ("valid", CORPUS[:5]), ("test", CORPUS[5:8])):
        mingshi.write(documents, f"data/{part}.jsonl")
    assert [cli("train", "data", "--recipe", recipe).status for recipe in ("hmm", "crf-basic")] == [0, 0]
    cards = [mingshi.load(name).model.card for name in ("model.mingshi", "model-2.mingshi")]
    assert [(c.recipe, c.documents, c.dev["gold"]) for c in cards] == [("hmm", 28, 10), ("crf-basic", 28, 10)]
    assert json.loads(cli("evaluate", "data", "-m", "model.mingshi", "--json").out)["gold"] == 6


def test_a_failed_run_leaves_the_old_model(cli, tmp_path):
    (tmp_path / "model").write_text("old")
    assert cli("train", tmp_path / "absent", "-o", tmp_path / "model").status == 1
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model", "old")]


def run(*arguments, **environment):
    command = [sys.executable, "-X", "importtime", "-m", "mingshi", *arguments]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, encoding="utf-8", check=True
    )


def test_help_imports_nothing_heavy():
    imported = {line.split("|")[-1].strip() for line in run("--help").stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "onnxruntime", "torch"}


def test_tagging_in_an_ascii_locale():
    found = json.loads(run("tag", "鲁迅曾在北京大学任教。", LC_ALL="C").stdout)
    assert [e["text"] for e in found["entities"]] == ["鲁迅", "北京大学"]
