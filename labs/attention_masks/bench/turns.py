"""Compile a benchmark's rows side by side, and then time them one at a time.

A compiler uses one core and no GPU, so it can take far longer than the timing that follows.
"""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from threading import Barrier, BrokenBarrierError
from typing import Any, TypeVar

from labs.kit.child import processes

T = TypeVar("T")
Turn = Callable[[], AbstractContextManager[Any]]


def in_turns(jobs: Sequence[Callable[[Turn], T]]) -> list[T]:
    """Each job has its own process, gets ready, and then enters `with turn():` exactly once.

    No turn starts until every job is ready, and no two overlap.
    """
    fresh = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    with fresh.Manager() as shared, ProcessPoolExecutor(len(jobs), fresh, _begin) as pool:
        ready = shared.Barrier(len(jobs))
        device = shared.Lock()
        futures = [pool.submit(job, partial(_turn, ready, device)) for job in jobs]
        for future in as_completed(futures):
            if (error := future.exception()) and not isinstance(error, BrokenBarrierError):
                ready.abort()  # or the others would wait for this one for ever
                raise error
        return [future.result() for future in futures]


def _begin() -> None:
    processes.die_with_parent()
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # or each would start a pool of its own


@contextmanager
def _turn(ready: Barrier, device: AbstractContextManager[Any]) -> Iterator[None]:
    ready.wait()
    with device:
        yield
