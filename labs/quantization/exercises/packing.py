"""Four bits save memory only when two codes share a byte."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.tolerance import first_difference
from labs.kit.judging.wrong_outputs import WrongOutputs, diagnose
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.quantization.integers import OFFSET, join_nibbles, pack, swap_pairs
from labs.quantization.observed import Packed


def byte_of_a_pair(draw: Draw) -> Derivable:
    first = draw(-3, -6, -1)
    second = draw(6, 3, 4)
    low = first + OFFSET
    high = second + OFFSET
    return Derivable(
        f"A row begins with the codes −{-first} and {second}. What is its first byte, in decimal?",
        COUNT,
        16 * high + low,
        f"With the offset they are {low} and {high}. The first is the low nibble, so the byte is "
        f"16 × {high} + {low} = {16 * high + low}.",
        mistakes=[
            (16 * low + high, "That puts the first code in the high nibble."),
            (16 * second + first % 16, "That is two's complement. We add 8 to each code."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, codes: np.ndarray) -> Case:
        """The bytes are of other codes, so that neither function can lean on the other."""
        others = codes[::-1, ::-1]
        return Case(label, {"codes": codes.astype(np.int8), "packed": pack(others)}, others)

    every_pair = rng.permutation(np.indices((16, 16)).reshape(2, -1).T) - OFFSET
    return [
        case("2×8 codes", rng.permutation(16).reshape(2, 8) - OFFSET),
        case("5×2 codes", rng.integers(-8, 8, (5, 2))),
        case("1×6 codes", rng.integers(-8, 8, (1, 6))),
        case("3×14 codes", rng.integers(-8, 8, (3, 14))),
        case("every pair of codes", every_pair.reshape(8, 64)),
    ]


def judge(case: Case, run: Packed) -> None:
    codes = case.inputs["codes"]
    wrong_bytes = {
        "The even column of each pair belongs in the low nibble.": pack(swap_pairs(codes)),
        "The high nibbles are all 0.": pack(codes) & 15,
        "That is two's complement. Add 8 to each code.": join_nibbles(codes & 15),
    }
    _compare("pack", run["packed"], pack(codes), wrong_bytes)
    want = case.expected
    signed_shift = want.copy()
    signed_shift[:, 1::2] -= 16 * (want[:, 1::2] >= 0)
    wrong_codes = {
        "The low nibble comes first.": swap_pairs(want),
        "The offset of 8 is still there.": want + OFFSET,
        "All the low nibbles come before all the high ones, and they should alternate.": np.hstack(
            [want[:, 0::2], want[:, 1::2]]
        ),
        "In int8, `>>` copies the top bit downwards. Shift in uint8, or mask after.": signed_shift,
    }
    _compare("unpack", run["unpacked"], want, wrong_codes)


def _compare(function: str, got: np.ndarray, want: np.ndarray, wrong: WrongOutputs) -> None:
    if np.array_equal(got, want):
        return
    why = diagnose(wrong, lambda out: np.array_equal(got, out))
    raise Mistake(f"In `{function}`: {why or first_difference('result', got, want, got != want)}")


def counts(case: Case, run: Packed) -> dict[str, str]:
    return {"codes": f"{case.inputs['codes'].size}", "bytes": f"{run['packed'].nbytes}"}


EXERCISE = Exercise(
    name="packing",
    position=7,
    title="Pack two codes in a byte",
    question=byte_of_a_pair,
    cases=cases,
    harness=Call("pack_and_unpack"),
    judge=judge,
    counts=counts,
    has_kernel=False,
    hints=(
        "`<< 4` moves a nibble up, `|` joins two, and `& 15` and `>> 4` take them apart.",
        "The odd columns are `nibbles[:, 1::2]`. To make two tensors alternate, stack them along "
        "a new last axis, and flatten it away.",
        "`torch.stack([packed & 15, packed >> 4], dim=2).flatten(1).to(torch.int8) - 8`",
    ),
    example=WrongAnswer(
        "This answer joins the two halves with `torch.cat`.",
        "torch.stack([low, high], dim=2).flatten(1)",
        "torch.cat([low, high], dim=1)",
    ),
)
