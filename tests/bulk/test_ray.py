"""These start a real Ray, on loopback only."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import awkward
import pytest

from mingshi import bulk

ray = pytest.importorskip("ray")
psutil = pytest.importorskip("psutil")


def test_a_wrong_address_is_refused_at_once(tag):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = tag("text", "--engine", "ray", "--ray-address", f"127.0.0.1:{closed.getsockname()[1]}")
    assert outcome.status == 1 and "cannot join this Ray cluster" in outcome.err


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from mingshi.bulk.ray_engine import connected

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))  # Ray keeps its token there.
        with connected(cores=2):
            yield ray.get_runtime_context().gcs_address


def test_a_killed_worker_loses_no_row(cluster, large, tmp_path, monkeypatch):
    from mingshi.bulk import ray_engine

    def doomed(work):
        def run(chunk):
            if chunk.first > 1000 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return work(chunk)

        return run

    on_ray = ray_engine.on_ray
    monkeypatch.setattr(ray_engine, "on_ray", lambda work, *rest: on_ray(doomed(work), *rest))
    monkeypatch.setattr(ray_engine, "_MAX_TASKS", 2)  # So that there is a second round.
    counts = bulk.tag_files(large, "ray.jsonl", awkward.trained(), engine="ray")
    assert int(Path("killed").read_text()) != os.getpid()
    assert counts == bulk.tag_files(large, "threads.jsonl", awkward.trained())
    for suffix in (".jsonl", ".jsonl.rejects.jsonl"):
        assert Path(f"ray{suffix}").read_bytes() == Path(f"threads{suffix}").read_bytes()


def test_the_command_joins_a_cluster_by_its_address(cluster, model):
    pq = pytest.importorskip("pyarrow.parquet")
    texts = awkward.texts(300)
    pq.write_table(pytest.importorskip("pyarrow").table({"text": texts}), "in.parquet")
    command = [sys.executable, "-m", "mingshi", "tag", "-m", model, "-i", "in.parquet", "-o", "out.parquet"]
    subprocess.run(
        [*command, "--scores", "--engine", "ray", "--ray-address", cluster], check=True, timeout=120
    )
    assert pq.read_table("out.parquet")["entities"].to_pylist() == awkward.expected(texts, scores=True)


def test_the_manuals_example_runs(cluster, model):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    pq.write_table(pa.table({"text": (texts := awkward.texts(20))}), "posts.parquet")
    manual = (Path(__file__).parents[2] / "docs" / "bulk.md").read_text("utf-8")
    [example] = [code for code in re.findall(r"(?s)```python\n(.*?)```", manual) if "import ray" in code]
    for name in ("posts.parquet", "tagged"):  # The workers were started in another folder.
        example = example.replace(f'"{name}"', repr(str(Path(name).resolve())))
    exec(example.replace("mingshi.load(", f"mingshi.load({str(model)!r}, "), {})
    found = {row["text"]: row["entities"] for row in pq.read_table("tagged").to_pylist()}
    assert found == dict(zip(texts, awkward.expected(texts), strict=True))


def test_ray_stays_on_loopback_and_starts_no_api_server(cluster):
    hosts, commands = set(), []
    for process in psutil.Process().children(recursive=True):
        try:
            commands += process.cmdline()
            hosts |= {end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end}
        except psutil.NoSuchProcess:
            continue
    assert hosts and hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not any(command.endswith("dashboard.py") for command in commands)
