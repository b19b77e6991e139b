import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from labs.kit import machine
from labs.kit.lab import find_lab
from labs.kit.storage import starting
from labs.kit.storage.workfolder import WorkFolder

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def environment_put_back():
    """`setup()` sets variables, which the children of every later test would inherit."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(autouse=True)
def grade_without_the_gpu(monkeypatch):
    """The run on a device never changes a grade, and would take most of the tests' time."""
    monkeypatch.setattr(machine, "has_gpu", lambda: False)
    monkeypatch.setattr(machine, "has_tpu", lambda: False)


@pytest.fixture
def work(tmp_path):
    """A fresh work folder for the timing lab."""
    folder = WorkFolder(tmp_path / "work", find_lab("timing"))
    starting.start(folder)
    return folder


@pytest.fixture
def labs(tmp_path, monkeypatch):
    """Runs the real command in an empty folder."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")

    def run(*arguments):
        command = [sys.executable, "-m", "labs", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    return run


@pytest.fixture(scope="session")
def bubblewrap():
    if sys.platform != "linux":
        pytest.skip("the sandbox needs Linux")
    if shutil.which("bwrap") is None:
        pytest.fail("These tests need bubblewrap: sudo apt install bubblewrap")
