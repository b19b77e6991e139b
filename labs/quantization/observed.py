"""What this lab's harness returns."""

from typing import TypedDict

import numpy as np

from labs.kit.child.triton.observed import Bill


class Values(TypedDict):
    values: np.ndarray


class Trained(TypedDict):
    weight: np.ndarray  # bf16, widened to fp32
    calls: int  # of `gradient`


class Stepped(TypedDict):
    master: np.ndarray
    scale: float  # for the next step


class Quantized(TypedDict):
    codes: np.ndarray
    scales: np.ndarray


class Smoothed(TypedDict):
    gain: np.ndarray
    weight: np.ndarray


class Packed(TypedDict):
    packed: np.ndarray
    unpacked: np.ndarray  # from the right bytes, and not from the learner's


class Multiplied(Bill):
    out: np.ndarray
    bytes_by_tensor: dict[str, int]  # loaded and stored, in each argument and in "out"
    fp8_flops: int  # of the products whose operands were fp8
