"""How long `labs grade` takes on made-up classes, on this machine. Prints a Markdown table."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from labs.grading import sample
from labs.kit.lab import Lab, all_labs, find_lab
from labs.kit.measure.backend import cpu_name
from tools.peak_memory import run_and_watch


def measure(lab: Lab, size: int) -> str:
    """No two learners in a sample have the same code, so none is spared a check."""
    with tempfile.TemporaryDirectory() as name:
        sample.generate(lab, size, Path(name))
        download, roster, assignment = sample.FILES
        command = [sys.executable, "-m", "labs", "grade", download, "--out", "graded"]
        command += ["--roster", roster, "--assignment", assignment]
        start = time.perf_counter()
        peaks = run_and_watch(command, cwd=name, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
    memory = f"{peaks.own / 1e6:.0f} | {peaks.tree / 1e6:.0f}"
    checked = size - sum(size >= place for place in (sample.CUT_OFF, sample.ABSENT))
    return f"| `{lab.name}` | {size:,} | {seconds:.0f} | {seconds / checked:.2f} | {memory} |"


def main(
    names: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    size: Annotated[list[int] | None, typer.Option(help="By default 12. May be repeated.")] = None,
) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    print(f"{cpu_name()}, {os.cpu_count()} cores, one run each.\n")
    print("| Lab | Learners | Seconds | Seconds each | Grader, MB | In all, MB |")
    print("|---|---|---|---|---|---|")
    for lab in map(find_lab, names) if names else all_labs():
        for learners in size or [12]:
            print(measure(lab, learners), flush=True)


if __name__ == "__main__":
    typer.run(main)
