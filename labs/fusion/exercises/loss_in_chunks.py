"""With the backward pass done at once, each chunk's logits can be dropped before the next's."""

import math

import numpy as np
from numpy.random import Generator

from labs.fusion.exercises import shared
from labs.fusion.exercises.shared import gemms, labels_for, losses_and_gradients
from labs.fusion.observed import Run
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw

MOST_CHUNKS_HELD = 6
GEMMS_PER_CHUNK = 3
TOLERANCE = 2e-4


def smallest_chunk(draw: Draw) -> Derivable:
    ridge = draw(250, 150, 200, 300, 350)
    return Derivable(
        "Each chunk's last GEMM adds to `d_weight`, which is in fp32. Count only the traffic of "
        f"`d_weight`. On a GPU whose ridge point is {ridge} FLOPs per byte, how many tokens must a "
        "chunk have for that GEMM to be compute-bound?",
        COUNT,
        4 * ridge,
        "For each entry of `d_weight`, a chunk of c tokens does 2c FLOPs, reads 4 bytes and writes "
        f"4. So the arithmetic intensity is c / 4, which reaches {ridge} at c = {4 * ridge:,}.",
        mistakes=[
            (2 * ridge, "Each entry takes 4 bytes, and is both read and written."),
            (8 * ridge, "A multiply-add counts as two FLOPs."),
            (ridge, "That is for a 16-bit matrix that is only read."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(
        tokens: int, vocabulary: int, chunk: int, ignored: slice = slice(0), counted: bool = False
    ) -> Case:
        labels = labels_for(rng, tokens, vocabulary, ignored)
        inputs = {
            "x": normal(rng, tokens, 6),
            "weight": normal(rng, vocabulary, 6),
            "labels": labels,
            "chunk": chunk,
        }
        label = f"{tokens} tokens, {(labels == -100).sum()} of them ignored, chunk={chunk}"
        return Case(label, inputs, expected=counted)

    return [
        case(8, 11, 4),
        case(10, 11, 4),
        case(12, 11, 4, slice(1, 3)),
        case(13, 11, 4, slice(3, 9)),  # a whole chunk has nothing to learn from
        case(3, 11, 8),
        case(500, 301, 32, slice(5, None, 7), counted=True),
    ]


def judge(case: Case, run: Run) -> None:
    x, weight = shared.wide(case, "x", "weight")
    labels = case.inputs["labels"]
    losses, d_logits = losses_and_gradients(x @ weight.T, labels)
    counts = labels != -100
    chunk_of = np.arange(len(x)) // case.inputs["chunk"]
    in_own_chunk = np.maximum(np.bincount(chunk_of, counts), 1)[chunk_of]
    is_in_whole_chunk = chunk_of < len(x) // case.inputs["chunk"]
    share = counts / counts.sum()

    # What each token counts for, under each mistake.
    wrong_shares = {
        "is a sum over the tokens, and not a mean.": np.ones(len(x)),
        "is divided by all the tokens, and not by those that count.": np.full(len(x), 1 / len(x)),
        "has only the last chunk's part. Add each chunk's to it.": share
        * (chunk_of == chunk_of[-1]),
        "leaves out the last chunk, which is shorter.": share * is_in_whole_chunk,
        "is the mean of the chunks' means, but some chunks have more tokens that count than "
        "others.": 1 / in_own_chunk / (chunk_of[-1] + 1),
    }
    results = {
        "loss": lambda shares: losses @ shares,
        "d_x": lambda shares: shares[:, None] * d_logits @ weight,
        "d_weight": lambda shares: (shares[:, None] * d_logits).T @ x,
    }
    for name, result in results.items():
        wrong_outputs = {f"`{name}` {text}": result(each) for text, each in wrong_shares.items()}
        shared.compare(name, run["results"][name], result(share), wrong_outputs, TOLERANCE)


def chunks_held(case: Case, run: Run) -> float:
    one_chunk = case.inputs["chunk"] * len(case.inputs["weight"]) * 4
    return round(run["peak_memory"] / one_chunk, 1)


def budget(case: Case, run: Run) -> str:
    if not shared.is_counted(case):
        return shared.NOT_COUNTED
    if chunks_held(case, run) > MOST_CHUNKS_HELD:
        raise Mistake(
            f"Your peak memory is {chunks_held(case, run):g} times one chunk's logits, and the "
            f"budget is {MOST_CHUNKS_HELD}."
        )
    chunks = math.ceil(len(case.inputs["x"]) / case.inputs["chunk"])
    if gemms(run) > GEMMS_PER_CHUNK * chunks:
        raise Mistake(
            f"That takes {gemms(run)} GEMMs for {chunks} chunks, and the budget is "
            f"{GEMMS_PER_CHUNK} for each."
        )
    return "The logits are never all in memory, and none is made twice."


EXERCISE = Exercise(
    name="loss_in_chunks",
    position=7,
    title="Never hold all the logits",
    question=smallest_chunk,
    cases=cases,
    harness=Call("loss_in_chunks"),
    judge=judge,
    budget=budget,
    counts=lambda case, run: {
        "peak memory, in chunks of logits": f"{chunks_held(case, run):g}",
        "GEMMs": str(gemms(run)),
    },
    recount=shared.recount,
    hints=(
        "A chunk has its own rows of `d_x`, but only a part of the loss and of `d_weight`.",
        "Make the three results before a loop over `range(0, len(x), chunk)`. The four lines go "
        "inside it, on slices. Leave the division until the end.",
        "`d_x[rows] = logits @ weight`, and `d_weight.addmm_(logits.T, x[rows])`",
    ),
    example=WrongAnswer(
        "This answer treats `d_weight` as it does `d_x`.",
        "d_weight.addmm_(logits.T, x[rows])",
        "d_weight = logits.T @ x[rows]",
    ),
)
