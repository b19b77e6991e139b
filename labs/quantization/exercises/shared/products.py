"""The verdict on a kernel's product."""

from dataclasses import dataclass

import numpy as np

from labs.kit.exercise import Case, Mistake
from labs.kit.judging import bills
from labs.kit.judging.wrong_outputs import WrongOutputs, diagnose
from labs.quantization.observed import Multiplied

TOLERANCE = 4e-3  # of the terms' norm, which allows for rounding each operand to fp16


@dataclass(frozen=True)
class Product:
    out: np.ndarray
    allowed: np.ndarray
    flops: int
    wrong_outputs: WrongOutputs


def product(x: np.ndarray, w: np.ndarray, wrong_outputs: WrongOutputs) -> Product:
    """Of the dequantised operands."""
    out = x @ w.T
    allowed = TOLERANCE * (np.sqrt(x**2 @ w.T**2) + np.abs(out))
    return Product(out, allowed, 2 * out.size * x.shape[1], wrong_outputs)


def judge_product(case: Case, run: Multiplied) -> None:
    expected: Product = case.expected
    got = run["out"].astype(np.float64)

    def matches(out: np.ndarray) -> bool:
        return bool(np.linalg.norm(got - out) <= TOLERANCE * np.linalg.norm(out))

    if not matches(expected.out) and (diagnosis := diagnose(expected.wrong_outputs, matches)):
        raise Mistake(diagnosis)
    bills.require_close("out", got, expected.out, expected.allowed)
    bills.require_products(run, expected.flops)
