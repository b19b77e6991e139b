"""A descriptor moves a block given only its corner, and deals with the edges itself."""

from numpy.random import Generator

from labs.kit.child.triton.observed import Trace
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.kernel_traces import accesses, recount
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.triton_matmul.exercises.shared.advice import explain_matmul
from labs.triton_matmul.exercises.shared.inputs import WIDE_TILE, matmul_case
from labs.triton_matmul.exercises.shared.product import judge_product
from labs.triton_matmul.exercises.shared.traces import traffic
from labs.triton_matmul.figures import pictures

BLOCK_SIDES = {
    "a": ("BLOCK_M", "BLOCK_K"),
    "b": ("BLOCK_K", "BLOCK_N"),
    "c": ("BLOCK_M", "BLOCK_N"),
}


def zeros_filled(draw: Draw) -> Derivable:
    m = draw(100, 105, 110, 120)
    k = draw(40, 56, 72)
    top = 96
    start = k // 16 * 16
    real = (m - top) * (k - start)
    return Derivable(
        f"`a` is {m}×{k}, and its descriptor has blocks of 32×16. How many elements of "
        f"`a_desc.load([{top}, {start}])` are zeros filled in by the hardware?",
        COUNT,
        512 - real,
        f"The block has 32 × 16 = 512 elements, of which {m - top} rows × {k - start} columns = "
        f"{real} lie inside a. 512 − {real} = {512 - real}.",
        mistakes=[
            (real, "That many are real."),
            ((32 - m + top) * 16, "That counts the missing rows alone."),
            ((32 - m + top) * (16 - k + start), "An element is outside if its row or column is."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [matmul_case(rng, *shape, tile=WIDE_TILE) for shape in ((96, 192, 48), (115, 168, 40))]


def judge(case: Case, trace: Trace) -> None:
    tile = case.inputs["tile"]
    for access in accesses(trace, "load", "a", "b") + accesses(trace, "store", "c"):
        (top, _), (left, _) = access["box"]
        height, width = (tile[side] for side in BLOCK_SIDES[access["tensor"]])
        if top % height == 0 and left % width == 0:
            continue
        why = "The row comes first, and then the column."
        if 0 < top < 16 or 0 < left < 16:
            why = "Offsets count elements, not tiles."
        raise Mistake(
            f"This block of `{access['tensor']}` starts at [{top}, {left}], which is not the "
            f"corner of a {height}×{width} block. {why}",
            access["line"],
        )
    judge_product(case, trace)


def budget(case: Case, trace: Trace) -> str:
    everything = accesses(trace, "load") + accesses(trace, "store")
    for access in everything:
        if not access["descriptor"]:
            raise Mistake(
                f"This {access['kind']} of `{access['tensor']}` goes through pointers, "
                f"{access['count']} addresses for one block. Use a descriptor.",
                access["line"],
            )
    return f"All {len(everything)} loads and stores go through descriptors."


EXERCISE = Exercise(
    name="descriptors",
    position=9,
    title="Load and store through descriptors",
    question=zeros_filled,
    cases=cases,
    harness=Call("trace_matmul"),
    judge=judge,
    budget=budget,
    counts=traffic,
    explain=explain_matmul,
    recount=recount,
    picture=pictures.one_program,
    hints=(
        "A descriptor fixes the block's shape. A load or store gives only its top left corner.",
        "Blocks of b are BLOCK_K×BLOCK_N, and move down with `start`. Blocks of c are "
        "BLOCK_M×BLOCK_N.",
        "`b = b_desc.load([start, left])`, and `c_desc.store([top, left], acc.to(tl.float16))`.",
    ),
    example=WrongAnswer(
        "This answer gives the store a position in tiles.",
        "c_desc.store([top, left]",
        "c_desc.store([tile_m, left]",
    ),
)
