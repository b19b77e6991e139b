"""Watch one child until it finishes or passes a limit, and say where it was."""

import contextlib
import os
import re
import selectors
import signal
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from labs.kit.child import processes, wire
from labs.kit.child.outcome import KILLED, Failure, Frame

FLOOD_BYTES = 2**20
RESULT_BYTES = 64 * 2**20
SHOWN_CHARACTERS = 2000
POLL_SECONDS = 0.05


class ParentGone(Exception):
    """Nobody is waiting for the answer any more."""


class _Pipes:
    """Everything read so far from the child's pipes."""

    def __init__(self, fds: dict[str, int], parent_fd: int) -> None:
        self.data = {name: bytearray() for name in fds}
        self._selector = selectors.PollSelector()
        for name, fd in (*fds.items(), ("parent", parent_fd)):
            self._selector.register(fd, selectors.EVENT_READ, name)

    def read(self, seconds: float) -> bool:
        """Wait up to `seconds` for more, and say whether any pipe had news."""
        ready = self._selector.select(seconds)
        for key, _ in ready:
            if key.data == "parent":  # it sends nothing while it waits, so this is its end
                raise ParentGone
            chunk = os.read(key.fd, 2**16)
            self.data[key.data] += chunk
            if not chunk:
                self._selector.unregister(key.fd)
        return bool(ready)

    def drain(self, patience: float) -> None:
        deadline = time.monotonic() + 0.5
        while self.read(patience) and time.monotonic() < deadline:
            pass

    def ignore(self, fd: int) -> None:
        with contextlib.suppress(KeyError):
            self._selector.unregister(fd)


def supervise(
    pid: int, request: dict[str, Any], file: Path, fds: dict[str, int], parent_fd: int
) -> dict[str, Any]:
    """Returns the fields of an `Outcome`, as plain data."""
    pipes = _Pipes(fds, parent_fd)
    kind, message = _wait(pid, request, pipes)
    if kind in ("timeout", "memory", "output"):
        pipes.ignore(fds["output"])
        pipes.ignore(fds["results"])  # the signal may wake it, but too late is too late
        os.kill(pid, signal.SIGUSR1)  # the child answers with its stack
        pipes.drain(patience=0.2)
    else:
        pipes.drain(patience=0)

    reply: dict[str, Any] = {"loaded": False, "seen": [], "failure": None}
    for line in pipes.data["results"].splitlines():
        with contextlib.suppress(ValueError, TypeError, KeyError):  # a line cut off by a crash
            name, value = wire.decode(bytes(line))
            reply[name] = [*reply["seen"], value] if name == "seen" else value
    if reply["failure"] is None and len(reply["seen"]) < len(request["cases"]):
        frames = _frames(pipes.data["stack"].decode(errors="replace"), file)
        reply["failure"] = asdict(Failure(kind, message, frames))
    return reply | {"output": _shorten(pipes.data["output"].decode(errors="replace"))}


def _wait(pid: int, request: dict[str, Any], pipes: _Pipes) -> tuple[str, str]:
    """How the child ended: a kind of failure and its message, in case it had not finished."""
    started = polled = time.monotonic()
    baseline = psutil.Process().memory_info().rss
    while True:
        pipes.read(POLL_SECONDS / 5)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return _ending(os.waitstatus_to_exitcode(status))
        if len(pipes.data["output"]) > FLOOD_BYTES or len(pipes.data["results"]) > RESULT_BYTES:
            return "output", "Your code was stopped after printing 1 MiB. Is a `print` in a loop?"
        if time.monotonic() - started > request["seconds"]:
            return "timeout", _too_slow(request["seconds"])
        if time.monotonic() - polled > POLL_SECONDS:
            polled = time.monotonic()
            if processes.memory_above(baseline) > request["memory_bytes"]:
                limit = f"{request['memory_bytes'] / 2**30:g} GiB"
                return "memory", f"Your code was stopped after taking {limit} of memory."


def _too_slow(seconds: float) -> str:
    """We cannot tell an endless loop from a slow machine, so we blame neither."""
    return (
        f"Your code was still running after {seconds:g} s. If no loop in it is endless, this "
        f"machine may just be slow: set `LABS_TIME_LIMIT={4 * seconds:g}` (in a notebook, "
        f"`%env LABS_TIME_LIMIT={4 * seconds:g}`) and check again."
    )


def _ending(code: int) -> tuple[str, str]:
    if code >= 0:
        return "exit", "Your code ended the process before the check had finished."
    if code == -signal.SIGKILL:  # no fault in a program raises this one
        return "killed", KILLED
    return "crash", f"Your code crashed the process: {signal.strsignal(-code)}."


def _frames(dump: str, file: Path) -> list[Frame]:
    """Read faulthandler's dump, which lists the innermost call first."""
    found = re.findall(r'File "(.*)", line (\d+) in (.*)', dump)
    # It escapes non-ASCII paths, so match on the last two parts, which we chose.
    ours = f"{file.parent.name}/{file.name}"
    return [Frame(path, int(line), name, path.endswith(ours)) for path, line, name in found[::-1]]


def _shorten(text: str) -> str:
    if len(text) <= SHOWN_CHARACTERS:
        return text
    half = SHOWN_CHARACTERS // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"
