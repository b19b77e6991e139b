"""What the harness returns. The child and the judges both import this."""

from typing import NotRequired, TypedDict

import numpy as np


class Kernel(TypedDict):
    """One that eager PyTorch would launch."""

    name: str
    line: int | None  # of the learner's file
    read: int  # bytes
    written: int
    flops: int  # only matmuls count
    element_bytes: int  # of its widest dtype
    devices: list[str]
    cached: NotRequired[bool]  # whether its tensors fit in the simulated GPU's cache


class TwoNumbers(TypedDict):
    values: list[float]


class TimedCall(TypedDict):
    kernels: list[Kernel]
    seconds: float  # on the simulated GPU


class Measurement(TypedDict):
    values: list[float]  # the bandwidth and the peak
    timed: list[TimedCall]


class Launched(TypedDict):
    kernels: list[Kernel]


class SgdStep(Launched):
    """The three tensors, as the step left them."""

    w: np.ndarray
    v: np.ndarray
    grad: np.ndarray


class LayersRun(Launched):
    y: np.ndarray
