"""Every program runs the same code, and its id says which tile is its own."""

from numpy.random import Generator

from labs.kit.child.triton.observed import Trace
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.kernel_traces import accesses, recount
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.triton_matmul.exercises.shared.advice import explain_matmul
from labs.triton_matmul.exercises.shared.inputs import TILE, matmul_case
from labs.triton_matmul.exercises.shared.product import judge_product
from labs.triton_matmul.exercises.shared.traces import traffic
from labs.triton_matmul.figures import pictures
from labs.triton_matmul.tiles import Tile


def elements_loaded(draw: Draw) -> Derivable:
    m = draw(96, 64, 128, 160)
    n = draw(80, 48, 96, 112)
    k = draw(48, 32, 64)
    tile = Tile(32, 16, 16)
    count = tile.count(m, n)
    each = (32 + 16) * k
    return Derivable(
        f"A matmul has m = {m}, n = {n} and k = {k}, and each program computes a tile of 32 rows "
        "by 16 columns. How many elements of a and b do all the programs load between them?",
        COUNT,
        tile.loads(m, n, k),
        f"There are {m // 32} × {n // 16} = {count} programs. Each loads 32 rows of a and 16 "
        f"columns of b, (32 + 16) × {k} = {each:,} elements. "
        f"{count} × {each:,} = {count * each:,}.",
        mistakes=[
            (m * k + k * n, "That loads each element once, but programs do not share loads."),
            (2 * m * n * k, "That is with no tiles: a row and a column for every output."),
            (each, "That is one program. Count them all."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [matmul_case(rng, *shape, tile=TILE) for shape in ((64, 48, 32), (96, 80, 48))]


def judge(case: Case, trace: Trace) -> None:
    tile = case.inputs["tile"]
    stores = accesses(trace, "store", "c")
    corners = {(access["box"][0][0], access["box"][1][0]) for access in stores}
    some_repeat = len(stores) > len(corners)
    for axis, name, block in ((0, "rows", "BLOCK_M"), (1, "cols", "BLOCK_N")):
        starts = sorted({corner[axis] for corner in corners})
        if starts == [0] and some_repeat:
            raise Mistake(f"Every program has the same `{name}`. Move them by the program's id.")
        if len(starts) > 1 and starts[1] != tile[block]:
            raise Mistake(
                f"Your tiles' `{name}` start at {starts}. An id counts tiles, and each tile is "
                f"{block} = {tile[block]} elements further on."
            )
    on_the_diagonal = all(
        top // tile["BLOCK_M"] == left // tile["BLOCK_N"] for top, left in corners
    )
    if on_the_diagonal and some_repeat:
        raise Mistake(
            "Every tile that you store is on the diagonal, so `rows` and `cols` move with the same "
            "id. The place across is `tl.program_id(1)`."
        )
    judge_product(case, trace)


EXERCISE = Exercise(
    name="program_ids",
    position=1,
    title="Give each program its tile",
    question=elements_loaded,
    cases=cases,
    harness=Call("trace_matmul"),
    judge=judge,
    counts=traffic,
    explain=explain_matmul,
    recount=recount,
    picture=pictures.one_program,
    hints=(
        "Every program runs the same code. Only `tl.program_id` tells them apart.",
        "Program (i, j) starts i tiles down and j tiles across. The grid has as many "
        "programs along each axis as there are tiles.",
        "`rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]`, and the grid's "
        'first number is `triton.cdiv(m, tile["BLOCK_M"])`.',
    ),
    example=WrongAnswer(
        "This answer adds the id to `rows` without multiplying it.",
        "tl.program_id(0) * BLOCK_M",
        "tl.program_id(0)",
    ),
)
