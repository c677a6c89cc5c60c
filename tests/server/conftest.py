import os
import re
import subprocess
import sys
from contextlib import contextmanager

import awkward
import pytest

KEY = "s3cret"


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """Start `mingshi serve` on a free port, and yield its URL and its process."""
    pytest.importorskip("fastapi")
    model = tmp_path_factory.mktemp("server") / "tiny.mingshi"
    awkward.trained().save(model)

    @contextmanager
    def started(*options, **variables):
        command = [sys.executable, "-m", "mingshi", "serve", "-m", model, "--port", "0", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        with subprocess.Popen(command, env=os.environ | variables, **pipes) as process:
            try:
                first = process.stdout.readline()
                assert first.startswith("Ready at http://127.0.0.1:"), first
                yield re.findall(r"http\S+", first)[0], process
            finally:
                process.terminate()

    return started


@pytest.fixture(scope="session")
def url(launch):
    with launch() as (address, _):
        yield address


@pytest.fixture(scope="session")
def guarded_url(launch):
    with launch("--max-body", "1000", MINGSHI_API_KEY=KEY) as (address, _):
        yield address
