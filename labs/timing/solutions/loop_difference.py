import time
from collections.abc import Callable

import torch


def loop_time(fn: Callable, x: torch.Tensor, calls: int) -> float:
    """t(calls): the seconds that this many calls take, back to back."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            fn(x)
    graph.replay()  # the first replay also uploads the graph
    torch.cuda.synchronize()
    start = time.perf_counter()
    graph.replay()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def time_per_call(fn: Callable, x: torch.Tensor) -> float:
    fn(x)  # warm-up
    return (loop_time(fn, x, 32) - loop_time(fn, x, 16)) / 16
