"""In latent attention, one row of the cache is both the key and the value, for every head."""

import numpy as np
from numpy.random import Generator

from labs.decoding import costs
from labs.decoding.exercises.shared.inputs import WITH_LARGE_SCORES, enlarge_scores, poisoned
from labs.decoding.exercises.shared.kernels import require_loaded_once, slack
from labs.decoding.observed import Traced
from labs.flash_attention.exercises.shared.checks import (
    compare,
    explain_attention,
    kernels_output,
    traffic,
)
from labs.flash_attention.reference import softmax
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import recount
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw

SCALE = 0.21  # not 1/√width, so that an answer must use the one that it is given


def latent_intensity(draw: Draw) -> Derivable:
    heads = draw(128, 64, 32, 96, 16)
    intensity = costs.latent_intensity(heads, 512, 64)
    return Derivable(
        f"{heads} heads attend over one cache, whose rows have 512 + 64 numbers in 16 bits. Each "
        "row is loaded once. How many FLOPs are done for each byte of the cache?",
        COUNT,
        intensity,
        f"For each head, a row costs 2 × 576 FLOPs as a key and 2 × 512 as a value. "
        f"{heads} × 2,176 / 1,152 bytes = {intensity:.3g}. An H100's ridge point is about 250.",
        mistakes=[
            (heads, "A row is used twice: as a key, and again as a value."),
            (2 * heads, "Nearly. The value is only the first 512 numbers of the row."),
            (intensity * 2, "Each number takes 2 bytes."),
            (intensity / heads, "That is one head. They all use the same row."),
        ],
        given="A token's key is its whole row, and its value is the first 512 numbers of it.",
    )


def _result(q: np.ndarray, cache: np.ndarray, latent: int, scales: np.ndarray) -> np.ndarray:
    """Each column counts in the scores with its own scale."""
    return softmax((q * scales) @ cache.T) @ cache[:, :latent]


def cases(rng: Generator) -> list[Case]:
    def case(keys: int, latent: int, rotary: int, has_large_scores: bool = False) -> Case:
        q = normal_fp16(rng, 16, latent + rotary)
        cache = normal_fp16(rng, keys, latent + rotary)
        label = f"{keys} rows of {latent} + {rotary}"
        if has_large_scores:
            enlarge_scores(q, cache, cache[0], SCALE)
            label += WITH_LARGE_SCORES
        inputs = {"q": q, "cache": cache, "outputs": {"out": poisoned(16, latent)}, "scale": SCALE}
        want = _result(q, cache, latent, np.full(latent + rotary, SCALE))
        return Case(label, inputs, want)

    return [
        case(7, 32, 16),
        case(75, 32, 16),
        case(70, 32, 16, has_large_scores=True),
        case(100, 128, 32),
    ]


def judge(case: Case, trace: Traced) -> None:
    got = kernels_output(trace)
    q = case.inputs["q"]
    cache = case.inputs["cache"]
    latent = got.shape[1]
    columns = np.arange(q.shape[1])
    is_latent = columns < latent
    first_twice = SCALE * is_latent + SCALE * (columns < q.shape[1] - latent)
    wrong_scales = {
        "The scores leave out the rotary part.": np.where(is_latent, SCALE, 0),
        "The rotary part is not multiplied by `scale`.": np.where(is_latent, SCALE, 1),
        "The latent part is not multiplied by `scale`.": np.where(is_latent, 1, SCALE),
        "The rotary part comes after the latent part, and not at the start.": first_twice,
    }
    wrong_outputs = {text: _result(q, cache, latent, each) for text, each in wrong_scales.items()}
    compare("out", got, case.expected, slack(cache), wrong_outputs)


def budget(case: Case, trace: Traced) -> str:
    advice = "The block that you loaded as keys will serve as values too."
    require_loaded_once(trace, "cache", case.inputs["cache"].size, advice)
    return "Each row of the cache is loaded once."


def explain(case: Case, failure: Failure) -> str | None:
    if "power of" in failure.message:
        return f"{failure.message} `LATENT` is one and so is `ROTARY`, but their sum is not."
    return explain_attention(case, failure)


EXERCISE = Exercise(
    name="latent",
    position=7,
    title="Attend over a latent cache",
    question=latent_intensity,
    cases=cases,
    harness=Call("trace_kernel", function="attention"),
    judge=judge,
    budget=budget,
    counts=traffic,
    explain=explain,
    recount=recount,
    hints=(
        "A dot product over a whole row is the sum of the dot products over its two parts.",
        "Load the rotary part of the queries before the loop, and that of the keys inside it. It "
        "starts at column `LATENT`.",
        "`scores = (tl.dot(q, k.T) + tl.dot(q_rotary, k_rotary.T)) * scale`",
    ),
    example=WrongAnswer(
        "This answer scales only one of the two products.",
        "(tl.dot(q, k.T) + tl.dot(q_rotary, k_rotary.T)) * scale",
        "tl.dot(q, k.T) * scale + tl.dot(q_rotary, k_rotary.T)",
    ),
)
