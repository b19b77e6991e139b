import time
from collections.abc import Callable

import torch


def loop_time(fn: Callable, x: torch.Tensor, calls: int) -> float:
    """t(calls): the seconds that this many calls take, back to back."""
    # TODO: capture the loop in a graph here, and replay it once (five lines).
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):  # TODO: time one replay in place of this loop.
        fn(x)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def time_per_call(fn: Callable, x: torch.Tensor) -> float:
    fn(x)  # warm-up
    return loop_time(fn, x, 32) / 32  # TODO: cancel the cost that is paid once.
