"""A scale that does not change along k comes out of the sum, so the products can stay in fp8."""

import numpy as np
from numpy.random import Generator

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging import bills
from labs.kit.judging.advice import with_advice
from labs.kit.judging.kernel_traces import explain_kernel
from labs.kit.quantities import RATIO, SHARE, TIME, show
from labs.kit.questions import Derivable, Draw
from labs.quantization.exercises.shared.products import judge_product, product
from labs.quantization.formats import E4M3
from labs.quantization.observed import Multiplied
from labs.roofline.chips import DATASHEETS

BLOCK_K = 64  # the starter's
ADVICE = {
    "Unsupported lhs dtype": "Give `tl.dot` both blocks as they were loaded.",
    "Unsupported rhs dtype": "Give `tl.dot` both blocks as they were loaded.",
    # Triton 3.6 says this when it has to make a constant in fp8.
    "get_fp8e4nv": "Does an fp8 block meet a number? Outside `tl.dot`, a GPU has no arithmetic in "
    "fp8, so convert the block first.",
}


def speed_up_with_quantising(draw: Draw) -> Derivable:
    n = draw(2048, 1024, 4096, 8192)
    side = 8192
    chip = DATASHEETS["H100"]
    plain = 2 * side * n * side / chip.peak
    one_byte = side * side / chip.bandwidth
    total = plain / 2 + 3 * one_byte
    return Derivable(
        f"x is {side:,} × {side:,}, in bf16, and the layer has {n:,} outputs. An H100 does 989 "
        "TFLOP/s in bf16 and twice that in fp8, and moves 3.35 TB/s. One kernel reads x and writes "
        "it in fp8, and a second multiplies. How many times as fast as a bf16 matmul are the two?",
        RATIO,
        plain / total,
        f"bf16 takes 2 × {side:,}² × {n:,} FLOPs / 989 TFLOP/s = {show(plain, TIME)}, and fp8 half "
        f"of that. Quantising moves 3 bytes for each entry of x, in {show(3 * one_byte, TIME)}. "
        f"{show(plain, TIME)} / {show(total, TIME)} = {show(plain / total, RATIO)}.",
        mistakes=[
            (2, "That is the matmul alone. Quantising x takes time too."),
            (plain / (total - one_byte), "That reads x, and does not write the fp8 copy."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def operand(rows: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        values = rng.normal(size=(rows, k)) * rng.uniform(0.1, 4, (rows, 1))
        scales = np.abs(values).max(axis=1) / E4M3.largest
        return E4M3.encode(values / scales[:, None]), scales.astype(np.float32)

    def case(m: int, n: int, k: int) -> Case:
        x_codes, x_scales = operand(m, k)
        w_codes, w_scales = operand(n, k)
        x = E4M3.decode(x_codes) * x_scales[:, None]
        w = E4M3.decode(w_codes) * w_scales[:, None]
        out = x @ w.T
        wrong_outputs = {
            "The scales of `x` are never applied.": out / x_scales[:, None],
            "The scales of `w` are never applied.": out / w_scales,
        }
        if k == 2 * BLOCK_K:
            why = "Only the last step counts. In the loop, `acc` is being scaled or overwritten."
            wrong_outputs[why] = x[:, BLOCK_K:] @ w[:, BLOCK_K:].T
        if m == n:
            why = "A row of `w` makes a column of the result, so its scales must lie along a row."
            wrong_outputs[why] = out / w_scales * w_scales[:, None]
        inputs = {"x": x_codes, "x_scales": x_scales, "w": w_codes, "w_scales": w_scales}
        expected = product(x, w, wrong_outputs)
        return Case(f"m={m}, n={n}, k={k}", {**inputs, "shape": (m, n)}, expected)

    # Each of m and n somewhere takes more tiles than either of the other sizes would.
    return [case(8, 8, 128), case(1, 133, 48), case(261, 137, 208)]


def judge(case: Case, run: Multiplied) -> None:
    if np.isinf(run["out"]).any():
        raise Mistake(
            "The result has overflowed. One product of codes can be 448², and fp16 ends at 65,504. "
            "Multiply the sum by both scales while it is still in fp32."
        )
    judge_product(case, run)


def budget(case: Case, run: Multiplied) -> str:
    wider = bills.total(run, "flops") - run["fp8_flops"]
    if wider:
        raise Mistake(
            f"{wider:,} FLOPs of `tl.dot` have operands wider than fp8, and so run at half the "
            "rate or less. The budget is none."
        )
    return "Every product is in fp8."


def counts(case: Case, run: Multiplied) -> dict[str, str]:
    return {"FLOPs in fp8": show(run["fp8_flops"] / bills.total(run, "flops"), SHARE)}


def explain(case: Case, failure: Failure) -> str | None:
    return with_advice(failure, ADVICE) or explain_kernel(case, failure)


EXERCISE = Exercise(
    name="fp8_matmul",
    position=9,
    title="Multiply in fp8",
    question=speed_up_with_quantising,
    cases=cases,
    harness=Call("multiply", in_fp8=("x", "w")),
    judge=judge,
    budget=budget,
    counts=counts,
    explain=explain,
    hints=(
        "Every term of one entry's sum has the same two scales.",
        "Delete the two conversions. After the loop, multiply `acc` by both. A row of `x` makes a "
        "row of `acc`, and a row of `w` makes a column.",
        "`acc = acc * x_scales * w_scales.T`",
    ),
    example=WrongAnswer(
        "This answer does not turn the weights' scales. The tile is square, so the shapes fit.",
        "w_scales.T",
        "w_scales",
    ),
)
