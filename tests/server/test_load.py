"""The application in this process, with a model that can be held still."""

import asyncio
import threading

import awkward
import pytest

from mingshi import Tagger

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")
LONG = {"text": "和" * 20_000}


class Watched(Tagger):
    def __init__(self):
        super().__init__(awkward.trained().model, threads=2)
        self.calls, self.release = [], threading.Event()

    def find(self, documents, **options):
        self.calls.append(texts := documents.strings())
        if LONG["text"] in texts:
            assert self.release.wait(30)
        if "private" in texts:
            raise RuntimeError(texts)
        return super().find(documents, **options)


def run(scenario, **options):
    from mingshi.server import create_app

    async def main():
        transport = httpx.ASGITransport(create_app(tagger := Watched(), **options))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
            tagger.calls.clear()
            try:
                await scenario(http, tagger)
            finally:
                tagger.release.set()

    asyncio.run(main())


def test_long_documents_neither_hold_up_short_ones_nor_take_their_room():
    async def scenario(http, tagger):
        long = [asyncio.create_task(http.post("/tag", json=LONG)) for _ in range(2)]
        while not tagger.calls:
            await asyncio.sleep(0.01)
        refused = await http.post("/tag", json=LONG)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert (await http.post("/tag", json={"text": "短"})).status_code == 200
        assert not any(task.done() for task in long)
        tagger.release.set()
        assert [response.status_code for response in await asyncio.gather(*long)] == [200, 200]
        assert (await http.post("/tag", json=LONG)).status_code == 200

    run(scenario, max_waiting=2)


@pytest.mark.parametrize("inline_seconds", [0, 10])
def test_requests_that_come_together_share_a_call_up_to_the_limit(monkeypatch, inline_seconds):
    async def scenario(http, tagger):
        responses = await asyncio.gather(*(http.post("/tag", json={"text": str(n)}) for n in range(30)))
        assert [response.status_code for response in responses] == [200] * 20 + [503] * 10
        assert [[response.json()["text"] for response in responses[:20]]] == tagger.calls

    monkeypatch.setattr("mingshi.server.lanes._INLINE_SECONDS", inline_seconds)
    run(scenario, max_waiting=20)


def test_a_stalled_body_gives_its_place_back(monkeypatch):
    async def stalled():
        yield b"{"
        await asyncio.sleep(30)

    async def scenario(http, _):
        assert (await http.post("/tag", content=stalled())).status_code == 408
        assert (await http.post("/tag", json={"text": ""})).status_code == 200

    monkeypatch.setattr("mingshi.server.gate.BODY_SECONDS", 0.05)
    run(scenario, max_waiting=1)


def test_a_fault_is_logged_without_the_text(caplog):
    async def scenario(http, _):
        assert (await http.post("/tag", json={"text": "private"})).status_code == 500
        assert (await http.post("/tag", json={"text": ""})).status_code == 200

    run(scenario)
    assert "RuntimeError at" in caplog.text and "private" not in caplog.text
