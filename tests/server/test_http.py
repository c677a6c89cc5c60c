import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import awkward
import pytest

from mingshi import Document

httpx = pytest.importorskip("httpx")
TEXT = "😀任职于青禾科技和。"


def client(url, **options):
    return httpx.Client(base_url=url, trust_env=False, timeout=60, **options)


@pytest.fixture(scope="module")
def http(url):
    with client(url) as opened:
        yield opened


@pytest.mark.parametrize("scores", [False, True])
def test_one_and_many_get_the_librarys_documents(http, scores):
    texts = [*awkward.texts(200), "", "两\n行", TEXT * 5000]
    wanted = [document.to_dict() for document in awkward.trained().pipe(texts, scores=scores)]
    assert http.post("/batch", json={"texts": texts, "scores": scores}).json() == {"documents": wanted}
    for index in (0, -3, -2, -1):
        assert http.post("/tag", json={"text": texts[index], "scores": scores}).json() == wanted[index]


def test_ids_come_back_and_no_texts_give_no_documents(http):
    answer = http.post(
        "/batch", json={"texts": [{"id": "a", "text": TEXT}, "", {"id": 0, "text": ""}]}
    ).json()
    given = [Document(TEXT, id="a"), Document(""), Document("", id=0)]
    assert answer["documents"] == [document.to_dict() for document in awkward.trained().pipe(given)]
    assert http.post("/batch", json={"texts": []}).json() == {"documents": []}


def test_concurrent_clients_each_get_their_own_answer(http):
    texts = awkward.texts(200)

    def ask(n):
        return http.post("/tag", json={"id": n, "text": texts[n], "scores": n % 2 == 1}).json()

    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(ask, range(200)))
    wanted = awkward.expected(texts), awkward.expected(texts, scores=True)
    assert answers == [{"id": n, "text": texts[n], "entities": wanted[n % 2][n]} for n in range(200)]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/tag", b"", 400, 'Send {"text"'),
        ("/tag", '{"text": "名实"}'.encode("gbk"), 400, "in UTF-8"),
        ("/tag", b'{"text": "a\\ud83d"}', 400, "surrogate pair stands alone (byte 11)"),
        ("/tag", b'{"text": "", "id": %b}' % (b"9" * 5000), 422, "out of range"),
        ("/tag", b'{"text": null}', 422, "$.text"),
        ("/tag", b'{"texts": ["a"]}', 422, "to /batch"),
        ("/tag", b"[" * 100_000, 422, "Expected `object`"),
        ("/batch", b'{"texts": ["a", 1]}', 422, "$.texts[1]"),
        ("/batch", json.dumps({"texts": [""] * 10_001}), 422, "at most 10,000"),
    ],
    ids=range(9),
)
def test_a_bad_request_is_told_its_fault(http, path, body, status, message):
    response = http.post(path, content=body)
    assert response.status_code == status and message in response.json()["detail"]


def test_the_key_guards_tagging_and_metrics_but_not_health(guarded_url):
    with client(guarded_url) as http:
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer s3cre"}, 401),
            ({"X-API-Key": "名".encode()}, 401),
            ({"Authorization": "bearer s3cret"}, 200),
            ({"X-API-Key": "s3cret"}, 200),
        ]:
            assert http.post("/tag", json={"text": ""}, headers=headers).status_code == status
            assert http.post("/batch", json={"texts": []}, headers=headers).status_code == status
            assert http.get("/metrics", headers=headers).status_code == status
        assert http.get("/health").json() == {"status": "ok", "needs_key": True}


@pytest.mark.parametrize(
    "send", [bytes, lambda body: iter([body[:600], body[600:]])], ids=["sized", "chunked"]
)
def test_an_oversized_body_gets_413(guarded_url, send):
    with client(guarded_url, headers={"X-API-Key": "s3cret"}) as http:
        assert http.post("/tag", content=send(b'{"text": ""}'.ljust(1000))).status_code == 200
        assert http.post("/tag", content=send(b'{"text": ""}'.ljust(1001))).status_code == 413


def test_metrics_count_requests(http):
    from prometheus_client.parser import text_string_to_metric_families

    def counts():
        families = text_string_to_metric_families(http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return {s.labels["status"]: s.value for s in samples if s.name == "mingshi_requests_total"}

    before = counts()
    http.post("/tag", json={"text": TEXT})
    http.post("/tag", json={})
    assert [counts()[status] - before.get(status, 0) for status in ("200", "422")] == [1, 1]


def test_shutdown_answers_the_request_in_hand_and_no_text_is_logged(launch):
    body = json.dumps({"text": TEXT}).encode()
    with launch() as (url, process), client(url) as http:
        http.post("/tag?text=private", json={"text": "private", "private": 1})
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as connection:
            connection.sendall(b"POST /tag HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(body))
            while 'mingshi_waiting{lane="short"} 1' not in http.get("/metrics").text:
                time.sleep(0.01)
            process.send_signal(signal.SIGTERM)
            time.sleep(0.3)
            connection.sendall(body)
            assert "青禾科技" in connection.makefile(encoding="utf-8").read()
        assert (process.wait(30), process.stdout.read()) == (0, "")


def test_a_taken_port_an_empty_host_and_an_empty_key_are_refused(cli, url, monkeypatch, tmp_path):
    awkward.trained().save(model := tmp_path / "model")
    serve = ["serve", "-m", model, "--port", httpx.URL(url).port]
    assert "Choose another --host or --port" in cli(*serve).err
    assert "--host is empty" in cli(*serve, "--host", "").err
    monkeypatch.setenv("MINGSHI_API_KEY", "")
    assert "the API key is empty" in cli(*serve).err


def test_schemathesis_finds_no_fault(url, tmp_path):
    pytest.importorskip("schemathesis")
    options = ["--checks", "all", "--max-examples", "60", "--seed", "0"]
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
    run = subprocess.run(
        [*command, f"{url}/openapi.json", *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0 and "Tested: 3" in run.stdout, run.stdout + run.stderr
