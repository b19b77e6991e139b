"""Fork torch.distributed ranks, and watch them until all have returned or none ever will.

The caller has imported torch, but has started no threads and opened no device.
"""

import contextlib
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any, Literal

import torch
import torch.distributed as dist

from labs.kit.child import messages, processes, stalls, wire
from labs.kit.child.ledger import Ledger, name_ranks
from labs.kit.child.outcome import Failure, Frame, Stop
from labs.kit.child.rank_events import Ranks, Result
from labs.kit.child.worker import MODULE_NAME, failure_of

Watch = Literal["strictly", "for deadlocks", "not at all"]
QUIET_SECONDS = 0.1  # a collective can end on one rank before another has joined it
GRACE_SECONDS = 1.0  # after one rank fails, for the others to show what they were waiting for
NCCL_TIMEOUT = timedelta(minutes=30)
STALL_SECONDS = 120.0  # with every rank waiting and idle, before that is called a hang


def enough_gpus(ranks: int) -> bool:
    """Counting them opens none, so it is safe before a fork."""
    return dist.is_nccl_available() and torch.cuda.device_count() >= ranks


def join(local_rank: int, gpus: bool, **where: Any) -> None:
    """Tensors on the CPU go by gloo, and those on a GPU by NCCL."""
    torch.set_num_threads(1)
    if gpus:
        torch.cuda.set_device(local_rank)
    dist.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo", **where)


def run(
    ranks: int,
    work: Callable[[int], Any],
    watch: Watch,
    gpus: bool = False,
    stall_seconds: float = STALL_SECONDS,
) -> list[Any]:
    """`work(rank)` on each. Returns their results, which are plain data, or raises Stop."""
    pids = []
    pipes = []
    with tempfile.TemporaryDirectory(prefix="ranks-") as folder:
        try:
            for rank in range(ranks):
                ours, theirs = Pipe(duplex=False)
                sys.stdout.flush()
                pid = os.fork()
                if pid == 0:
                    try:
                        _rank_main(rank, ranks, Path(folder), theirs, work, watch, gpus)
                    finally:
                        os._exit(1)
                theirs.close()
                pids.append(pid)
                pipes.append(ours)
            stack_files = [_stack_file(Path(folder), rank) for rank in range(ranks)]
            return _supervise(pids, pipes, stalls.Detector(pids, stack_files, stall_seconds))
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGKILL)
            for pid, pipe in zip(pids, pipes, strict=True):
                os.waitpid(pid, 0)
                pipe.close()


def graded(ranks: int, work: Callable[[int], Result]) -> Ranks[Result]:
    """For harnesses: what `work` returns on each rank, with that rank's `events` added."""

    def with_events(rank: int) -> Result:
        result = work(rank)
        result["events"] = journal().events
        return result

    return {"ranks": run(ranks, with_events, "strictly")}


def journal() -> messages.Journal:
    assert messages.current is not None, "Only a rank that is being watched has a journal."
    return messages.current


def _rank_main(
    rank: int,
    ranks: int,
    folder: Path,
    pipe: Connection,
    work: Callable[[int], Any],
    watch: Watch,
    gpus: bool,
) -> None:
    processes.die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the supervisor to deal with
    lock = threading.Lock()  # on a GPU, the backward pass has a thread of its own

    def report(name: str, value: Any) -> None:
        with lock:
            pipe.send_bytes(wire.encode([name, value]))

    try:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
        stalls.prepare_rank(_stack_file(folder, rank))
        store = dist.FileStore(str(folder / "store"), ranks)
        store.set_timeout(stalls.NEVER)
        # A rank that waits for a GPU spins, and looks busy. So there, each wait has a limit.
        timeout = NCCL_TIMEOUT if gpus else stalls.NEVER
        join(rank, gpus, store=store, rank=rank, world_size=ranks, timeout=timeout)
        if watch != "not at all":
            messages.install()
            messages.current = messages.Journal(report, strict=watch == "strictly")
        result = work(rank)
        if messages.current is not None:
            messages.current.require_all_finished()
        sys.stdout.flush()
        report("result", result)
    except BaseException as error:
        file = Path(getattr(sys.modules.get(MODULE_NAME), "__file__", ""))
        sys.stdout.flush()
        report("failure", asdict(failure_of(error, file)))
    # A rank that left would break the others' connections, and bury the cause under their errors.
    while True:
        signal.pause()


def _stack_file(folder: Path, rank: int) -> Path:
    return folder / f"stack-{rank}"


def _supervise(pids: list[int], pipes: list[Connection], detector: stalls.Detector) -> list[Any]:
    ranks = range(len(pids))
    ledger = Ledger()
    results: dict[int, Any] = {}
    failures: dict[int, Failure] = {}
    deaths: dict[int, str] = {}
    deadline = float("inf")

    def hear_from(rank: int) -> None:
        try:
            name, value = wire.decode(pipes[rank].recv_bytes())
        except (EOFError, OSError):
            deaths[rank] = _how_it_ended(pids[rank])
            return
        match name:
            case "post":
                ledger.post(rank, value)
            case "wait":
                ledger.wait(rank, value)
            case "resume":
                ledger.resume(rank)
            case "result":
                results[rank] = value
            case "failure":
                frames = [Frame(*frame) for frame in value["frames"]]
                failures[rank] = Failure(value["kind"], value["message"], frames, value["facts"])

    while len(results) < len(ranks):
        live = [pipes[rank] for rank in ranks if rank not in deaths]
        ready = wait(live, QUIET_SECONDS) if live else []
        for rank in ranks:
            if pipes[rank] in ready:
                hear_from(rank)
        ended = {*results, *failures, *deaths}
        settled = not ready and all(rank in ended or ledger.awaited_by(rank) for rank in ranks)
        if failures or deaths:
            deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
            if settled or time.monotonic() > deadline:
                raise _first_cause(ledger, len(ranks), failures, deaths)
        elif settled and len(results) < len(ranks):
            raise ledger.deadlock(sorted(results))
        elif ready:
            detector.restart()
        else:
            detector.poll([rank for rank in ranks if rank not in results])
    return [results[rank] for rank in ranks]


def _how_it_ended(pid: int) -> str:
    """Without reaping it, so that its id is still ours to kill."""
    with contextlib.suppress(AttributeError):  # macOS has no waitid before Python 3.13
        for _ in range(50):
            if end := os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
                if end.si_code == os.CLD_EXITED:
                    return f"exited with code {end.si_status}"
                return f"died ({signal.strsignal(end.si_status)})"
            time.sleep(0.01)
    return "died"


def _first_cause(
    ledger: Ledger, ranks: int, failures: dict[int, Failure], deaths: dict[int, str]
) -> Stop:
    """A death makes other ranks fail, so it comes first. Otherwise the lowest rank speaks."""
    rank = next(iter(deaths)) if deaths else min(failures)
    waiting = [other for other in range(ranks) if rank in ledger.awaited_by(other)]
    verb = "were" if len(waiting) > 1 else "was"
    stranded = f" {name_ranks(waiting).capitalize()} {verb} waiting for it." if waiting else ""
    if deaths:
        return Stop(f"Rank {rank} {deaths[rank]}.{stranded}")
    failure = failures[rank]
    message = f"On rank {rank}: {failure.message}{stranded}"
    return Stop(message, frames=failure.frames, **failure.facts)
