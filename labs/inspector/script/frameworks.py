"""Inside the script's process: watch each framework from the moment that it is imported."""

import ast
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from labs.inspector.findings import Findings, Request
from labs.inspector.script.imports import after_importing, standing_in
from labs.inspector.script.program import CPU_TIMES, Program

# Each framework's module in this package, which is loaded only if the script imports the framework.
WATCHERS = {
    "torch": "pytorch",
    "triton": "triton_launches",
    "jax.experimental.pallas": "pallas_calls",
}
CLOCKS = {
    *("time", "perf_counter", "monotonic", "process_time"),
    *("time_ns", "perf_counter_ns", "monotonic_ns", "process_time_ns"),
    *("timeit", "default_timer", "Timer", "now", "profile", "tqdm", "trange"),
}


@contextmanager
def watching(request: Request, findings: Findings) -> Iterator[None]:
    """In this block there seems to be a GPU, and what is launched on it is added to `findings`.

    The script's exceptions pass through, and what is not covered raises `CannotRun`.
    """
    program = Program(request, findings)
    if _reads_a_clock(request.file):
        program.note(CPU_TIMES)
    try:
        with ExitStack() as stack:
            for framework, watcher in WATCHERS.items():
                watch = partial(_watch, stack, watcher, program)
                stack.enter_context(after_importing(framework, watch))
            stack.enter_context(standing_in("cupy", lambda: _cupy(program)))
            stack.enter_context(
                standing_in("cupyx", lambda: program.refuse("`cupyx` is not covered."))
            )
            yield
    finally:
        if program.refusal:
            raise program.refusal


def _watch(stack: ExitStack, watcher: str, program: Program) -> None:
    stack.enter_context(import_module(f"{__package__}.{watcher}").watching(program))


def _cupy(program: Program) -> ModuleType:
    from labs.inspector.script import cupy_arrays

    return cupy_arrays.module(program)


def _reads_a_clock(file: Path) -> bool:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # running it will say so
        return False
    called = (ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call))
    return any(name.rpartition(".")[2] in CLOCKS for name in called)
