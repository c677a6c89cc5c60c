"""Load `mingshi serve` with wrk on loopback, beside an empty FastAPI route. Needs wrk and psutil.

    python benchmarks/serving.py [--seconds 5] [--rounds 3]

The empty route is an async GET with no arguments and no body, under the same FastAPI and Uvicorn settings.
Each line is the round with the median ratio. Any error stops the run.
"""

import argparse
import json
import re
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import mingshi

EMPTY = """
import sys
from fastapi import FastAPI, Response
from mingshi.server import serve
app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})
@app.get("/empty")
async def empty():
    return Response()
serve(app, port=0, ready=lambda url: print(url, file=sys.stderr))
"""
SCRIPT = """
local requests, turn = {}, 0
function init()
  for body in io.lines(%s) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  turn = turn %% #requests + 1
  return requests[turn]
end
"""


@contextmanager
def started(*arguments: str) -> Iterator[tuple[str, psutil.Process]]:
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.findall(r"http://\S+", process.stderr.readline())[0], psutil.Process(process.pid)
        finally:
            process.terminate()


def wrk(url: str, seconds: int, connections: int, *options: str) -> tuple[float, str]:
    """Requests a second, and the median and 99th percentile of their latency."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--latency", *options, url]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    latency = "median {}, 99% {}".format(*re.findall(r"^\s+(?:50|99)%\s+(\S+)", report, re.MULTILINE))
    return float(re.findall(r"Requests/sec:\s+(\S+)", report)[0]), latency


@contextmanager
def long_documents(url: str, text: str) -> Iterator[list[int]]:
    """Keep sending one long document, and yield the answers' statuses."""
    body, statuses, done = json.dumps({"text": text}, ensure_ascii=False).encode(), [], threading.Event()

    def send() -> None:
        while not done.is_set():
            with urllib.request.urlopen(url, body) as response:
                response.read()
                statuses.append(response.status)

    (sender := threading.Thread(target=send)).start()
    try:
        yield statuses
    finally:
        done.set()
        sender.join()


def main(folder: Path, seconds: int, rounds: int) -> None:
    mingshi.train(mingshi.read("resume"), "crf-basic").save(folder / "model")
    texts = [document.text for document in mingshi.read("resume:test")]
    bodies = [json.dumps({"text": text}, ensure_ascii=False) for text in texts]
    (folder / "bodies").write_text("\n".join(bodies), "utf-8")
    (folder / "post.lua").write_text(SCRIPT % json.dumps(str(folder / "bodies")))
    post = ("-s", str(folder / "post.lua"))
    serve = ("-m", "mingshi", "serve", "-m", str(folder / "model"), "--port", "0")
    with started("-c", EMPTY) as (empty, _), started(*serve) as (url, server):
        for connections in (64, 10, 1):
            runs = [
                (
                    wrk(f"{empty}/empty", seconds, connections)[0],
                    *wrk(f"{url}/tag", seconds, connections, *post),
                )
                for _ in range(rounds)
            ]
            peer, own, latency = sorted(runs, key=lambda run: run[1] / run[0])[rounds // 2]
            print(
                f"{connections:2} connections: empty {peer:6,.0f}/s, /tag {own:6,.0f}/s, {own / peer:.0%}; "
                f"{latency}; {server.memory_info().rss / 1e6:.1f} MB"
            )
        with long_documents(f"{url}/tag", ("".join(texts) * 100)[:1_000_000]) as statuses:
            _, latency = wrk(f"{url}/tag", seconds, 1, *post)
        print(f"1 connection, beside {len(statuses)} documents of a million characters: {latency}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    with TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
