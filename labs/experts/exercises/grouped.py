"""The host launches the most tiles that there can be, and each program finds out whose it has."""

import math
from collections import Counter

import numpy as np
from numpy.random import Generator

from labs.experts.exercises.shared import require_no_wait
from labs.experts.observed import GroupedTrace
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging import kernel_traces
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import accesses, programs, writes
from labs.kit.judging.tolerance import FLOAT32_SUM_ERROR, first_difference, wrong_entries
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw

BLOCK = 16


def tiles_down(draw: Draw) -> Derivable:
    counts = [draw(300, 430, 560, 690, 820), 0, 129, 5, 256, 20]
    tiles = [math.ceil(count / 128) for count in counts]
    return Derivable(
        f"Six experts have {', '.join(map(str, counts[:-1]))} and {counts[-1]} rows. A tile is 128 "
        "rows high. How many tiles does it take to cover one column of the output?",
        COUNT,
        sum(tiles),
        f"Each expert rounds up by itself: {' + '.join(map(str, tiles))} = {sum(tiles)}. As one "
        f"matrix, the {sum(counts)} rows would need {math.ceil(sum(counts) / 128)}.",
        mistakes=[
            (math.ceil(sum(counts) / 128), "A tile has one matrix of weights, and so one expert."),
            (sum(tiles) + 1, "The empty expert needs no tile, and 256 rows need just two."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(counts: list[int], n: int, k: int, height: int = BLOCK) -> Case:
        inputs = {
            "x": normal_fp16(rng, sum(counts), k),
            "weights": normal_fp16(rng, len(counts), k, n),
            "ends": np.cumsum(counts, dtype=np.int32),
        }
        tile = {"BLOCK_M": height, "BLOCK_N": BLOCK, "BLOCK_K": BLOCK}
        return Case(f"experts with {counts} rows, in tiles of {height}", inputs | {"tile": tile})

    return [
        case([32, 16], 16, 16),
        case([20, 5, 18], 16, 16),
        case([1, 17, 1, 1, 1, 1, 1, 1, 1], 7, 9),  # every boundary costs a tile
        case([0, 0, 70, 0], 16, 16),
        case([40, 64, 3], 16, 16, height=32),
        case([0, 33, 0, 0, 16, 2, 0], 24, 20),
    ]


def judge(case: Case, trace: GroupedTrace) -> None:
    x, weights, ends, _ = case.inputs.values()
    kernel_traces.require_a_launch(trace)
    kernel_traces.require_no_race(trace)
    kernel_traces.require_left_alone(trace, "out")
    owners = np.searchsorted(ends, np.arange(len(x)), side="right")
    if (missed := np.flatnonzero((writes(trace) == 0).any(1))).size:
        raise Mistake(
            f"Row {missed[0]} of `out`, which is expert {owners[missed[0]]}'s, is never written. "
            f"{_why_missed(case, trace)}".strip()
        )
    x = x.astype(np.float64)
    want = np.einsum("rk,rkn->rn", x, weights[owners])
    slack = FLOAT32_SUM_ERROR * np.einsum("rk,rkn->rn", abs(x), abs(weights[owners]))
    got = trace["launches"][-1]["output"]
    if (wrong := wrong_entries(got, want, slack)).any():
        row = np.flatnonzero(wrong.any(1))[0]
        for expert, weight in enumerate(weights):
            if not wrong_entries(got[row], x[row] @ weight, slack[row]).any():
                raise Mistake(f"Row {row} is expert {owners[row]}'s, and gets {expert}'s weights.")
        raise Mistake(first_difference("out", got, want, wrong))


def _height(case: Case) -> int:
    return case.inputs["tile"]["BLOCK_M"]


def _tiles_across(case: Case) -> int:
    return math.ceil(case.inputs["weights"].shape[2] / BLOCK)


def _launched(trace: GroupedTrace) -> int:
    return sum(programs(each) for each in trace["launches"] if each["writes"].any())


def _stored_by_program(trace: GroupedTrace) -> Counter[tuple[int, ...]]:
    stored: Counter[tuple[int, ...]] = Counter()
    for store in accesses(trace, "store", "out"):
        stored[tuple(store["program"])] += store["count"]
    return stored


def _why_missed(case: Case, trace: GroupedTrace) -> str:
    counts = np.diff(case.inputs["ends"], prepend=0)
    needed = int(np.ceil(counts / _height(case)).sum()) * _tiles_across(case)
    launched = sum(map(programs, trace["launches"]))
    if launched < needed:
        return f"These experts need {needed} tiles, and your grid has {launched} programs."
    return "The grid is large enough, so check each tile's expert and first row."


def budget(case: Case, trace: GroupedTrace) -> str:
    require_no_wait(trace["waits"])
    launches = [each for each in trace["launches"] if each["writes"].any()]
    if len(launches) > 1:
        raise Mistake(f"It takes {len(launches)} launches to fill `out`, and one is enough.")
    down = math.ceil(len(case.inputs["x"]) / _height(case)) + len(case.inputs["ends"])
    if _launched(trace) > down * _tiles_across(case):
        raise Mistake(
            f"Your grid has {_launched(trace)} programs. However the rows fall, "
            f"{down * _tiles_across(case)} are enough: each expert adds at most one to a column."
        )
    if max(_stored_by_program(trace).values()) > _height(case) * BLOCK:
        raise Mistake("One program computes several tiles. Give each tile a program of its own.")
    return "One launch, with a program for each tile and few to spare, and the host never waits."


def explain(case: Case, failure: Failure) -> str | None:
    if failure.facts.get("tensor") in ("x", "weights"):
        return f"{failure.message} Check each tile's expert and first row."
    return kernel_traces.explain_kernel(case, failure)


EXERCISE = Exercise(
    name="grouped",
    position=6,
    title="Find whose tile it is",
    question=tiles_down,
    cases=cases,
    harness=Call("trace_grouped"),
    judge=judge,
    budget=budget,
    explain=explain,
    recount=kernel_traces.recount,
    counts=lambda case, trace: {
        "programs": str(_launched(trace)),
        "of which store": str(len(_stored_by_program(trace))),
    },
    hints=(
        "Count in tiles, and not in rows. An expert comes before this tile if its tiles, with all "
        "the earlier experts', number no more than `tile`.",
        "Add up the rows of the experts that come before, and their tiles. What is left of `tile` "
        "is its number within its own expert. In the grid, allow one more tile for each expert.",
        "`is_before = tl.cumsum(tiles, 0) <= tile`, and the first row is "
        "`rows_before + (tile - tiles_before) * BLOCK_M`.",
    ),
    example=WrongAnswer(
        "This answer finds its tiles, but launches only as many as one matrix would need.",
        " + experts - 1",
        "",
    ),
)
