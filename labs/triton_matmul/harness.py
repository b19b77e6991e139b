"""Runs the learner's Triton code in the interpreter, and reports every access that it makes."""

import ast
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from labs.kit.child.triton_trace import trace
from labs.kit.child.worker import defined

Seen = dict[str, Any]
Arrays = dict[str, np.ndarray]


def _trace(
    matmul: Callable[..., Any],
    inputs: Arrays,
    *arguments: Any,
    strides: dict[str, list[int]] | None = None,
) -> Seen:
    """Call `matmul(*inputs, c, *arguments)` with a `c` full of NaN."""
    c = np.full((inputs["a"].shape[0], inputs["b"].shape[1]), np.nan, np.float16)
    launches, _ = trace(matmul, inputs | {"c": c}, "c", *arguments, strides=strides)
    return {"launches": launches}


def strides(
    answer: ModuleType, tile: dict, strides: dict[str, list[int]] | None = None, **inputs: Any
) -> Seen:
    return _trace(defined(answer, "matmul"), inputs, tile, strides=strides)


program_ids = ragged_edges = grouped_order = fused_epilogue = descriptors = strides


def accumulator(answer: ModuleType, tile: dict, **inputs: Any) -> Seen:
    tree = ast.parse(Path(str(answer.__file__)).read_text(encoding="utf-8"))
    discarded = sorted(
        node.lineno
        for node in ast.walk(tree)
        if isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Call)
        and getattr(node.value.func, "attr", None) in ("to", "cast")
    )
    return _trace(defined(answer, "matmul"), inputs, tile) | {"discarded_casts": discarded}


def block_shapes(answer: ModuleType, **inputs: Any) -> Seen:
    return _trace(defined(answer, "matmul"), inputs)


def autotune(answer: ModuleType, shared_limit: int, calls: list[Arrays]) -> Seen:
    matmul = defined(answer, "make_matmul")(shared_limit)
    return {"calls": [_trace(matmul, inputs) for inputs in calls]}


def persistent(answer: ModuleType, tile: dict, sms: int, **inputs: Any) -> Seen:
    return _trace(defined(answer, "matmul"), inputs, tile, sms)


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    from labs.triton_matmul import compiled  # it can reach answers, so a graded run never has it

    return compiled.on_device(answer, exercise)
