"""One instruction loads four floats, if they are in one row and aligned."""

import math

from numpy.random import Generator

from labs.kit.child.cuda.report import Report
from labs.kit.exercise import Case, Exercise, Mistake, WrongAnswer
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.tiling import launches, totals
from labs.tiling.exercises.shared import faults
from labs.tiling.exercises.shared.budgets import each_tile_once
from labs.tiling.exercises.shared.counts import counts, recount
from labs.tiling.exercises.shared.judging import judge_product
from labs.tiling.exercises.shared.products import (
    LARGE_TILE_SHAPES,
    matmul_call,
    product_cases,
    shape,
)
from labs.tiling.figures import pictures

LAUNCH = launches.LARGE_TILES


def aligned_rows(draw: Draw) -> Derivable:
    rows = draw(768, 256, 512, 1024)
    cols = draw(50257, 1022, 1023, 30522)
    period = 4 // math.gcd(cols, 4)
    return Derivable(
        f"A row-major matrix of floats has {rows:,} rows of {cols:,}, and starts at a multiple of "
        "16 bytes. How many of its rows start at a multiple of 16 bytes?",
        COUNT,
        rows // period,
        f"Row r starts {cols:,} r floats in, and 16 bytes are 4 floats. {cols:,} leaves {cols % 4} "
        f"when divided by 4, so one row in {period} is aligned: {rows // period:,} of them.",
        mistakes=[
            (rows, "Rows follow each other with no gap, and these are no multiple of 16 bytes."),
            (1, "The first is, and the pattern repeats."),
            (rows * math.gcd(cols, 16) // 16, "That is for 16 floats. A float has 4 bytes."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return product_cases(
        rng, LAUNCH, [*LARGE_TILE_SHAPES, (5, 7, 7), (100, 132, 20), (128, 128, 16)]
    )


def budget(case: Case, report: Report) -> str:
    each_tile_once(case, report)
    _, n, k = shape(case)
    for site in totals.sites(report, shared=False, store=False):
        if site["bytes"] < 16 and n % 4 == k % 4 == 0:
            raise Mistake(
                f"This {totals.describe(site)} is {site['bytes']} bytes wide, although every group "
                "of four is whole and aligned here. Load it as one `float4`. An index counts "
                "floats, and 16 bytes are four of them.",
                site["line"],
            )
    return "When the rows allow it, every load from global memory is 16 bytes wide."


EXERCISE = Exercise(
    name="vector_loads",
    position=7,
    title="Load four at a time",
    question=aligned_rows,
    cases=cases,
    harness=matmul_call(LAUNCH),
    judge=judge_product,
    budget=budget,
    counts=counts,
    explain=faults.explain,
    picture=pictures.mistakes_or(pictures.sectors),
    recount=recount,
    suffix=".cu",
    hints=(
        "A wide load is safe if all four entries are in the row, and the first is aligned.",
        "The matrix starts on a multiple of 16 bytes, so `matrix[at]` does whenever `at` is a "
        "multiple of 4. The last of the four is in column `col + 3`.",
        "`if (col + 3 < cols && at % 4 == 0) return *(const float4*)&matrix[at];`",
    ),
    example=WrongAnswer(
        "This answer sees that `col` is a multiple of 4, and forgets where the row starts.",
        "at % 4 == 0",
        "col % 4 == 0",
    ),
)
