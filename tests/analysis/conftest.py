import random

import pytest

import mingshi
from mingshi import Document, Entity


def invented(count, seed, noise=0.0):
    """Sentences about invented people and firms. `noise` is the share of people who are left unlabelled."""
    rng, documents = random.Random(seed), []
    for _ in range(count):
        person = rng.choice("柳沈顾陆") + "".join(rng.choices("知远清和安宁", k=rng.randint(1, 2)))
        firm = "".join(rng.choices("青禾蓝杉云川", k=2)) + rng.choice(["科技", "银行"])
        opening = rng.choice(["", "昨天", "据悉，"])
        text = f"{opening}{person}{rng.choice(['加入', '离开了'])}{firm}。"
        spans = [(len(opening), len(opening + person), "PER"), (len(text) - 5, len(text) - 1, "ORG")]
        documents.append(Document(text, [Entity(*span) for span in spans[rng.random() < noise :]]))
    return documents


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """A folder with train.jsonl, test.jsonl, and model.mingshi, which is trained on the first."""
    folder = tmp_path_factory.mktemp("lab")
    train = invented(200, 0, noise=0.15)
    mingshi.write(train, folder / "train.jsonl")
    mingshi.write(invented(80, 1, noise=0.15), folder / "test.jsonl")
    mingshi.train(train, "crf-basic").save(folder / "model.mingshi")
    return folder


@pytest.fixture
def in_lab(lab, monkeypatch):
    monkeypatch.chdir(lab)
