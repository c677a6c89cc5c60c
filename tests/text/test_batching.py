import threading

import pytest

from mingshi import Document
from mingshi.compute.threads import map_ahead
from mingshi.text.batching import batches


def test_strings_and_documents_weigh_the_same_and_empty_texts_weigh_something():
    texts = ["长" * 60, Document("长" * 60), "", Document("短")]
    assert list(batches(texts, 100)) == [texts[:2], texts[2:]]
    assert max(map(len, batches([""] * 1000, 100))) < 100
    assert list(batches([], 100)) == []


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 50])
def test_every_text_before_a_failure_gets_its_result(count, threads):
    def texts():
        yield from ["长" * 60] * count
        raise OSError("the disk went away")

    sizes = []
    with pytest.raises(OSError, match="went away"):
        sizes.extend(map_ahead(len, batches(texts(), 100), threads))
    assert sum(sizes) == count


def test_two_jobs_run_at_once_and_one_starts_no_thread():
    meeting = threading.Barrier(2, timeout=30)
    assert sorted(map_ahead(lambda _: meeting.wait(), "ab", 2)) == [0, 1]
    assert list(map_ahead(lambda _: threading.current_thread(), "a", 2)) == [threading.current_thread()]
