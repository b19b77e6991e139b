"""Every float is a sign, an exponent and a mantissa. The formats differ only in their widths."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.quantization.formats import FORMATS, Format
from labs.quantization.observed import Values


def value_of_a_byte(draw: Draw) -> Derivable:
    exponent = draw(12, 11, 13, 14)
    mantissa = draw(5, 1, 3, 7)
    power = 2 ** (exponent - 7)
    value = (1 + mantissa / 8) * power
    return Derivable(
        f"An e4m3 number has the bits 0 {exponent:04b} {mantissa:03b}. What is its value?",
        COUNT,
        value,
        f"The exponent is {exponent} and the bias is 7, which gives 2^{exponent - 7} = {power}. "
        f"The mantissa is {mantissa}, so the value is (1 + {mantissa}/8) × {power} = {value:g}.",
        mistakes=[
            (value - power, "That leaves out the leading 1, which is not stored."),
            (value / 2, "That takes the bias to be 8. With four bits it is 2³ − 1."),
            (value * 128, "Subtract the bias from the exponent."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(kind: Format) -> Case:
        every = np.arange(2**kind.bits)
        codes = rng.permutation(every[np.isfinite(kind.decode(every))])
        inputs = {
            "codes": codes,
            "exponent_bits": kind.exponent_bits,
            "mantissa_bits": kind.mantissa_bits,
        }
        return Case(f"every finite {kind.name}", inputs, kind)

    return [case(kind) for kind in FORMATS]


def judge(case: Case, decoded: Values) -> None:
    kind: Format = case.expected
    order = np.argsort(case.inputs["codes"])
    codes = case.inputs["codes"][order]
    got = decoded["values"][order]
    want = kind.decode(codes)
    if np.array_equal(got, want):
        return
    why = diagnose(_wrong_outputs(kind, want), lambda out: np.array_equal(got, out))
    first = np.flatnonzero(got != want)[0]
    bits = f"{codes[first]:0{kind.bits}b}"
    fields = f"{bits[0]} {bits[1 : -kind.mantissa_bits]} {bits[-kind.mantissa_bits :]}"
    said = f"The bits {fields} are worth {want[first]:.9g}, and you return {got[first]:.9g}."
    raise Mistake(f"{said} {why or ''}".strip())


def _wrong_outputs(kind: Format, want: np.ndarray) -> dict[str, np.ndarray]:
    smallest_normal = 2.0**kind.lowest_power
    is_subnormal = np.abs(want) < smallest_normal
    with_a_one = (want + np.copysign(smallest_normal, want)) / 2
    return {
        "No value is negative. The sign is the bit just above the exponent.": np.abs(want),
        "Every sign is the wrong way round. A sign bit of 1 means minus.": -want,
        "An exponent of 0 marks a subnormal, whose mantissa still counts.": np.where(
            is_subnormal, 0, want
        ),
        "The subnormals have a sign too.": np.where(is_subnormal, np.abs(want), want),
        "An exponent of 0 marks a subnormal, which has no leading 1.": np.where(
            is_subnormal, with_a_one, want
        ),
        "A subnormal's power is 1 − bias, the same as for an exponent of 1.": np.where(
            is_subnormal, want / 2, want
        ),
    }


def counts(case: Case, decoded: Values) -> dict[str, str]:
    values = decoded["values"]
    return {"codes": f"{values.size:,}", "largest value": f"{values.max():,g}"}


EXERCISE = Exercise(
    name="decode",
    position=1,
    title="Read a float's bits",
    question=value_of_a_byte,
    cases=cases,
    harness=Call("decode_each"),
    judge=judge,
    counts=counts,
    has_kernel=False,
    hints=(
        "Shift a field down to the lowest bits, and then mask off whatever was above it.",
        "The exponent is `mantissa_bits` from the right, and the sign is `exponent_bits` beyond "
        "that. If the exponent is 0, drop the leading 1 and use the power `1 - bias`.",
        "`exponent = (code >> mantissa_bits) & (2**exponent_bits - 1)`",
    ),
    example=WrongAnswer(
        "This answer drops a subnormal's leading 1, and still uses the power `0 - bias`.",
        "(1 - bias)",
        "(0 - bias)",
    ),
)
