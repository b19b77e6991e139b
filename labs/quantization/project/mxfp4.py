"""Groups must run along the axis that a matmul sums, so training needs each matrix both ways."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labs.kit.exercise import Call, Case, Mistake
from labs.kit.judging import bills
from labs.kit.judging.tolerance import first_difference
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.project import Cost, Project
from labs.quantization.formats import E2M1, FP16
from labs.quantization.integers import join_nibbles, split_nibbles, swap_pairs
from labs.quantization.project.observed import Converted

GROUP = 32
SCALE_BIAS = 127
HIGHEST_POWER = 2  # of e2m1, whose largest value is 1.5 × 2²
SIGN = 8
SCALE_OF_INFINITY = 255 - HIGHEST_POWER  # as its exponent's bits give it


@dataclass(frozen=True)
class Encoded:
    """One matrix, with its groups along its rows."""

    largest: np.ndarray  # each group's largest magnitude
    scaled: np.ndarray  # each entry over its group's scale, before it is rounded
    nibbles: np.ndarray
    scales: np.ndarray


@dataclass(frozen=True)
class Expected:
    by_suffix: dict[str, Encoded]  # "" for x, and "_t" for its transpose
    is_counted: bool


def reference(x: np.ndarray) -> Encoded:
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, -x.shape[1] % GROUP)])
    groups = padded.reshape(len(x), -1, GROUP)
    largest = np.abs(groups).max(axis=2)
    power = np.frexp(largest)[1] - 1
    scale_power = np.where(largest > 0, power - HIGHEST_POWER, -SCALE_BIAS)
    scaled = np.ldexp(groups, -scale_power[:, :, None]).reshape(padded.shape)
    scales = (scale_power + SCALE_BIAS).astype(np.uint8)
    return Encoded(largest, scaled, E2M1.encode(scaled), scales)


def cases(rng: np.random.Generator) -> list[Case]:
    def case(x: np.ndarray, note: str = "", is_counted: bool = False) -> Case:
        x = x.astype(np.float16)
        x[x == 0] = 0  # so that there is no −0, whose sign `x < 0` would miss
        by_suffix = {"": reference(x), "_t": reference(x.T)}
        shapes = {}
        for suffix, encoded in by_suffix.items():
            shapes[f"codes{suffix}"] = join_nibbles(encoded.nibbles).shape
            shapes[f"scales{suffix}"] = encoded.scales.shape
        label = f"x {list(x.shape)}{note}"
        return Case(label, {"x": x, "shapes": shapes}, Expected(by_suffix, is_counted))

    def uneven(tokens: int, width: int) -> np.ndarray:
        sizes = np.outer(2 ** rng.uniform(-3, 3, tokens), 2 ** rng.uniform(-1, 1, width))
        return rng.normal(size=(tokens, width)) * sizes

    extremes = uneven(64, 64)
    extremes[:GROUP, :GROUP] = rng.integers(-40, 41, (GROUP, GROUP)) * FP16.magnitudes()[1]
    extremes[GROUP:, GROUP:] = 0
    extremes[3, 40] = FP16.largest
    extremes[50, 7] = -FP16.largest
    return [
        case(rng.integers(-31, 32, (32, 32)) / 4, ", in quarters, so that many are ties"),
        case(uneven(1, 64)),
        case(uneven(257, 160)),  # the only one that is taller than it is wide
        case(extremes, ", with subnormals, groups of zeros and ±65,504"),
        case(uneven(256, 384), is_counted=True),
    ]


def judge(case: Case, run: Converted) -> None:
    for suffix, want in case.expected.by_suffix.items():
        _judge_scales(f"scales{suffix}", run["results"][f"scales{suffix}"], want)
        _judge_codes(f"codes{suffix}", split_nibbles(run["results"][f"codes{suffix}"]), want)


def _judge_scales(name: str, scales: np.ndarray, want: Encoded) -> None:
    wrong = scales != want.scales
    if not wrong.any():
        return
    wrong_outputs = {
        "Every scale is four times too large. Subtract 2 from its power.": (
            want.scales + HIGHEST_POWER
        ),
        "The byte is the power plus 127.": want.scales - SCALE_BIAS,
    }
    why = diagnose(wrong_outputs, lambda out: np.array_equal(scales, out)) or ""
    if (scales[wrong] == SCALE_OF_INFINITY).all():
        why = (
            "Yours is the scale of ∞, which is what this check gives a masked load that has no "
            "`other`. On a GPU it could give anything."
        )
    raise Mistake(
        f"{first_difference(name, scales, want.scales, wrong)} That group's largest magnitude is "
        f"{want.largest[wrong][0]:.5g}. {why}".strip()
    )


def _judge_codes(name: str, nibbles: np.ndarray, want: Encoded) -> None:
    wrong = nibbles != want.nibbles
    if not wrong.any():
        return
    row, column = np.argwhere(wrong)[0]
    wrong_outputs = {
        "The nibbles of every byte are swapped.": swap_pairs(want.nibbles),
        "No code has its sign bit. Add 8 for a negative entry.": want.nibbles % SIGN,
        "A negative entry keeps its sign bit, even if it rounds to 0.": np.where(
            want.nibbles == SIGN, 0, want.nibbles
        ),
    }
    why = diagnose(wrong_outputs, lambda out: np.array_equal(nibbles, out)) or ""
    values = E2M1.magnitudes()
    if not why and np.isin(np.abs(want.scaled[wrong]), (values[:-1] + values[1:]) / 2).all():
        why = "Every wrong entry is a tie. The even code is the one to take."
    raise Mistake(
        f"{wrong.sum():,} of {wrong.size:,} nibbles of `{name}` are wrong. The first is in row "
        f"{row}, for entry {column}. Over its scale, that entry is {want.scaled[row, column]:.6g}: "
        f"expected {want.nibbles[row, column]:04b}, got {nibbles[row, column]:04b}. {why}".strip()
    )


def count(case: Case, run: Converted) -> dict[str, float]:
    if not case.expected.is_counted:
        return {}
    least = case.inputs["x"].nbytes + sum(result.nbytes for result in run["results"].values())
    return {"bytes": bills.bytes_moved(run) / least}


PROJECT = Project(
    name="mxfp4",
    title="Four-bit floats, both ways at once",
    signature="def to_mxfp4(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]: ...",
    specification=Path(__file__).with_suffix(".md"),
    cases=cases,
    harness=Call("convert"),
    judge=judge,
    costs=(
        Cost(
            "bytes",
            "Loaded and stored, over the size of `x` and the four results together.",
            bronze=10,
            silver=3.2,
            gold=1.1,
        ),
    ),
    count=count,
    by_line=bills.line_costs,
    has_kernel=True,
)
