"""A learner's day in a real Jupyter kernel."""

import shutil

import nbclient
import nbformat

from labs.grading import uploads
from labs.kit.errors import STOPPED
from labs.kit.storage.workfolder import WorkFolder
from labs.timing import LAB
from tools.project import chapter

POINTS = sum(exercise.max_points for exercise in LAB.exercises)


def run_all(notebook, folder):
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    (output,) = notebook.cells[-1].outputs  # shown once, though it is also the cell's value
    return output.data["text/plain"]


def test_the_notebook_alone_holds_the_work(tmp_path, monkeypatch):
    notebook = nbformat.read(chapter(LAB), 4)
    wanted = ("setup", "question synchronize", "exercise synchronize", "exercise warm_up")
    notebook.cells = [
        cell for cell in notebook.cells if cell.metadata.get("generated") in wanted
    ] + notebook.cells[-1:]
    untouched = run_all(notebook, tmp_path)
    assert f"0 of {POINTS} points. Next: predict" in untouched

    for cell in notebook.cells:
        magic = cell.source.partition("\n")[0]
        cell.source = cell.source.replace('"?"', '"704 µs"')
        if magic.endswith("synchronize.py"):
            cell.source = f"{magic}\n{LAB.solution(LAB.exercise('synchronize'))}"
        if magic.endswith("warm_up.py"):
            cell.source = f"{magic}\nimport os\nos.abort()\n"
    first = run_all(notebook, tmp_path)
    assert f"2 of {POINTS} points" in first and "line 3 of the cell:  os.abort()" in first

    shutil.rmtree(tmp_path / "work")
    assert run_all(notebook, tmp_path) == first

    # A second day, on a new disk: only the set-up and the last cell are run.
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    second_day = nbformat.v4.new_notebook(cells=[notebook.cells[0], notebook.cells[-1]])
    shutil.rmtree(tmp_path / "work")
    blind = run_all(second_day, tmp_path)
    assert f"0 of {POINTS} points" in blind and "in an earlier runtime" in blind
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    (upload,) = uploads.find(tmp_path / "mine.ipynb")
    assert upload.works[0].attempts["synchronize"].claimed == 2

    shutil.rmtree(tmp_path / "work")
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "mine.ipynb"))  # as JupyterLab sets it
    assert run_all(second_day, tmp_path) == first
    assert (
        "notebook: `synchronize`, `warm_up`." in second_day.cells[0].outputs[0].data["text/plain"]
    )


def test_a_deleted_folder_and_the_stop_button_get_no_traceback(tmp_path):
    endless = "import os, signal\nos.kill({pid}, signal.SIGINT)\nwhile True: pass"
    sources = [
        "import os, shutil\nfrom labs import timing as lab\nlab.setup(student='ada')",
        "shutil.rmtree('work')",
        "%%writefile work/timing/warm_up.py\nmine = 1",
        f"open('work/timing/synchronize.py', 'w').write({endless!r}.format(pid=os.getpid()))",
        "lab.check()",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    resources = {"metadata": {"path": tmp_path}}
    nbclient.NotebookClient(notebook, resources=resources, allow_errors=True).execute()
    assert (tmp_path / "work/timing/warm_up.py").read_text() == "mine = 1\n"
    assert WorkFolder(tmp_path / "work", LAB).identity().student == "ada"
    left, error = notebook.cells[-1].outputs
    assert "data-labs-receipt" in left.data["text/html"] and error.traceback == [STOPPED]
