"""A block loads each tile into shared memory once, for all of its threads."""

from numpy.random import Generator

from labs.kit.exercise import Case, Exercise, WrongAnswer
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.tiling import launches
from labs.tiling.exercises.shared import faults
from labs.tiling.exercises.shared.budgets import each_tile_once
from labs.tiling.exercises.shared.counts import counts, recount
from labs.tiling.exercises.shared.judging import judge_product
from labs.tiling.exercises.shared.products import SMALL_TILE_SHAPES, matmul_call, product_cases
from labs.tiling.figures import pictures

LAUNCH = launches.SMALL_TILES


def tiled_loads(draw: Draw) -> Derivable:
    m = draw(64, 96, 128, 160)
    n = draw(96, 48, 80, 112)
    k = draw(48, 32, 64, 80)
    blocks = LAUNCH.blocks(m, n)
    loads = LAUNCH.loads(m, n, k)
    return Derivable(
        f"m = {m}, n = {n} and k = {k}, and the tiles are 16×16. How many elements do all the "
        "blocks load from global memory?",
        COUNT,
        loads,
        f"There are {m // 16} × {n // 16} = {blocks} blocks. Each takes {k // 16} steps, and loads "
        f"two tiles of 256 in each: {blocks} × {k // 16} × 512 = {loads:,}. With no tiles it would "
        f"be {16 * loads:,}.",
        mistakes=[
            (16 * loads, "That is with no tiles."),
            (k * (m + n), "That loads each element once, but blocks do not share their tiles."),
            (loads // 2, "Each step loads a tile of a and a tile of b."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return product_cases(rng, LAUNCH, [*SMALL_TILE_SHAPES, (37, 50, 43), (48, 64, 48)])


EXERCISE = Exercise(
    name="shared_tiles",
    position=4,
    title="Load it once, and share it",
    question=tiled_loads,
    cases=cases,
    harness=matmul_call(LAUNCH),
    judge=judge_product,
    budget=each_tile_once,
    counts=counts,
    explain=faults.explain,
    picture=pictures.mistakes_or(pictures.timeline),
    recount=recount,
    suffix=".cu",
    hints=(
        "A thread has two jobs. It copies one entry of each tile for the whole block, and "
        "then it adds 16 products to its own sum.",
        "Thread (x, y) copies the entry of a at row `row` and column `start + x`, and the "
        "entry of b at row `start + y` and column `col`. Either may be outside its matrix.",
        "`a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;`. The loop "
        "adds `a_tile[y][i] * b_tile[i][x]`, with a barrier before it and another after it.",
    ),
    example=WrongAnswer(
        "This answer leaves out the second barrier. On a GPU it would often be right.",
        "    __syncthreads();  // everyone has finished with them\n",
        "",
    ),
)
