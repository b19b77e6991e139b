"""Runs the learner's conversion in the emulator, and counts all that it launches."""

from types import ModuleType

import numpy as np
import torch

from labs.kit.child.outcome import Stop
from labs.kit.child.torch_trace import as_arrays
from labs.kit.child.triton.billing import Biller
from labs.kit.child.triton.trace import prepare as prepare
from labs.kit.child.worker import defined
from labs.quantization.project.observed import Converted


def convert(answer: ModuleType, x: np.ndarray, shapes: dict[str, list[int]]) -> Converted:
    """`shapes` are those that the results should have."""
    biller = Biller(x=x)
    with biller.running():
        results = defined(answer, "to_mxfp4")(biller.tensors["x"])
    for result in results if isinstance(results, tuple | list) else ():
        if isinstance(result, torch.Tensor) and result.dtype != torch.uint8:
            raise Stop(f"Every result should be of torch.uint8, and one is of {result.dtype}.")
    return {**biller.bill(), "results": as_arrays(results, "to_mxfp4", shapes)}
