"""The parent's side: start the script's process, pass on its progress, and leave nothing behind."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass, field
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from labs.inspector.findings import CannotRun, Fault, Findings, Request
from labs.kit.child.environment import child_environment, python_command
from labs.kit.quantities import BYTES, MIB, show

POLL_SECONDS = 0.2
OUTPUT_BYTES = 64 * MIB
MEMORY_SHARE = 0.8  # of what is free when the script starts
NO_DEVICE = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
SETTINGS = {"PYTHONUNBUFFERED": "1", "MPLBACKEND": "agg"}  # `plt.show()` would wait for ever


@dataclass
class _Heard:
    """What the child has sent so far."""

    findings: Findings = field(default_factory=Findings)
    finished: bool = False
    refusal: tuple[str, int | None] | None = None


def run(request: Request) -> Findings:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        stack = Path(folder, "stack")
        heard, exit_code = _supervise(request, output, stack)
        printed = output.read_text(encoding="utf-8", errors="replace")
        last_line = _last_line(stack, request.file)
    if exit_code == -signal.SIGKILL and not heard.finished and not heard.refusal:
        heard.refusal = ("The system killed the script, as it does when memory runs short.", None)
    if heard.refusal:
        message, line = heard.refusal
        raise CannotRun(message, line or last_line, printed)
    if not heard.finished:
        how = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
        heard.findings.faults.append(Fault("crash", last_line, f"The process crashed: {how}."))
    heard.findings.output = printed
    return heard.findings


def _supervise(request: Request, output: Path, stack: Path) -> tuple[_Heard, int]:
    ours, theirs = Pipe()
    with ours, theirs, output.open("wb") as printed:
        child = subprocess.Popen(
            python_command("labs.inspector.script.child", str(theirs.fileno()), str(stack)),
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
            pass_fds=[theirs.fileno()],
            env=child_environment() | NO_DEVICE | SETTINGS,
            start_new_session=True,  # Ctrl-C reaches us alone, and we end the whole session
        )
        try:
            theirs.close()
            ours.send((request.file, request.arguments, request.ranks, request.chip))
            heard = _listen(request, child, ours, output)
        finally:
            _kill(child)
    return heard, child.returncode


def _listen(
    request: Request, child: subprocess.Popen[bytes], pipe: Connection, output: Path
) -> _Heard:
    heard = _Heard()
    memory = int(MEMORY_SHARE * psutil.virtual_memory().available)
    while not heard.finished and not heard.refusal:
        has_ended = child.poll() is not None
        if pipe.poll(POLL_SECONDS):
            try:
                _receive(request, pipe, heard)
            except (EOFError, OSError):
                child.wait()
                break
        elif has_ended:  # and a process that it forked holds the pipe open
            break
        if not heard.finished and (reason := _past_a_limit(child, output, memory)):
            heard.refusal = (reason, None)
            child.send_signal(signal.SIGTERM)  # it writes out its stack first
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(timeout=1)
    return heard


def _receive(request: Request, pipe: Connection, heard: _Heard) -> None:
    match pipe.recv():
        case ("progress", what, done, launches):
            heard.findings.launches += launches  # all that we will have, should it crash
            request.progress(what, done)
        case ("refused", message, line):
            heard.refusal = (message, line)
        case ("finished", findings):
            heard.findings = findings
            heard.finished = True


def _past_a_limit(child: subprocess.Popen[bytes], output: Path, memory: int) -> str | None:
    if output.stat().st_size > OUTPUT_BYTES:
        return f"The script was stopped after printing {show(OUTPUT_BYTES, BYTES)}."
    with contextlib.suppress(psutil.Error):
        if psutil.Process(child.pid).memory_info().rss > memory:
            return (
                f"The script was stopped after taking {show(memory, BYTES)}, which is most of "
                "this machine's free memory. Make its arrays smaller."
            )
    return None


def _kill(child: subprocess.Popen[bytes]) -> None:
    descendants = []
    with contextlib.suppress(psutil.Error):
        descendants = psutil.Process(child.pid).children(recursive=True)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    for process in descendants:  # some may have left the group
        with contextlib.suppress(psutil.Error):
            process.kill()
    child.wait()


def _last_line(stack: Path, file: Path) -> int | None:
    """Read faulthandler's dump, which lists the innermost call first."""
    dump = stack.read_text(errors="replace") if stack.exists() else ""
    name = file.name.encode("ascii", "backslashreplace").decode()
    found = re.search(rf'/{re.escape(name)}", line (\d+)', dump)
    return int(found[1]) if found else None
