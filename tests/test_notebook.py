"""A learner's day in a real Jupyter kernel."""

import shutil

import nbclient
import nbformat

from labs.kit import receipt
from labs.kit.desk import Desk
from labs.kit.workfolder import WorkFolder
from labs.timing import LAB
from tools.project import chapter


def run_all(notebook, folder):
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    (output,) = notebook.cells[-1].outputs  # shown once, though it is also the cell's value
    return output.data["text/plain"]


def test_the_notebook_alone_holds_the_work(tmp_path):
    notebook = nbformat.read(chapter(LAB), 4)
    wanted = ("setup", "question synchronize", "exercise synchronize", "exercise warm_up")
    notebook.cells = [
        cell for cell in notebook.cells if cell.metadata.get("generated") in wanted
    ] + notebook.cells[-1:]
    untouched = run_all(notebook, tmp_path)
    assert "0 of 16 points. Next: predict" in untouched

    for cell in notebook.cells:
        magic = cell.source.partition("\n")[0]
        cell.source = cell.source.replace('"?"', '"704 µs"')
        if magic.endswith("synchronize.py"):
            cell.source = f"{magic}\n{LAB.solution(LAB.exercise('synchronize'))}"
        if magic.endswith("warm_up.py"):
            cell.source = f"{magic}\nimport os\nos.abort()\n"
    first = run_all(notebook, tmp_path)
    assert "2 of 16 points" in first and "line 3 of the cell:  os.abort()" in first

    shutil.rmtree(tmp_path / "work")
    assert run_all(notebook, tmp_path) == first

    restored = WorkFolder(tmp_path / "restored", LAB)
    receipt.restore(receipt.in_notebook(notebook), restored)
    assert Desk(LAB, restored.root).check().points == 2
