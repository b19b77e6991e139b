"""Hold the CUDA emulator against a real GPU, and print the comparison as Markdown.

Its counts are compared with Nsight Compute's, and its verdicts with compute-sanitizer's. It needs
both of those, and leave to read the GPU's counters.
"""

import csv
import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from labs.kit import checking
from labs.kit.child.cuda.report import Report
from labs.kit.exercise import Exercise
from labs.tiling import LAB
from labs.tiling.totals import Field, total
from tools.project import ROOT

LAUNCH = (sys.executable, "-m", "tools.bare_launch")
PASSES = "memory_l1_wavefronts_shared"
# The emulator's total, and the metrics that add up to the same thing, each with its sign.
COUNTS: dict[str, tuple[Field, dict[str, bool], dict[str, int]]] = {
    "Global requests": (
        "requests",
        {"shared": False},
        {f"l1tex__t_requests_pipe_lsu_mem_global_op_{op}.sum": 1 for op in ("ld", "st")},
    ),
    "Sectors": (
        "cost",
        {"shared": False},
        {f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum": 1 for op in ("ld", "st")},
    ),
    "Shared passes": ("cost", {"shared": True}, {PASSES: 1}),
    "Conflicts": ("conflicts", {}, {PASSES: 1, f"{PASSES}_ideal": -1}),
}
SANITIZERS = ("memcheck", "racecheck", "synccheck")


@dataclass(frozen=True)
class Trial:
    """A kernel, on the first case in which the emulator finds a fault, or else on the last."""

    name: str
    exercise: Exercise
    file: Path
    case: int
    verdict: str
    report: Report | None  # of the last case that ran to its end

    @property
    def arguments(self) -> list[str]:
        return [str(self.file), self.exercise.name, str(self.case)]


def emulated(name: str, exercise: Exercise, source: str, folder: Path) -> Trial | None:
    """None if it does not compile, or would never end."""
    cases = checking.cases_of(exercise, checking.CHECK_SEED)
    outcome = checking.run_cases(LAB, exercise, source, cases)
    facts = outcome.failure.facts if outcome.failure else {"fault": "none"}
    # Part of a warp in a `wmma` call can hang a real GPU too.
    if facts.get("fault") in (None, "endless", "stack", "part_of_warp"):
        return None
    where = ""
    if facts.get("array"):
        where = "shared" if facts["shared"] else "global"
    file = folder / f"{exercise.name}-{name}.cu"
    file.write_text(source, encoding="utf-8")
    case = min(len(outcome.observed), len(cases) - 1)
    report = outcome.observed[-1] if outcome.observed else None
    return Trial(name, exercise, file, case, f"{facts['fault']} {where}".strip(), report)


def trials(folder: Path) -> list[Trial]:
    answers = importlib.import_module("tests.tiling.answers").ANSWERS
    found = []
    for exercise in LAB.exercises:
        solution = LAB.solution(exercise)
        sources = {"solution": solution, "starter": LAB.starter(exercise)}
        sources |= {each.name: each.source(solution) for each in answers[exercise.name]}
        found += [emulated(name, exercise, source, folder) for name, source in sources.items()]
    return [trial for trial in found if trial]


def _run(*command: str) -> str:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=240)
    return done.stdout + done.stderr


def print_counts(chosen: list[Trial]) -> None:
    metrics = ",".join({name for *_, names in COUNTS.values() for name in names})
    flags = ("--clock-control", "none", "--csv", "--page", "raw", "--print-units", "base")
    words = [word for trial in chosen for word in trial.arguments]
    output = _run("ncu", *flags, "--metrics", metrics, *LAUNCH, *words)
    table = csv.DictReader(line for line in output.splitlines() if line.startswith('"'))
    rows = [row for row in table if row["ID"]]
    if len(rows) != len(chosen):
        sys.exit(f"Nsight Compute failed:\n{output[-3000:]}")
    print(f"| Kernel | {' | '.join(COUNTS)} |\n|---|{'--:|' * len(COUNTS)}")
    for trial, row in zip(chosen, rows, strict=True):
        assert trial.report is not None
        cells = []
        for field, wanted, names in COUNTS.values():
            ours = total(trial.report, field, **wanted)
            theirs = round(sum(names[name] * float(row[name].replace(",", "")) for name in names))
            cells.append(f"{ours:,}" if ours == theirs else f"{ours:,} ({theirs:,})")
        starter = ", starter" if trial.name == "starter" else ""
        print(f"| `{trial.exercise.name}`{starter} | {' | '.join(cells)} |", flush=True)


def sanitized(trial: Trial) -> str:
    """The first tool that finds anything."""
    for tool in SANITIZERS:
        output = _run("compute-sanitizer", "--tool", tool, *LAUNCH, *trial.arguments)
        if re.search(r"Invalid __|Race reported|Barrier error|[Mm]isaligned|Out-of-range", output):
            return tool
        if "Launched." not in output:
            raise RuntimeError(f"{tool} failed on {trial.file.name}:\n{output[-3000:]}")
    return "nothing"


def print_verdicts(every: list[Trial]) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pairs = list(zip(every, pool.map(sanitized, every), strict=True))
    print("\n| The emulator finds | compute-sanitizer finds | Kernels |\n|---|---|--:|")
    for (ours, theirs), count in sorted(Counter((t.verdict, tool) for t, tool in pairs).items()):
        print(f"| {ours} | {theirs} | {count} |")
    for trial, tool in pairs:
        if (trial.verdict == "none") != (tool == "nothing"):
            print(f"\n{trial.file.stem}: {trial.verdict}, against {tool}.", end="")


def main() -> None:
    if missing := [name for name in ("ncu", "compute-sanitizer") if shutil.which(name) is None]:
        sys.exit(f"This needs {missing[0]}, from the CUDA toolkit, and an NVIDIA GPU.")
    with tempfile.TemporaryDirectory() as folder:
        every = trials(Path(folder))
        print_counts(
            [
                trial
                for trial in every
                if trial.name == "solution" or trial.file.stem == "bank_conflicts-starter"
            ]
        )
        print_verdicts(every)


if __name__ == "__main__":
    main()
