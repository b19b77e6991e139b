"""Start a built program with its plan, and read what its runtime reports."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from labs.kit.child.cuda.building import Program

Row = tuple[str, int, int, int]  # a line of the plan, which runtime/plan.h reads
Record = dict[str, Any]  # one of runtime/report.h's, whose `record` says which


def run(
    program: Program, rows: Iterable[Row], arguments: Sequence[str] = (), **options: Any
) -> Iterator[Record]:
    """The records as they come, and last an `exit` with its `code`. `options` are `Popen`'s.

    The runtime labels its arrays in order: those in `rows`, and then the program's variables.
    """
    rows = [*rows, *((each.space, each.place, each.bytes, 0) for each in program.variables)]
    rows += [("flag", offset, 0, 0) for offset in program.flags]
    ours, theirs = os.pipe()
    with tempfile.NamedTemporaryFile("w") as plan, os.fdopen(ours, errors="replace") as report:
        plan.write("".join(" ".join(map(str, row)) + "\n" for row in rows))
        plan.flush()
        settings = {"EMULATOR_PLAN": plan.name, "EMULATOR_REPORT": str(theirs)}
        try:
            process = subprocess.Popen(
                [program.executable, *arguments],
                stdin=subprocess.DEVNULL,
                env=os.environ | settings,
                pass_fds=[theirs],
                **options,
            )
        finally:
            os.close(theirs)
        try:
            yield from (json.loads(line) for line in report if line.endswith("\n"))
            yield {"record": "exit", "code": process.wait()}
        finally:
            process.kill()
            process.wait()
