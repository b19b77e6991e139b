"""Ten steps from a first Triton kernel to one that keeps up with cuBLAS."""

from functools import partial

from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.kit.judging.kernel_traces import elements, programs, recount
from labs.kit.quantities import BYTES, show
from labs.triton_matmul import budgets, cases, judges, questions
from labs.triton_matmul.figures import drawings


def _traffic(case: Case, seen: Seen) -> dict[str, str]:
    return {
        "programs": str(sum(map(programs, seen["launches"]))),
        "elements loaded": f"{elements(seen, 'load'):,}",
        "stored": f"{elements(seen, 'store'):,}",
    }


def _footprint(case: Case, seen: Seen) -> dict[str, str]:
    tile = judges.launched_tile(seen)
    return _traffic(case, seen) | {
        "shared memory (modelled)": show(tile.shared_bytes, BYTES),
        "accumulators in each thread": str(tile.accumulators_per_thread),
    }


def _largest_error(case: Case, seen: Seen) -> dict[str, str]:
    exact = case.inputs["a"].astype(float) @ case.inputs["b"].astype(float)
    error = abs(seen["launches"][-1]["output"] - exact).max()
    return {"largest error": f"{error:.2g}", "largest entry": f"{abs(exact).max():.3g}"}


def _configs_tried(case: Case, seen: Seen) -> dict[str, str]:
    return {"configs tried": ", ".join(map(str, budgets.trials(seen["calls"][0]))) or "none"}


_exercise = partial(
    Exercise,
    judge=judges.product,
    counts=_traffic,
    explain=judges.explain,
    recount=recount,
    picture=drawings.learners_tiles,
)

EXERCISES = (
    _exercise(
        name="program_ids",
        title="Give each program its tile",
        question=questions.elements_loaded,
        cases=cases.program_ids,
        judge=judges.program_ids,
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
    ),
    _exercise(
        name="ragged_edges",
        title="Mask the edges",
        question=questions.wasted_share,
        cases=cases.ragged_edges,
        judge=judges.ragged_edges,
        hints=(
            "A block can overhang on either of its two sides, so each mask has two halves.",
            "`a` is m×k, `b` is k×n and `c` is m×n. Compare each index with the side that it "
            "runs along, and join the halves with `&`.",
            "`tl.load(a_ptr + rows * k + a_cols, (rows < m) & (a_cols < k), other=0.0)`. The "
            "store takes its mask third, after the value.",
        ),
        example=WrongAnswer(
            "This answer leaves `rows < m` out of the first load. The store's mask discards those "
            "rows, so every value in `c` would be right.",
            "(rows < m) & (a_cols < k)",
            "a_cols < k",
        ),
    ),
    _exercise(
        name="strides",
        title="Follow the strides",
        question=questions.element_offset,
        cases=cases.strides,
        judge=judges.strides,
        hints=(
            "`rows * k + a_cols` has two strides hidden in it: k and 1.",
            "In each of the three TODO lines, multiply the row index by the tensor's `_down` "
            "stride and the column index by its `_across` stride.",
            "`a_offsets = rows * a_down + a_cols * a_across`",
        ),
        example=WrongAnswer(
            "This answer mends `a` and `c`, and forgets `b`.",
            "b_rows * b_down + cols * b_across",
            "b_rows * n + cols",
        ),
    ),
    _exercise(
        name="accumulator",
        title="Sum wide, round once",
        question=questions.stalled_sum,
        cases=cases.accumulator,
        judge=judges.accumulator,
        counts=_largest_error,
        picture=None,
        hints=(
            "No Triton operation changes a tensor in place.",
            "Look at the two lines that begin with `acc.to`. Where does each result go?",
            "Make `acc` with `tl.float32` in the first place, and write "
            "`acc = acc.to(tl.float16)` after the loop.",
        ),
        example=WrongAnswer(
            "This answer sums in fp32, but still throws the last conversion away.",
            "acc = acc.to(tl.float16)",
            "acc.to(tl.float16)",
        ),
    ),
    _exercise(
        name="block_shapes",
        title="Fit the tile to the chip",
        question=questions.shared_memory,
        cases=cases.block_shapes,
        judge=judges.block_shapes,
        budget=budgets.few_loads,
        counts=_footprint,
        hints=(
            "There are two limits. Shared memory holds the stages, and registers hold the "
            "accumulator. Fewer stages help only with the first.",
            "BLOCK_M × BLOCK_N must be under 65,536, and each a power of two. Of the largest "
            "shapes left, the squarest loads least.",
            "Halve one of BLOCK_M and BLOCK_N, keep 8 warps, and see how many stages of 48 KiB "
            "go into 227.",
        ),
        example=WrongAnswer(
            "This answer keeps the 256×256 tile and drops to three stages, which do fit.",
            '"BLOCK_M": 128',
            '"BLOCK_M": 256',
        ),
    ),
    _exercise(
        name="autotune",
        title="Tune it properly",
        question=questions.configs_timed,
        cases=cases.autotune,
        judge=judges.autotune,
        budget=budgets.no_wasted_trials,
        counts=_configs_tried,
        recount=lambda case, seen: recount(
            case, {"launches": [each for call in seen["calls"] for each in call["launches"]]}
        ),
        picture=None,
        hints=(
            "The tile is no longer known when you write the launch, so nothing in the launch may "
            "assume it.",
            "`shared_bytes` tells you which configs to keep. The key lists argument names. "
            "`grid` is handed the config that is about to run.",
            "`[config for config in CONFIGS if shared_bytes(config) <= shared_limit]`, "
            '`key=["m", "n", "k"]` and `triton.cdiv(m, tile["BLOCK_M"])`.',
        ),
        example=WrongAnswer(
            "This answer prunes and keys correctly, but leaves the grid sized for 128×128.",
            'triton.cdiv(m, tile["BLOCK_M"]), triton.cdiv(n, tile["BLOCK_N"])',
            "triton.cdiv(m, 128), triton.cdiv(n, 128)",
        ),
    ),
    _exercise(
        name="grouped_order",
        title="Number the tiles in bands",
        question=questions.blocks_fetched,
        cases=cases.grouped_order,
        judge=judges.grouped_order,
        budget=budgets.few_strips,
        counts=lambda case, seen: {
            "programs": str(programs(seen["launches"][-1])),
            "strips that the first wave reads": str(budgets.wave_strips(case, seen)[0]),
        },
        picture=drawings.learners_wave,
        hints=(
            "Find which band the index is in, and then where it is within that band.",
            "A full band has `GROUP * tiles_n` tiles. Within it, the row changes fastest. The "
            "last band may have fewer than GROUP rows.",
            "With `height = min(GROUP, tiles_m - first_row)` and `within = index % (GROUP * "
            "tiles_n)`, the tile is `first_row + within % height, within // height`.",
        ),
        example=WrongAnswer(
            "This answer takes every band to be GROUP rows high.",
            "min(GROUP, tiles_m - first_row)",
            "GROUP",
        ),
    ),
    _exercise(
        name="fused_epilogue",
        title="Fuse the bias and GELU",
        question=questions.fusion_gain,
        cases=cases.fused_epilogue,
        judge=judges.fused_epilogue,
        budget=budgets.one_pass,
        counts=lambda case, seen: {
            "launches": str(len(seen["launches"])),
            "bytes of output moved": f"{budgets.output_bytes(seen):,}",
        },
        picture=None,
        hints=(
            "After the loop, `acc` is this tile of a @ b. Anything elementwise can be done to it "
            "there.",
            "The bias has one value for each column, and `cols` is already shaped to broadcast "
            "down the rows. It needs a mask like any load.",
            "`bias = tl.load(bias_ptr + cols, cols < n, other=0.0)`, then "
            "`acc = gelu(acc + bias)`, and no second launch.",
        ),
        example=WrongAnswer(
            "This answer does the two steps in the wrong order.",
            "gelu(acc + bias)",
            "gelu(acc) + bias",
        ),
    ),
    _exercise(
        name="descriptors",
        title="Load and store through descriptors",
        question=questions.zeros_filled,
        cases=cases.descriptors,
        judge=judges.descriptors,
        budget=budgets.no_pointers,
        hints=(
            "A descriptor fixes the block's shape. A load or store gives only its top left corner.",
            "Blocks of b are BLOCK_K×BLOCK_N, and move down with `start`. Blocks of c are "
            "BLOCK_M×BLOCK_N.",
            "`b = b_desc.load([start, left])`, and "
            "`c_desc.store([top, left], acc.to(tl.float16))`.",
        ),
        example=WrongAnswer(
            "This answer gives the store a position in tiles.",
            "c_desc.store([top, left]",
            "c_desc.store([tile_m, left]",
        ),
    ),
    _exercise(
        name="persistent",
        title="One program for each SM",
        question=questions.sms_busy,
        cases=cases.persistent,
        judge=judges.persistent,
        budget=budgets.one_program_per_sm,
        hints=(
            "Deal the tiles out like cards: with 5 programs, program 1 gets tiles 1, 6, 11 and "
            "so on.",
            "The loop starts at the program's id, stops at the number of tiles, and steps by "
            "`tl.num_programs(0)`.",
            "`for index in tl.range(tl.program_id(0), tiles_m * tiles_n, tl.num_programs(0), "
            "flatten=True):`, and `programs = min(tiles, sms)`.",
        ),
        example=WrongAnswer(
            "This answer forgets the loop's step.",
            "tiles_m * tiles_n, step, flatten",
            "tiles_m * tiles_n, flatten",
        ),
    ),
)
