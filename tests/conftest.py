import gc
import os
import shutil
import signal
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# The workers fill the cores already, and threads that spin for one only slow the others.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Each full collection sweeps TensorFlow's million objects, so they are made rare.
gc.set_threshold(50_000)

# A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def _needed(path, what):
    """An outside resource: optional in a plain clone, required in CI."""
    if path is None or not Path(path).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is absent")
    return Path(path)


@pytest.fixture(scope="session")
def shared_data():
    return _needed(ROOT.parent / "shared" / "data", "the outside data folder")


@pytest.fixture(scope="session")
def golly():
    """The folder where Golly keeps its Patterns and Rules; `bgolly` is on the path."""
    _needed(shutil.which("bgolly"), "bgolly")
    return _needed("/usr/share/golly", "Golly's collection")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty current folder but for a copy of `specs/`."""
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True, scope="session")
def kernels_from_the_start():
    """Or else which tests reach a kernel would depend on the order that they run in."""
    from cadsl.engine.native import backend

    backend._short_jobs = backend.ShortJobs(seconds=0)
