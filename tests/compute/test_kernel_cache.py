"""Compiled kernels on disk: where they are kept, when they are trusted, and what a first run says."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import pytest

import mingshi
from mingshi.compute import kernel_cache

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it sets POSIX permissions")

SOURCE = """
from mingshi.compute.jit import kernel
{constant}

@kernel
def add(x):
    return x + STEP
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Call a newly defined kernel, as a new process would. Return its result, and whether it was compiled."""
    for name in ("chosen", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "chosen"))
    monkeypatch.setattr(numba.config, "reload_config", lambda: None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))

    def call(x=1, step=1):
        kernel_cache._announce_compiling.cache_clear()
        (tmp_path / "adding.py").write_text(SOURCE.format(constant="from os import _step as STEP"))
        monkeypatch.setattr(os, "_step", step, raising=False)
        add = runpy.run_path(str(tmp_path / "adding.py"), run_name=__name__)["add"]
        return add(x), bool(add.stats.cache_misses)

    return call


def test_each_signature_is_compiled_once_and_only_the_first_run_says_so(run, capsys):
    assert [run(1), run(0.5), run(1), run(0.5)] == [(2, True), (1.5, True), (2, False), (1.5, False)]
    assert capsys.readouterr().err.count("mingshi is compiling") == 1


def test_a_constant_from_another_file_is_not_kept_past_its_change(run):
    assert [run(step=1), run(step=5)] == [(2, True), (6, True)]


@pytest.mark.parametrize("size", [0, 100])
def test_a_file_cut_short_is_replaced(run, tmp_path, size):
    run()
    (kept,) = (tmp_path / "chosen" / "mingshi").iterdir()
    os.truncate(kept, size)
    assert [run(), run()] == [(2, True), (2, False)]


def test_a_file_that_others_can_write_is_not_loaded(run, tmp_path):
    run()
    next((tmp_path / "chosen" / "mingshi").iterdir()).chmod(0o666)
    assert [run(), run()] == [(2, True), (2, False)]


@pytest.mark.parametrize("mode", [0o775, 0o757, 0o1777])
def test_a_folder_that_others_can_write_gives_way_to_a_private_one(run, tmp_path, mode):
    run()
    (tmp_path / "chosen" / "mingshi").chmod(mode)
    assert [run(), run()] == [(2, True), (2, False)]
    assert len(list((tmp_path / "temporary").glob("mingshi-kernels-*/*"))) == 1


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a folder away")
def test_a_folder_of_another_user_is_not_loaded(run, tmp_path):
    run()
    os.chown(tmp_path / "chosen" / "mingshi", 54321, -1)
    assert run() == (2, True)


def test_with_nowhere_to_write_every_run_compiles_and_names_the_remedy(run, tmp_path, capsys):
    for name in ("chosen", "temporary"):
        (tmp_path / name).rmdir()
        (tmp_path / name).touch()
    assert [run(), run()] == [(2, True), (2, True)]
    assert capsys.readouterr().err.count("set NUMBA_CACHE_DIR") == 2


def test_first_runs_started_together_from_a_read_only_install(tmp_path):
    package = tmp_path / "site" / "mingshi"
    shutil.copytree(Path(mingshi.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Files stand in the way of these folders, since permissions would not stop root.
    for blocked in (package / "compute" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    home = str(tmp_path / "home")
    environment = {"PYTHONPATH": str(package.parent), "HOME": home, "TMPDIR": str(tmp_path)}
    model = Path(__file__).parents[1] / "neural" / "softlexicon-1.mingshi"

    def start():
        command = [sys.executable, "-m", "mingshi", "tag", "-m", model, "柳知远加入了青禾科技。"]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    firsts = [process.communicate() for process in [start(), start()]]
    out, err = start().communicate()
    assert [e["text"] for e in json.loads(out)["entities"]] == ["柳知远", "青禾科技"]
    assert [first for first, _ in firsts] == [out, out]
    assert b"mingshi is compiling" in b"".join(said for _, said in firsts)
    assert err == b""
    assert any(tmp_path.glob("mingshi-kernels-*/*viterbi*"))
