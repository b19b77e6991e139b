"""Runs the learner's Pallas kernel in the TPU interpreter, and hands back its log."""

from types import ModuleType

import jax
import numpy as np

from labs.kit.child import pallas_trace
from labs.kit.child.formula import formula as formula
from labs.kit.child.outcome import Stop
from labs.kit.child.pallas_events import Trace
from labs.kit.child.worker import defined

preload = pallas_trace.preload


def kernel(answer: ModuleType, function: str, **inputs: np.ndarray | int) -> Trace:
    """The answer's function is given the arrays and then the sizes, each in the case's order."""
    launcher = defined(answer, function)
    arrays = {name: value for name, value in inputs.items() if isinstance(value, np.ndarray)}
    sizes = [value for name, value in inputs.items() if name not in arrays]
    return pallas_trace.run(lambda *traced: launcher(*traced, *sizes), arrays, str(answer.__file__))


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    from labs.double_buffering.bench.on_device import summary

    if jax.default_backend() != "tpu":
        raise Stop('JAX cannot use it. Install what it needs with `pip install "jax[tpu]"`.')
    return {"summary": summary(answer, exercise)}
