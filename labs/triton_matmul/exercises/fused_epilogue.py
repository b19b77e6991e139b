"""Finish each tile while it is on the chip, so that the output goes to memory once."""

import math

import numpy as np
from numpy.random import Generator

from labs.kit.child.triton.observed import Trace
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.kernel_traces import accesses, recount
from labs.kit.measure.records import Record
from labs.kit.measure.stats import compare
from labs.kit.quantities import RATIO
from labs.kit.questions import Draw, Empirical
from labs.triton_matmul.exercises.shared.advice import explain_matmul
from labs.triton_matmul.exercises.shared.inputs import TILE, matmul_case, operands, sizes
from labs.triton_matmul.exercises.shared.product import (
    compare_output,
    require_every_tile,
    sum_slack,
)
from labs.triton_matmul.tiles import cdiv


def fusion_gain(draw: Draw) -> Empirical:
    def measured(record: Record) -> float | None:
        unfused = record.select("fused", name="torch")
        fused = record.select("fused", name="ours")
        if not unfused or not fused:
            return None
        return compare(unfused[0].seconds, fused[0].seconds).ratio

    matmul_us = 2 * 4096**3 / 700e6
    passes_us = 4 * 2 * 4096**2 / 3e6
    return Empirical(
        "At m = n = k = 4096 in 16 bits on an H100, how many times faster is one fused kernel "
        "than PyTorch's three for `gelu(a @ b + bias)`?",
        RATIO,
        (matmul_us + passes_us) / matmul_us,
        f"The matmul is 2 × 4096³ operations, {matmul_us:.0f} µs at 700 TFLOP/s. The two extra "
        f"kernels each read and write 32 MiB, {passes_us:.0f} µs at 3 TB/s. If the epilogue were "
        f"free, ({matmul_us:.0f} + {passes_us:.0f}) / {matmul_us:.0f} = "
        f"{(matmul_us + passes_us) / matmul_us:.2f}.",
        part="triton",
        measured=measured,
    )


def cases(rng: Generator) -> list[Case]:
    return [
        matmul_case(rng, m, n, k, bias=rng.standard_normal(n).astype(np.float16), tile=TILE)
        for m, n, k in ((32, 32, 16), (70, 45, 37))
    ]


def judge(case: Case, trace: Trace) -> None:
    require_every_tile(trace)
    a, b = operands(case)
    bias = case.inputs["bias"].astype(np.float64)
    ab = a @ b
    want = _gelu(ab + bias)
    steps = cdiv(len(b), case.inputs["tile"]["BLOCK_K"])
    at_every_step = _gelu(ab + steps * bias)
    along_rows = _gelu(ab + np.resize(bias, len(a))[:, None])
    wrong_outputs = {
        "`c` is plain a @ b. Assign the epilogue's result to what you store.": ab,
        "The bias is added, but gelu is not applied.": ab + bias,
        "The bias is missing.": _gelu(ab),
        "You add the bias after gelu. It goes in first.": _gelu(ab) + bias,
        "The bias and gelu are applied twice. Delete the second launch.": _gelu(want + bias),
        "The bias is added at every step of the loop. Add it once, after.": at_every_step,
        "The bias is added along rows. It has one value for each column.": along_rows,
    }
    # Two passes round the product to fp16 on the way, which is slow but not wrong.
    slack = sum_slack(case) + 2.0**-10 * (np.abs(ab) + np.abs(bias))
    compare_output(trace, want, slack, wrong_outputs)


def _gelu(x: np.ndarray) -> np.ndarray:
    return 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


def budget(case: Case, trace: Trace) -> str:
    m, n, _ = sizes(case)
    moved = _output_bytes(trace)
    if moved > 2 * m * n:
        again = accesses(trace, "load", "c", "scratch")
        raise Mistake(
            f"The output crosses to or from memory {moved / (2 * m * n):.3g} times, {moved:,} "
            "bytes in all. Once is enough: finish each tile before you store it.",
            again[0]["line"] if again else None,
        )
    return f"The output is written once and never read: {moved:,} bytes."


def counts(case: Case, trace: Trace) -> dict[str, str]:
    return {
        "launches": str(len(trace["launches"])),
        "bytes of output moved": f"{_output_bytes(trace):,}",
    }


def _output_bytes(trace: Trace) -> int:
    moved = accesses(trace, "load", "c", "scratch") + accesses(trace, "store")
    return sum(access["bytes"] for access in moved)


EXERCISE = Exercise(
    name="fused_epilogue",
    position=8,
    title="Fuse the bias and GELU",
    question=fusion_gain,
    cases=cases,
    harness=Call("trace_matmul"),
    judge=judge,
    budget=budget,
    counts=counts,
    explain=explain_matmul,
    recount=recount,
    hints=(
        "After the loop, `acc` is this tile of a @ b. Anything elementwise can be done to it "
        "there.",
        "The bias has one value for each column, and `cols` is already shaped to broadcast "
        "down the rows. It needs a mask like any load.",
        "`bias = tl.load(bias_ptr + cols, cols < n, other=0.0)`, then "
        "`acc = gelu(acc + bias)`, and no second launch.",
    ),
    example=WrongAnswer(
        "This answer does the two steps in the wrong order.",
        "gelu(acc + bias)",
        "gelu(acc) + bias",
    ),
)
