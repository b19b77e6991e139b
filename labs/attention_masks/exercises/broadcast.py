"""A stride of 0 repeats a mask along an axis, with no copy."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labs.flash_attention.exercises.shared.checks import explain_attention, kernels_output
from labs.kit.child.outcome import Failure
from labs.kit.child.triton.observed import Trace
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.kernel_traces import accesses, line_of, recount
from labs.kit.quantities import BYTES, show
from labs.kit.questions import Derivable, Draw


def dense_bytes(draw: Draw) -> Derivable:
    batch = draw(128, 32, 64, 256)
    heads = draw(28, 16, 40)
    length = draw(2048, 4096)
    size = batch * heads * length**2
    return Derivable(
        f"A batch has {batch} sequences of {length:,} tokens, and the layer has {heads} heads. How "
        "much memory does a `torch.bool` mask of shape [batch, heads, queries, keys] take?",
        BYTES,
        size,
        f"A bool takes a byte: {batch} × {heads} × {length:,}² = {show(size, BYTES)}.",
        mistakes=[
            (size / 8, "PyTorch keeps a bool in a whole byte, not in a bit."),
            (size / heads, "This mask has a matrix for every head."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, shape: tuple[int, ...], **more: Any) -> Case:
        scores = rng.standard_normal((2, 3, 4, 7)).astype(np.float32)
        inputs = {"scores": scores, "mask": rng.random(shape) < 0.5} | more
        return Case(f"{label}, {list(shape)}", inputs)

    return [
        case("a whole mask", (2, 3, 4, 7)),
        case("a transposed mask", (2, 3, 4, 7), strides=[84, 28, 1, 4]),
        case("one mask for all heads", (2, 1, 4, 7)),
        case("one mask for everything", (4, 7)),
        case("padded queries", (2, 1, 4, 1)),
        case("padded keys", (2, 1, 1, 7)),
    ]


def judge(case: Case, trace: Trace) -> None:
    got = kernels_output(trace)
    scores = case.inputs["scores"]
    mask = case.inputs["mask"]
    want = np.where(mask, scores, -np.inf)
    if np.array_equal(got, want):
        return
    if np.array_equal(got, np.where(mask, -np.inf, scores)):
        raise Mistake("The mask is inverted. True means attend.")
    if not np.isinf(got).any():
        raise Mistake("No score became −∞. Any finite score gets some weight.")
    place = np.argwhere(got != want)[0].tolist()
    why = "Multiply each of the four indices by its own stride."
    if "strides" in case.inputs:
        why = f"This mask's strides are {case.inputs['strides']}. Use all four, even the last."
    state = "hidden" if np.isinf(want[tuple(place)]) else "kept"
    raise Mistake(f"The score at {place} should be {state}. {why}", line_of(trace, "load", "mask"))


def budget(case: Case, trace: Trace) -> str:
    own = case.inputs["mask"].size
    whole = case.inputs["scores"].size
    reads_a_copy = not accesses(trace, "load", "mask") or accesses(trace, "load", "scratch")
    if own < whole and reads_a_copy:
        raise Mistake(
            f"The kernel reads a copy of the mask, such as `.contiguous()` makes. The caller's has "
            f"{own} bytes, and written out it has {whole}."
        )
    return f"The kernel reads the caller's {own} bytes where they are."


def counts(case: Case, trace: Trace) -> dict[str, str]:
    return {
        "scores": str(case.inputs["scores"].size),
        "bytes in the mask": str(case.inputs["mask"].size),
    }


def explain(case: Case, failure: Failure) -> str | None:
    if failure.facts.get("tensor") == "mask":
        return (
            f"{failure.message} Keep the `expand`, and use the four strides that it "
            "gives: along an axis that repeats, the stride is 0."
        )
    return explain_attention(case, failure)


EXERCISE = Exercise(
    name="broadcast",
    position=1,
    title="Repeat without copying",
    question=dense_bytes,
    cases=cases,
    harness=Call("trace_kernel", function="hide"),
    judge=judge,
    budget=budget,
    counts=counts,
    explain=explain,
    recount=recount,
    hints=(
        "`expand` is free. It is `contiguous` that makes the copy.",
        "Drop `.contiguous()`. The launcher already passes the mask's four strides, so build "
        "`mask_offsets` from those.",
        "`mask_offsets = batch * by_batch + head * by_head + ...`, with two more terms.",
    ),
    example=WrongAnswer(
        "This answer assumes that a mask's keys are next to each other in memory.",
        "key * by_key",
        "key",
    ),
)
