import json
import random
from collections import Counter

import pytest

import mingshi
from mingshi import Document, Entity
from mingshi.corpus import split


def test_convert_shows_the_format_and_spares_its_input(cli, save, tmp_path):
    path = save("青 B-ORG\n禾 E-ORG\n")
    outcome = cli("convert", path, "-o", tmp_path / "模型/a.txt", "--scheme", "bilou")
    assert "columns (BIOES, characters)" in outcome.err
    assert (tmp_path / "模型/a.txt").read_text("utf-8") == "青\tB-ORG\n禾\tL-ORG\n\n"
    assert "also an input" in cli("convert", path, "-o", path).err
    assert "also an input" in cli("convert", tmp_path, "-o", path).err
    assert "also an input" in cli("convert", save("T1\tORG 0 1\t青\n", "train.ann"), "-o", path).err


def test_convert_joins_its_inputs_as_does_appending_an_export(cli, save):
    ours = '{"text": "😀青禾", "entities": [{"start": 1, "end": 3, "label": "ORG", "text": "青禾"}]}\n'
    export = '{"text": "😀白鹭", "label": [[2, 4, "ORG"]]}\n'
    for paths in ([save(ours, "a"), save(export, "b")], [save(ours + export)]):
        records = map(json.loads, cli("convert", *paths).out.splitlines())
        assert [record["entities"][0]["text"] for record in records] == ["青禾", "白鹭"]


def test_a_malformed_file_gives_one_message_and_no_output(cli, save, tmp_path):
    outcome = cli("convert", save("青 B-ORG\n禾 I-ORG\n科 X-ORG\n"), "-o", tmp_path / "a.jsonl")
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert not (tmp_path / "a.jsonl").exists()


def test_check_locates_each_kind_of_fault(cli, save):
    texts = [
        "[@青禾#ORG*]成立",
        "[@青禾#ORG*]成立",
        "青禾上市",
        "[@《春#BOOK*]》",
        "[@[@北京#LOC*]大学 #ORG*]",
    ]
    train = save("\n".join([*texts, "在[@青禾#org*]"]), "train.ann")
    test = save("青 B-ORG\n禾 I-ORG\n成 O\n立 O\n\n柳 I-PER\n", "test.bio")
    report = json.loads(cli("check", train, test, "--json").out)
    assert report["files"][str(test)]["labels"] == {"ORG": 1, "PER": 1}
    places = {
        kind: [case["place"].removeprefix(str(train.parent))[1:] for case in cases]
        for kind, cases in report["findings"].items()
    }
    assert places == {
        "entities with spaces at an edge, trimmed": ["train.ann, line 5"],
        "entities with ill-formed tags, read as conlleval reads them": ["test.bio, line 6"],
        "entities with half of a pair of brackets": ["train.ann, line 4"],
        "overlapping entities": ["train.ann, line 5"],
        "duplicate texts": ["train.ann, line 2"],
        "leaks: texts that are also in another file": ["test.bio, line 1"],
        "labels that differ only in letter case, width or a full stop, kept apart": ["train.ann, line 6"],
        "strings that usually have another label": ["train.ann, line 6"],
        "strings that are labelled elsewhere but not here": ["train.ann, line 3"],
    }
    assert cli("check", train, "--strict").status == 1
    clean = cli("check", save("青 S-ORG\n"), "--strict")
    assert clean.status == 0 and "No faults" in clean.out


CORPUS = [
    Document(f"文{n % 250}", [Entity(0, 1, "RARE" if n % 250 >= 240 else "ORG", "文")], n) for n in range(300)
]


def test_split_is_seeded_balanced_and_keeps_equal_texts_together():
    parts = split(CORPUS, seed=1)
    assert parts == split(CORPUS, seed=1) != split(CORPUS, seed=2)
    assert sorted(d.id for part in parts for d in part) == list(range(300))
    assert [len(part) for part in parts] == pytest.approx([240, 30, 30], abs=2)
    assert [Counter(d.entities[0].label for d in part)["RARE"] for part in parts] == [8, 1, 1]
    assert sum(len({d.text for d in part}) for part in parts) == 250
    assert [len(part) for part in split(CORPUS[:3])] == [1, 1, 1]


def test_split_does_not_keep_the_richest_documents_for_training():
    draw, labels = random.Random(0), "ABCDEFGHIJ"
    kinds = [draw.choices(labels, k=2) * draw.choice([1, 1, 1, 2, 4]) for _ in range(800)]
    documents = [
        Document(f"{n:08}", [Entity(at, at + 1, label) for at, label in enumerate(some)])
        for n, some in enumerate(kinds)
    ]
    assert [len(part) for part in split(documents)] == pytest.approx([640, 80, 80], abs=10)


def test_split_does_not_replace_an_earlier_split_unasked(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mingshi.write(CORPUS, "all.jsonl")
    assert cli("split", "all.jsonl").status == 0
    assert [mingshi.read(f"all-split/{part}.jsonl") for part in ("train", "dev", "test")] == split(CORPUS)
    assert "--force" in cli("split", "all.jsonl", "--seed", 1).err
    assert cli("split", "all.jsonl", "--seed", 1, "--force").status == 0
    assert "add up" in cli("split", "all.jsonl", "--dev", 0.9).err
