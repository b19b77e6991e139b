import pytest

from labs.kit.lab import find_lab
from labs.kit.storage.starting import start
from labs.kit.storage.workfolder import WorkFolder
from labs.kit.workspace import Workspace


@pytest.mark.parametrize("name", ["program_ids", "autotune"])
def test_debug_sums_up_each_launch(tmp_path, name):
    lab = find_lab("triton_matmul")
    work, exercise = WorkFolder(tmp_path, lab), lab.exercise(name)
    start(work)
    work.file(exercise).write_text(lab.solution(exercise).replace("tl.dot(a,", "tl.dot(-a,"))
    shown = str(Workspace(lab, tmp_path).debug(name))
    assert "A launch on a grid of (" in shown and "loads of `a`: blocks = " in shown
    assert "box" not in shown
