"""How long a learner waits for the kit itself, on this machine. Prints a Markdown table."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from labs.kit import checking
from labs.kit.lab import all_labs
from labs.kit.measure.backend import cpu_name
from labs.kit.storage import starting
from labs.kit.storage.workfolder import WorkFolder

RUNS = 5


def seconds(action: Callable[[], object]) -> float:
    """The median of several runs, after one that pays for imports and the disk cache."""
    samples = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        action()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples[1:])


def command(*arguments: str) -> Callable[[], object]:
    line = [sys.executable, "-m", "labs", *arguments]
    return partial(subprocess.run, line, check=True, capture_output=True)


def main() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed copy has its bytecode
    print(f"{cpu_name()}, {os.cpu_count()} cores, median of {RUNS} runs.\n")
    print("| What | Seconds | Aim |\n|---|---|---|")
    print(f"| `labs list` | {seconds(command('list')):.2f} | 0.5 |")
    with tempfile.TemporaryDirectory() as folder:
        for lab in all_labs():
            work = WorkFolder(Path(folder), lab)
            starting.start(work, solved=True)
            each = {e.name: seconds(partial(checking.check, work, e)) for e in lab.exercises}
            slowest = max(each, key=each.__getitem__)
            whole = seconds(command("check", lab.name, "--dir", folder))
            print(f"| `{lab.name}`: its slowest exercise, `{slowest}` | {each[slowest]:.2f} | 5 |")
            print(f"| `labs check {lab.name}`, imports included | {whole:.1f} | 20 |")


if __name__ == "__main__":
    main()
