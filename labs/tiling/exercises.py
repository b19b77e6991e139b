"""A ladder of CUDA C++ matmuls, with a sum and a transpose on the way."""

from collections.abc import Callable
from functools import partial
from typing import Any

from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.tiling import budgets, cases, causes, counts, judges, questions
from labs.tiling.figures import pictures

_exercise = partial(
    Exercise, counts=counts.summary, explain=causes.explain, recount=counts.recount, suffix=".cu"
)


def _rung(name: str, judge: Callable[[Case, Seen], None] = judges.product, **rest: Any) -> Exercise:
    return _exercise(name=name, cases=partial(cases.products, name), judge=judge, **rest)


EXERCISES = (
    _rung(
        "naive",
        title="One thread for each entry",
        question=questions.loads_made,
        picture=pictures.mistakes,
        hints=(
            "`threadIdx` is a thread's place in its block. Every block has a thread (0, 0).",
            "The block's tile starts `32 * blockIdx.y` rows down and `32 * blockIdx.x` columns "
            "across. A thread is outside c if either its row or its column is.",
            "`int row = blockIdx.y * 32 + threadIdx.x;`, and `if (row >= m || col >= n) return;`",
        ),
        example=WrongAnswer(
            "This answer turns a thread away only if its row and its column are both too large.",
            "row >= m || col >= n",
            "row >= m && col >= n",
        ),
    ),
    _rung(
        "coalesced",
        title="Put neighbours side by side",
        question=questions.sectors_fetched,
        budget=budgets.few_sectors,
        picture=pictures.mistakes_or(pictures.sectors),
        hints=(
            "The 32 lanes of a warp have the same `threadIdx.y`, and `threadIdx.x` from 0 to 31.",
            "Entries of one row are neighbours in memory, so `threadIdx.x` should choose the "
            "column. The blocks stay where they are.",
            "`int col = blockIdx.x * 32 + threadIdx.x;`",
        ),
        example=WrongAnswer(
            "This is the starter's order, in which a warp goes down a column.",
            "threadIdx.y;\n  int col = blockIdx.x * 32 + threadIdx.x;",
            "threadIdx.x;\n  int col = blockIdx.x * 32 + threadIdx.y;",
        ),
    ),
    _exercise(
        name="barriers",
        title="Wait for each other",
        question=questions.warp_additions,
        cases=cases.barriers,
        judge=judges.barriers,
        budget=budgets.a_tree,
        picture=pictures.timeline,
        hints=(
            "Wherever a thread reads what another one wrote, a barrier must lie between the two.",
            "The first round reads what the loads wrote, and each later round reads what the one "
            "before it wrote. A thread past the end of x must stay, and supply a zero.",
            "`partial[t] = i < n ? x[i] : 0;` with no `return`, then `__syncthreads();`, and "
            "another at the end of the loop, outside the `if`.",
        ),
        example=WrongAnswer(
            "This answer puts the second barrier inside the `if`.",
            "active];\n    }\n    __syncthreads();",
            "active];\n      __syncthreads();\n    }",
        ),
    ),
    _rung(
        "shared_tiles",
        title="Load it once, and share it",
        question=questions.tiled_loads,
        budget=budgets.each_tile_once,
        picture=pictures.mistakes_or(pictures.timeline),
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
    ),
    _exercise(
        name="bank_conflicts",
        title="Spread a column over the banks",
        question=questions.passes_needed,
        cases=cases.bank_conflicts,
        judge=judges.bank_conflicts,
        budget=budgets.no_conflicts,
        picture=pictures.banks,
        hints=(
            "`tile[x][y]` is word `32 * x + y`, so all the lanes of a warp ask for bank y.",
            "Make the rows longer than you need. Their length should have no factor in common "
            "with 32.",
            "`__shared__ float tile[32][33];`",
        ),
        example=WrongAnswer("This answer pads each row by four floats.", "[32][33]", "[32][36]"),
    ),
    _rung(
        "register_tiles",
        title="Give each thread 64 entries",
        question=questions.multiply_adds_per_load,
        judge=judges.register_tiles,
        explain=causes.register_tiles,
        budget=budgets.values_in_registers,
        picture=pictures.mistakes,
        hints=(
            "`sums[r][s]` is the entry at row `y + 16 * r` and column `x + 16 * s` of the tile. "
            "The loop that stores it shows that.",
            "It needs row `y + 16 * r` of `a_tile` at column i, and row i of `b_tile` at column "
            "`x + 16 * s`.",
            "`for (int r = 0; r < OWN; r++) a_values[r] = a_tile[y + 16 * r][i];`, the same for b, "
            "and two loops round `sums[r][s] += a_values[r] * b_values[s];`",
        ),
        example=WrongAnswer(
            "This answer reads b from shared memory for every product.",
            "a_values[r] * b_values[s]",
            "a_values[r] * b_tile[i][x + 16 * s]",
        ),
    ),
    _rung(
        "vector_loads",
        title="Load four at a time",
        question=questions.aligned_rows,
        budget=budgets.wide_loads,
        picture=pictures.mistakes_or(pictures.sectors),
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
    ),
    _rung(
        "warp_tiles",
        title="Fetch the next step first",
        question=questions.occupancy_reached,
        judge=judges.warp_tiles,
        explain=causes.warp_tiles,
        budget=budgets.loads_in_flight,
        picture=pictures.mistakes_or(pictures.timeline),
        hints=(
            "A step multiplies from `buffers[step % 2]`, while the next travels to the other.",
            "Fill the first buffer before the loop. In the loop, keep what `fetch` returns in a "
            "`Share` until after the multiply. Fetching past k is harmless.",
            "`Share next = fetch((step + 1) * STEP);`, `multiply(buffers[step % 2]);`, "
            "`stash(next, buffers[(step + 1) % 2]);` and one barrier.",
        ),
        example=WrongAnswer(
            "This answer has two buffers, but stashes as soon as it has fetched.",
            "    multiply(buffers[step % 2]);\n    stash(next, buffers[(step + 1) % 2]);\n",
            "    stash(next, buffers[(step + 1) % 2]);\n    multiply(buffers[step % 2]);\n",
        ),
    ),
    _rung(
        "half_tiles",
        title="Store in 16 bits, sum in 32",
        question=questions.half_gain,
        hints=(
            "An operation on two `half` values gives a `half`, whatever it is assigned to.",
            "Make `sum` a float. Convert both operands before they are multiplied, and convert "
            "back only in the store.",
            "`sum += __half2float(a_tile[y][i]) * __half2float(b_tile[i][x]);`, and store "
            "`__float2half(sum)`.",
        ),
        example=WrongAnswer(
            "This answer sums in fp32, but converts after the multiplication.",
            "__half2float(a_tile[y][i]) * __half2float(b_tile[i][x])",
            "__half2float(a_tile[y][i] * b_tile[i][x])",
        ),
    ),
    _rung(
        "tensor_cores",
        title="Multiply whole fragments",
        question=questions.mma_calls,
        explain=causes.tensor_cores,
        budget=budgets.fragments_reused,
        picture=pictures.mistakes,
        hints=(
            "This is exercise 6 again, with a 16×16 fragment in place of each number.",
            "Fragment r of a has its corner at `tiles.a[y + 16 * r][i]`, and fragment s of b at "
            "`tiles.b[i][x + 16 * s]`. The stride is the length of a padded row.",
            "`load_matrix_sync(of_a[r], &tiles.a[y + 16 * r][i], A_STRIDE);`, and "
            "`mma_sync(sums[r][s], of_a[r], of_b[s], sums[r][s]);`",
        ),
        example=WrongAnswer(
            "This answer loads a fragment of b afresh for every product.",
            "s++) mma_sync(sums[r][s], of_a[r], of_b[s], sums[r][s]);",
            "s++) {\n        load_matrix_sync(of_b[s], &tiles.b[i][x + 16 * s], B_STRIDE);\n"
            "        mma_sync(sums[r][s], of_a[r], of_b[s], sums[r][s]);\n      }",
        ),
    ),
)
