"""The weights must cross from memory as four bits, and be widened only on the chip."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging import bills
from labs.kit.judging.kernel_traces import explain_kernel
from labs.kit.quantities import RATIO, figures, show
from labs.kit.questions import Derivable, Draw
from labs.quantization import costs
from labs.quantization.exercises.shared.products import judge_product, product
from labs.quantization.figures import pictures
from labs.quantization.integers import OFFSET, dequantize, pack, swap_pairs
from labs.quantization.observed import Multiplied
from labs.roofline.chips import DATASHEETS

GROUP = 128
MOST_BITS = 4.5  # for each weight, which lets a step along k be as short as 32
MOST_ROWS = 16  # of x, in a case that the budget applies to


def speed_up_at_a_batch(draw: Draw) -> Derivable:
    rows = draw(64, 48, 80, 96, 128)
    ridge = round(DATASHEETS["A100"].balance)
    best = 16 / costs.INT4.bits
    return Derivable(
        f"An A100's ridge point is {ridge}. A large layer has int4 weights in groups of 128, and "
        f"takes {rows} rows. Counting only the weights' bytes, how many times as fast as bf16 can "
        "it be?",
        RATIO,
        ridge / rows,
        f"Its crossover is {ridge} × 4.125 / 16 = {ridge / best:.0f} rows, so it is compute-bound. "
        f"bf16 is still memory-bound, and takes as long as {ridge} rows of arithmetic. "
        f"{ridge} / {rows} = {show(ridge / rows, RATIO)}.",
        mistakes=[
            (best, "That is the ratio of the bytes. Is the int4 layer still memory-bound?"),
            (4, "That is 16 bits over 4. Is the int4 layer still memory-bound?"),
            (1, "That would be so if both were compute-bound, and bf16 is not yet."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(m: int, n: int, k: int) -> Case:
        x = rng.normal(size=(m, k)).astype(np.float16)
        codes = rng.integers(-8, 8, (n, k))
        scales = rng.uniform(0.005, 0.05, (n, k // GROUP)).astype(np.float16)
        wide = x.astype(np.float64)
        wrong_outputs = {
            why: wide @ weight.T for why, weight in _wrong_weights(codes, scales).items()
        }
        inputs = {"x": x, "packed": pack(codes), "scales": scales, "shape": (m, n)}
        expected = product(wide, dequantize(codes, scales), wrong_outputs)
        return Case(f"m={m}, n={n}, k={k}", inputs, expected)

    # Each of m and n is somewhere the largest size, and too large for one tile.
    return [
        case(4, 32, 256),
        case(1, 133, 128),
        case(37, 45, 384),
        case(133, 5, 128),
        case(16, 96, 512),
    ]


def _wrong_weights(codes: np.ndarray, scales: np.ndarray) -> dict[str, np.ndarray]:
    first_groups = np.tile(codes[:, :GROUP], scales.shape[1])
    return {
        "Each pair of weights is swapped. The low nibble comes first.": dequantize(
            swap_pairs(codes), scales
        ),
        "The offset of 8 is still in the codes.": dequantize(codes + OFFSET, scales),
        "The offset is 8, and you subtract 7.": dequantize(codes + 1, scales),
        "The offset is subtracted after scaling. It must come first.": (
            dequantize(codes + OFFSET, scales) - OFFSET
        ),
        "The negative codes have wrapped round, because 8 was subtracted in uint8. Convert the "
        "nibbles first.": dequantize(codes % 256, scales),
        "The scales are never applied.": codes,
        "Every group has its row's first scale.": dequantize(codes, scales[:, :1]),
        "Every step loads the first group's bytes.": dequantize(first_groups, scales),
    }


def bits_by_tensor(case: Case, run: Multiplied) -> dict[str, float]:
    """For each weight. A temporary is any tensor that the code makes, but for its result."""
    moved = run["bytes_by_tensor"]
    temporaries = bills.bytes_moved(run) - sum(moved.values())
    counted = {"packed": moved["packed"], "scales": moved["scales"], "temporaries": temporaries}
    weights = 2 * case.inputs["packed"].size
    return {name: 8 * size / weights for name, size in counted.items()}


def bits_per_weight(case: Case, run: Multiplied) -> float:
    return sum(bits_by_tensor(case, run).values())


def budget(case: Case, run: Multiplied) -> str:
    if len(case.inputs["x"]) > MOST_ROWS:
        return f"With over {MOST_ROWS} rows, the bytes are not counted."
    total = bits_per_weight(case, run)
    said = f"Apart from `x` and the result, {figures(total, 4)} bits are moved for each weight"
    if total <= MOST_BITS:
        return f"{said}, of {MOST_BITS} allowed."
    bits = bits_by_tensor(case, run)
    said += f", and the budget is {MOST_BITS}."
    if bits["temporaries"]:
        raise Mistake(
            f"{said} Temporary tensors, which are written out and read back, take "
            f"{figures(bits['temporaries'], 4)}. Do that work inside the kernel."
        )
    raise Mistake(
        f"{said} `packed` takes {figures(bits['packed'], 4)}, and `scales` "
        f"{figures(bits['scales'], 4)}. Load each byte once for all the rows of `x`, and each "
        "scale once for its whole group."
    )


def counts(case: Case, run: Multiplied) -> dict[str, str]:
    return {"bits for each weight": figures(bits_per_weight(case, run), 4), "in fp16": "16"}


EXERCISE = Exercise(
    name="int4_matmul",
    position=8,
    title="Dequantise inside the kernel",
    question=speed_up_at_a_batch,
    cases=cases,
    harness=Call("multiply"),
    judge=judge_product,
    budget=budget,
    counts=counts,
    explain=explain_kernel,
    picture=lambda case, run: pictures.bits_moved(bits_per_weight(case, run)),
    hints=(
        "Do in each step of the loop what the launcher now does to the whole matrix.",
        "A row has `k // 2` bytes and `k // GROUP` scales. A step needs `GROUP // 2` of those "
        "bytes and one of those scales. Convert the nibbles to fp16 before you subtract 8.",
        "`pairs = group * (GROUP // 2) + tl.arange(0, GROUP // 2)[None, :]`, and later "
        "`w = (tl.interleave(packed & 15, packed >> 4).to(tl.float16) - 8) * scales`",
    ),
    example=WrongAnswer(
        "This answer subtracts the offset, and then converts.",
        "(nibbles.to(tl.float16) - 8)",
        "(nibbles - 8).to(tl.float16)",
    ),
)
