"""The engine for Ray Data. This process reads and writes, so the workers need no shared files."""

import logging
import os
import pickle
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any
from unittest import mock

from mingshi.bulk.engines import Deliver, Work
from mingshi.bulk.inputs.chunks import Chunk
from mingshi.errors import MingshiError, needs_extra

with needs_extra("bulk"):
    import pyarrow as pa
    import ray
    import ray.data
    from ray import cloudpickle

_CHUNKS_PER_TASK = 4
_TASKS_PER_CORE = 8  # In one data set. Ray Data cannot read from an iterator, so the input goes in rounds.
_MAX_TASKS = 512
_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_USAGE_DISABLED": "1"}
# Ray's switch for one machine. Without it, 127.0.0.1 is swapped for the address that routes to 8.8.8.8.
_ONE_MACHINE = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"


@contextmanager
def connected(address: str | None = None, cores: int | None = None) -> Iterator[None]:
    """Use the Ray that this process already has, or else the one at `address`, or else a private one."""
    if ray.is_initialized():
        yield
        return
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    with mock.patch.dict(os.environ, _QUIET):
        try:
            if address is None:
                with _on_loopback():
                    ray.init(
                        "local",
                        num_cpus=cores,
                        num_gpus=0,
                        resources={"TPU": 0},  # Detecting them would ask the cloud's metadata service.
                        include_dashboard=False,
                        _node_ip_address="127.0.0.1",
                        **quiet,
                    )
                    yield
            else:
                _join(address, quiet)
                yield
        finally:
            ray.shutdown()


@contextmanager
def _on_loopback() -> Iterator[None]:
    # Even with the dashboard and usage statistics off, Ray's API server asks three clouds' metadata services
    # where it is. Ray Data does not need that server, and Ray has no option to leave it out.
    with (
        mock.patch.dict(os.environ, {_ONE_MACHINE: "0"}),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _join(address: str, options: dict[str, Any]) -> None:
    if address.startswith("ray://"):
        raise MingshiError(
            "Ray Data does not work through ray://. Give the head's HOST:PORT, on one of its nodes."
        )
    try:
        host, _, port = address.rpartition(":")
        if host:  # Ray would try a wrong address for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, **options)
    except (OSError, OverflowError, ValueError, RuntimeError) as error:
        raise MingshiError(
            f"{address}: cannot join this Ray cluster ({error}). Check `ray status`."
        ) from error


def on_ray(work: Work, chunks: Iterable[Chunk], deliver: Deliver) -> None:
    """Ray runs a task again if its worker dies, and a task's pieces are delivered only once."""
    shared = ray.put(cloudpickle.dumps(work))
    chunks = iter(chunks)
    tasks = iter(lambda: list(islice(chunks, _CHUNKS_PER_TASK)), [])
    while blocks := [ray.put(_boxed(task)) for task in islice(tasks, _round_size())]:
        for outcome in _run_round(shared, blocks):
            if isinstance(outcome, MingshiError):
                raise outcome
            deliver(outcome)


def _round_size() -> int:
    return min(_TASKS_PER_CORE * max(int(ray.cluster_resources().get("CPU", 1)), 1), _MAX_TASKS)


def _run_round(shared: Any, blocks: list[Any]) -> Iterator[Any]:
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    dataset: Any = ray.data.from_arrow_refs(blocks)
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = False
    tagged = dataset.map_batches(_run_task, batch_size=None, batch_format="pyarrow", fn_args=([shared],))
    try:
        for box in tagged.iter_batches(batch_size=None, batch_format="pyarrow"):
            yield from _unboxed(box)
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise MingshiError(
            f"Ray failed ({cause}). Check that every node has this version of mingshi."
        ) from error


def _run_task(box: Any, shared: list[Any]) -> Any:
    work, outcomes = _loaded(shared[0]), []
    for chunk in _unboxed(box):
        try:
            piece = work(chunk)
            piece.data = bytes(piece.data)
            outcomes.append(piece)
        except MingshiError as error:
            outcomes.append(error)
    return _boxed(outcomes)


@lru_cache(1)
def _loaded(shared: Any) -> Any:
    """A worker loads the model once, not for each task."""
    return pickle.loads(ray.get(shared))


def _boxed(items: list[Any]) -> Any:
    return pa.table({"item": pa.array(map(pickle.dumps, items), pa.large_binary())})


def _unboxed(box: Any) -> Iterator[Any]:
    return (pickle.loads(item.as_buffer()) for item in box["item"])
