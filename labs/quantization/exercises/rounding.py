"""Rounding to a float is rounding to a whole number of gaps, and the gap depends on the size."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.quantization.formats import BF16, FORMATS, Format
from labs.quantization.observed import Values

SAMPLES = 200
BF16_RANGE = (1e-30, 1e30)  # beyond it, an answer's own fp32 would underflow or overflow


def nearest_in_fp8(draw: Draw) -> Derivable:
    x = draw(168, 232, 84, 116, 42, 58)  # each is a tie, whose even neighbour is the lower
    power = x.bit_length() - 1
    gap = 2 ** (power - 3)
    lower = x // gap * gap
    return Derivable(
        f"What does {x} become when it is rounded to e4m3?",
        COUNT,
        lower,
        f"From {2**power} to {2 ** (power + 1)} the gap is {2**power} / 8 = {gap}. {x} is "
        f"{x / gap} gaps, which is a tie. The even neighbour is {x // gap} gaps, or {lower}.",
        mistakes=[
            (lower + gap, "It is a tie, and that neighbour is an odd number of gaps."),
            (x, "That would take a fourth bit of mantissa."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(kind: Format) -> Case:
        values = kind.magnitudes()
        beyond = kind.largest * np.array([1.01, 1.2, 3, 100])
        if kind is BF16:
            values = values[(values > BF16_RANGE[0]) & (values < BF16_RANGE[1])]
            beyond = np.empty(0)
        ends = [*range(4), len(values) - 2]
        lower = np.r_[ends, rng.integers(len(values) - 1, size=SAMPLES)]
        ties = ((values[lower] + values[lower + 1]) / 2).astype(np.float32)
        beside_ties = [np.nextafter(ties, np.float32(way)) for way in (0, np.inf)]
        between = rng.uniform(values[lower], values[lower + 1])
        x = np.concatenate([between, ties, *beside_ties, values[lower], beyond, [0]])
        inputs = {
            "x": np.r_[x, -x].astype(np.float32),
            "mantissa_bits": kind.mantissa_bits,
            "lowest_power": kind.lowest_power,
            "largest": kind.largest,
        }
        return Case(f"to {kind.name}", inputs, kind)

    return [case(kind) for kind in FORMATS]


def judge(case: Case, rounded: Values) -> None:
    kind: Format = case.expected
    x = case.inputs["x"]
    got = rounded["values"]
    want = kind.nearest(x)
    if np.array_equal(got, want):
        return
    why = diagnose(_wrong_outputs(kind, x), lambda out: np.array_equal(got, out))
    first = np.flatnonzero(got != want)[0]
    if np.isnan(got[first]):
        why = "Is the gap 0? With integers, PyTorch's `2 ** -1` is 0, so write `2.0 ** power`."
    said = f"{x[first]:.9g} should become {want[first]:.9g}, and you return {got[first]:.9g}."
    raise Mistake(f"{said} {why or ''}".strip())


def _wrong_outputs(kind: Format, x: np.ndarray) -> dict[str, np.ndarray]:
    power = np.frexp(x)[1] - 1
    own_gap = 2.0 ** (power - kind.mantissa_bits)
    gap = np.maximum(own_gap, 2.0 ** (kind.lowest_power - kind.mantissa_bits))
    finer_gap = np.maximum(own_gap, 2.0 ** (kind.lowest_power - 1 - kind.mantissa_bits))
    nearest = np.rint(x / gap) * gap
    in_gaps = (x / gap).astype(np.float32)
    half = np.float32(0.5)

    def saturated(values: np.ndarray) -> np.ndarray:
        return values.clip(-kind.largest, kind.largest)

    return {
        "It rounds towards 0, and not to the nearest.": saturated(np.trunc(x / gap) * gap),
        "It always rounds down, and not to the nearest.": saturated(np.floor(x / gap) * gap),
        "Below 2**lowest_power the gap stops shrinking: those are the subnormals.": saturated(
            np.rint(x / own_gap) * own_gap
        ),
        "Anything beyond `largest` must saturate.": nearest,
        "Negative numbers saturate too.": nearest.clip(max=kind.largest),
        "A tie goes to the even neighbour, and yours all go up.": saturated(
            np.floor(in_gaps + half) * gap
        ),
        "A tie goes to the even neighbour, and yours all go away from 0.": saturated(
            np.trunc(in_gaps + np.copysign(half, in_gaps)) * gap
        ),
        "The subnormals' power is `lowest_power` itself, and yours is one lower.": saturated(
            np.rint(x / finer_gap) * finer_gap
        ),
    }


def counts(case: Case, rounded: Values) -> dict[str, str]:
    return {"numbers rounded exactly": f"{rounded['values'].size:,}"}


EXERCISE = Exercise(
    name="rounding",
    position=2,
    title="Round to the nearest float",
    question=nearest_in_fp8,
    cases=cases,
    harness=Call("round_all"),
    judge=judge,
    counts=counts,
    has_kernel=False,
    hints=(
        "Find the gap at each x, and round x to a whole number of gaps.",
        "Raise `power` to `lowest_power` wherever it is lower. Make the gap from that, use "
        "`torch.round`, and clamp the result on both sides.",
        "`gap = 2.0 ** (power.clamp(min=lowest_power) - mantissa_bits)`",
    ),
    example=WrongAnswer(
        "This answer lets the gap go on shrinking all the way to 0.",
        "    power = power.clamp(min=lowest_power)\n",
        "",
    ),
)
