"""Runs the learner's Triton code in the emulator, and reports every access that it makes."""

import ast
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from labs.kit.child.triton.observed import Trace
from labs.kit.child.triton.trace import Strides, trace_launcher
from labs.kit.child.triton.trace import prepare as prepare
from labs.kit.child.worker import defined
from labs.triton_matmul.observed import TraceAndCasts, Traces


def trace_matmul(answer: ModuleType, strides: Strides | None = None, **inputs: Any) -> Trace:
    """Calls `matmul` with the arrays among `inputs`, then `c`, and then the other inputs."""
    return _trace(defined(answer, "matmul"), inputs, strides)


def trace_and_find_casts(answer: ModuleType, **inputs: Any) -> TraceAndCasts:
    tree = ast.parse(Path(str(answer.__file__)).read_text(encoding="utf-8"))
    discarded = sorted(
        node.lineno
        for node in ast.walk(tree)
        if isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Call)
        and getattr(node.value.func, "attr", None) in ("to", "cast")
    )
    trace = trace_matmul(answer, **inputs)
    return {"launches": trace["launches"], "discarded_casts": discarded}


def trace_calls(answer: ModuleType, shared_limit: int, calls: list[dict[str, Any]]) -> Traces:
    """Makes one launcher with `make_matmul`, so that its autotuner lasts from call to call."""
    matmul = defined(answer, "make_matmul")(shared_limit)
    return {"calls": [_trace(matmul, inputs) for inputs in calls]}


def _trace(
    matmul: Callable[..., Any], inputs: dict[str, Any], strides: Strides | None = None
) -> Trace:
    c = np.full((inputs["a"].shape[0], inputs["b"].shape[1]), np.nan, np.float16)
    trace, _ = trace_launcher(matmul, inputs, {"c": c}, strides)
    return trace


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    # It can reach answers, so a graded run never has it.
    from labs.triton_matmul.bench.on_device import summary

    return {"summary": summary(answer, exercise)}
