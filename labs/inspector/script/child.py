"""The child's side: run the script, and send back what was found."""

import atexit
import faulthandler
import math
import os
import signal
import threading
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from labs.inspector.findings import CannotRun, Findings, Request
from labs.inspector.script.execution import execute, exit_fault
from labs.kit.child import processes

PROGRESS_SECONDS = 0.1


class _Parent:
    def __init__(self, pipe: Connection, findings: Findings) -> None:
        self._pipe = pipe
        self._findings = findings
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._launches_sent = 0
        self._last_progress = -math.inf

    @property
    def is_ours(self) -> bool:
        """False in a process that the script has forked."""
        return os.getpid() == self._pid

    def send(self, *message: object) -> None:
        if self.is_ours:
            with self._lock:
                self._pipe.send(message)

    def progress(self, what: str, done: float | None) -> None:
        if time.monotonic() - self._last_progress > PROGRESS_SECONDS:
            self._last_progress = time.monotonic()
            launches = self._findings.launches[self._launches_sent :]
            self._launches_sent += len(launches)
            self.send("progress", what, done, launches)


def main(descriptor: str, stack: str) -> None:
    processes.die_with_parent()
    dump = Path(stack).open("w")  # noqa: SIM115 (it is written as the process dies)
    faulthandler.enable(dump, all_threads=False)
    faulthandler.register(signal.SIGTERM, dump, chain=True)
    pipe = Connection(int(descriptor))
    file, arguments, ranks, chip = pipe.recv()
    findings = Findings()
    parent = _Parent(pipe, findings)
    request = Request(file, arguments, ranks, chip, parent.progress)
    # The first to be registered runs last, so the script's own handlers have printed by then.
    atexit.register(parent.send, "finished", findings)
    parent.progress(file.name, None)
    try:
        if ranks is None:
            _report_sudden_exits(parent, findings, str(file.resolve()))
            execute(request, findings)
        else:
            from labs.inspector.script import torchrun  # which loads torch

            torchrun.execute_on_ranks(request, findings)
    except CannotRun as refusal:
        parent.send("refused", str(refusal), refusal.line)


def _report_sudden_exits(parent: _Parent, findings: Findings, path: str) -> None:
    real_exit = os._exit

    def report_and_exit(status: int) -> NoReturn:
        if status:
            lines = [frame.lineno for frame in traceback.extract_stack() if frame.filename == path]
            findings.faults.append(exit_fault(status, lines[-1] if lines else None))
        parent.send("finished", findings)
        real_exit(status)

    os._exit = report_and_exit
