"""Two lanes to the model, so that a long document never holds up short ones.

Short requests that arrive together share one call, whose fixed cost is most of a sentence's. Long ones have
threads of their own.
"""

import asyncio
import copy
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import msgspec

from mingshi.bulk.transcode import with_entities
from mingshi.compute.threads import thread_count
from mingshi.server.messages import Question, Text
from mingshi.tagging import Tagger
from mingshi.text.packed import pack

_SAMPLE = "柳知远在杭州加入了青禾科技，任总监。"
_SHORT_SECONDS = 0.005  # A request that takes the model longer is a long one,
_SHORT_BYTES = (1 << 10, 1 << 14)  # within these bounds on its body.
_INLINE_SECONDS = 0.003  # Less work than this is done on the event loop: handing it to a thread costs more.
_MAX_BATCH = 256
_encode_lines = msgspec.json.Encoder().encode_lines

_Waiting = tuple[Question, int, asyncio.Future[bytes]]


class Lanes:
    def __init__(self, tagger: Tagger) -> None:
        self._tagger, self._on_one_thread = tagger, copy.copy(tagger)
        self._on_one_thread.threads = 1
        self._seconds_per_byte = _warm_up(self._on_one_thread)
        low, high = _SHORT_BYTES
        self.short_bytes = int(min(max(_SHORT_SECONDS / self._seconds_per_byte, low), high))
        self.long_threads = max(thread_count(tagger.threads) - 1, 1)
        self._short_pool, self._long_pool = ThreadPoolExecutor(1), ThreadPoolExecutor(self.long_threads)
        self._waiting: list[_Waiting] = []
        self._driver: asyncio.Task[None] | None = None

    def answer(self, question: Question, size: int) -> asyncio.Future[bytes]:
        """The JSON for a question whose body had `size` bytes."""
        loop = asyncio.get_running_loop()
        if size > self.short_bytes:
            return loop.run_in_executor(self._long_pool, lambda: _answers(self._on_one_thread, [question])[0])
        future: asyncio.Future[bytes] = loop.create_future()
        self._waiting.append((question, size, future))
        if self._driver is None or self._driver.done():
            self._driver = loop.create_task(self._drive())
        return future

    async def _let_others_arrive(self) -> None:
        """Turn the event loop for as long as that brings more requests. It never sleeps."""
        seen = 1
        while seen < len(self._waiting) < _MAX_BATCH:
            seen = len(self._waiting)
            await asyncio.sleep(0)

    async def _drive(self) -> None:
        while self._waiting:
            await self._let_others_arrive()
            questions, sizes, futures = zip(*self._waiting[:_MAX_BATCH], strict=True)
            del self._waiting[:_MAX_BATCH]
            try:
                if sum(sizes) * self._seconds_per_byte < _INLINE_SECONDS:
                    answers = _answers(self._on_one_thread, questions)
                else:
                    job = self._short_pool.submit(_answers, self._tagger, questions)
                    answers = await asyncio.wrap_future(job)
                for future, answer in zip(futures, answers, strict=True):
                    if not future.done():
                        future.set_result(answer)
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)


def _answers(tagger: Tagger, questions: Sequence[Question]) -> list[bytes]:
    asked, answers = [question.records() for question in questions], [b""] * len(questions)
    for scores in {question.scores for question in questions}:
        chosen = [index for index, question in enumerate(questions) if question.scores == scores]
        documents = iter(_tagged(tagger, [record for index in chosen for record in asked[index]], scores))
        for index in chosen:
            answers[index] = questions[index].answer(list(islice(documents, len(asked[index]))))
    return answers


def _tagged(tagger: Tagger, records: list[Text], scores: bool) -> list[bytes]:
    """Each record's JSON with its entities. Kernels make it, so the event loop does not wait for the GIL."""
    texts = pack([record.text for record in records])
    found = tagger.find(texts, scores=scores)
    lines = with_entities(_encode_lines(records), texts, found, tagger.labels, per_entity=False)
    return [lines[:-1].tobytes()] if len(records) == 1 else lines.tobytes().split(b"\n")


def _warm_up(tagger: Tagger) -> float:
    """Load every kernel that a request can need, and return the seconds that a byte of text takes."""
    for scores in (False, True):
        _tagged(tagger, [Text(text=_SAMPLE), Text(text=_SAMPLE.rstrip("。") * 100)], scores)
    started = time.perf_counter()
    _tagged(tagger, [Text(text=_SAMPLE * 100)], scores=True)
    return (time.perf_counter() - started) / len(_SAMPLE.encode() * 100)
