"""Execute the chapters with the worked answers in place of the starters, as a learner would.

On a machine with an accelerator, each answer is also run there. It needs nbclient and ipykernel,
and no more of Jupyter. With no network, point LABS_MODEL at the folder from tools.random_llama.
"""

import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import nbformat
import typer
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from traitlets.config import Config

from labs.kit.errors import run_command
from labs.kit.lab import Lab, all_labs, find_lab
from labs.kit.storage import starting
from labs.kit.storage.workfolder import WorkFolder
from tools.project import chapter

ON_DEVICE = re.compile(r"on device (.*?) This never changes the grade")
WENT_WRONG = re.compile("did not run|wrong")


def solved(lab: Lab) -> NotebookNode:
    notebook = nbformat.read(chapter(lab), 4)
    for cell in notebook.cells:
        kind, _, name = cell.metadata.get("generated", "").partition(" ")
        if kind == "exercise" and cell.source.startswith("%%writefile"):
            cell.source = f"{cell.source.splitlines()[0]}\n{lab.solution(lab.exercise(name))}"
    return notebook


def run(lab: Lab) -> tuple[bool, str]:
    """Whether all went well, and what to say of it."""
    notebook = solved(lab)
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        starting.start(WorkFolder(Path(folder, "work"), lab), solved=True)  # for the predictions
        # Over TCP, another chapter's ranks can take a port between its choice and its use.
        sockets = Config(KernelManager={"transport": "ipc", "ip": str(Path(folder, "kernel"))})
        resources = {"metadata": {"path": folder}}
        try:
            NotebookClient(notebook, timeout=900, resources=resources, config=sockets).execute()
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            return False, f"{lab.name} stopped:\n{str(error)[-1500:]}"
    report = notebook.cells[-1].outputs[-1].data["text/plain"]
    points = sum(exercise.max_points for exercise in lab.exercises)
    if f"{lab.name}: {points} of {points} points" not in report:
        return False, report
    on_device = ON_DEVICE.findall(" ".join(report.split()))
    took = time.monotonic() - began
    summary = f"{lab.name}: full marks in {took:.0f} s, with {len(on_device)} runs on a device."
    return not any(map(WENT_WRONG.search, on_device)), "\n  ".join([summary, *on_device])


def main(
    names: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Above 1, the timings mean nothing.")] = 1,
) -> None:
    labs = list(map(find_lab, names)) if names else all_labs()
    failed = []
    with ThreadPoolExecutor(jobs) as pool:
        for lab, (went_well, said) in zip(labs, pool.map(run, labs), strict=True):
            print(said, flush=True)
            failed += [] if went_well else [lab.name]
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    run_command(main)
