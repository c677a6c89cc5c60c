import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from mingshi.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora. Tests that need it are skipped unless MINGSHI_DATA names one."""
    if not os.environ.get("MINGSHI_DATA"):
        pytest.skip("MINGSHI_DATA is not set")
    return Path(os.environ["MINGSHI_DATA"])


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd, monkeypatch):
    """Run `mingshi ARGUMENTS...` in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mingshi", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capfd.readouterr())

    return run
