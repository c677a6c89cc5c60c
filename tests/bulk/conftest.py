import json

import awkward
import pytest


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("bulk") / "tiny.mingshi"
    awkward.trained().save(path)
    return path


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tag(cli, model):
    return lambda *arguments: cli("tag", "-m", model, *arguments)


@pytest.fixture
def tagged(tag, tmp_path):
    """Write a file, tag it, and return the output's records and the command's outcome."""

    def run(name, content, *options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        outcome = tag("-i", name, *options)
        return [json.loads(line) for line in outcome.out.split("\n")[:-1]], outcome

    return run


@pytest.fixture
def large(tmp_path):
    """JSON Lines that make a dozen chunks, with a bad record now and then."""
    texts = awkward.texts(500)
    lines = [
        json.dumps({"id": n, "text": None if n % 7001 == 5 else texts[n % 500] * 8}, ensure_ascii=False)
        for n in range(16_000)
    ]
    (tmp_path / "large.jsonl").write_text("\n".join(lines), "utf-8")
    return "large.jsonl"
