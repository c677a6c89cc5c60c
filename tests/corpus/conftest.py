import pytest

import mingshi


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="train.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def spans(save):
    """Read content, and give each document as (text, [(start, end, label), ...])."""

    def read(content, **options):
        path = save(content) if isinstance(content, str | bytes) else content
        documents = mingshi.read(path, **options)
        assert all(d.text[e.start : e.end] == e.text for d in documents for e in d.entities)
        return [(d.text, [(e.start, e.end, e.label) for e in d.entities]) for d in documents]

    return read
