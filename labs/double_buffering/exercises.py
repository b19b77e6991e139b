"""From one copy to a pipeline, in Pallas's TPU dialect."""

from functools import partial

from labs.double_buffering import budgets, cases, judges, questions
from labs.double_buffering.figures import pictures
from labs.kit.exercise import Exercise, WrongAnswer

_kernel = partial(
    Exercise,
    judge=judges.own_copies,
    counts=budgets.counts,
    explain=judges.explain,
    picture=pictures.timeline,
)

EXERCISES = (
    _kernel(
        name="one_copy",
        title="One copy in, and one out",
        question=questions.fixed_share,
        cases=cases.whole,
        hints=(
            "Every `start()` needs a `wait()`, which must come before anything uses the result.",
            "Wait for the load before the line that reads `x_vmem`. After that line, make a "
            "second copy like the first, going the other way.",
            "`store = pltpu.make_async_copy(y_vmem, y_hbm, stored)`, then start it and wait for "
            "it.",
        ),
        example=WrongAnswer(
            "This answer starts the store, and does not wait for it.", "    store.wait()\n", ""
        ),
    ),
    _kernel(
        name="serial",
        title="A tile at a time",
        question=questions.serial_cycles,
        cases=cases.tiled,
        budget=budgets.two_tiles,
        hints=(
            "Each turn is the last exercise again, on one tile of the array.",
            "`pl.ds` takes a first row and a number of rows. Tile i begins at row `i * rows`, in "
            "x and in y.",
            "`pl.ds(tile * rows, rows)` in both functions. In the loop, `load(tile).start()` and "
            "`load(tile).wait()`, and the same for `store`.",
        ),
        example=WrongAnswer(
            "This answer waits for the load, but only after it has used it.",
            "        load(tile).wait()\n        y_vmem[...] = 2 * x_vmem[...] + 1\n",
            "        y_vmem[...] = 2 * x_vmem[...] + 1\n        load(tile).wait()\n",
        ),
    ),
    _kernel(
        name="input_buffers",
        title="Load the next tile early",
        question=questions.turn_cycles,
        cases=cases.tiled,
        budget=budgets.a_load_ahead,
        hints=(
            "Each turn waits for a load that the turn before it started.",
            "Tile 0 has no turn before it, so start its load before the loop. The last turn has "
            "no tile after it, so it must start nothing.",
            "After the wait, put `@pl.when(tile + 1 < tiles)` on a function whose body is "
            "`load(tile + 1).start()`.",
        ),
        example=WrongAnswer(
            "This answer forgets to start the first load before the loop.",
            "    load(0).start()\n",
            "",
        ),
    ),
    _kernel(
        name="both_buffers",
        title="Leave the store running",
        question=questions.second_gain,
        cases=cases.tiled,
        budget=budgets.both_ways,
        hints=(
            "A store can run until its slot is about to be written again.",
            "Tile i has the slot that tile i − 2 had. The first two turns have nothing to wait "
            "for, and the last two stores have no later turn to wait for them. There may be only "
            "one tile.",
            "Before the compute, `store(tile - 2).wait()` under `@pl.when(tile >= 2)`. After the "
            "loop, `for tile in range(max(tiles - 2, 0), tiles): store(tile).wait()`.",
        ),
        example=WrongAnswer(
            "This answer waits for every store, but computes first and waits afterwards.",
            "        @pl.when(tile >= 2)\n        def free_slot() -> None:\n"
            "            store(tile - 2).wait()\n\n"
            "        y_vmem[tile % 2] = 2 * x_vmem[tile % 2] + 1\n",
            "        y_vmem[tile % 2] = 2 * x_vmem[tile % 2] + 1\n\n"
            "        @pl.when(tile >= 2)\n        def free_slot() -> None:\n"
            "            store(tile - 2).wait()\n\n",
        ),
    ),
    Exercise(
        name="tile_size",
        title="The largest tile that fits",
        question=questions.vmem_needed,
        cases=cases.tile_sizes,
        judge=judges.tile_size,
        counts=lambda case, seen: {"rows in a tile": f"{seen['rows']:,.0f}"},
        has_kernel=False,
        hints=(
            "Work out what one row of a tile costs in VMEM, over all the buffers that hold one.",
            "It is in four buffers, at 4 bytes an element, and its width is rounded up to a "
            "multiple of 128. Then try only multiples of 8.",
            "`padded = -(-width // 128) * 128`, `most = vmem_bytes // (4 * padded * 4)`, and "
            "`range(8, most + 1, 8)`.",
        ),
        example=WrongAnswer(
            "This answer forgets the padding.", "4 * padded_width * 4", "4 * width * 4"
        ),
    ),
    _kernel(
        name="slots",
        title="Any number of slots",
        question=questions.loads_in_flight,
        cases=cases.slotted,
        budget=budgets.every_slot,
        hints=(
            "The core holds one slot on each side. All the others can have copies in flight.",
            "Each 1 in the schedule is really `slots - 1`, and each 2 is `slots`. Before the loop, "
            "start that many loads, unless there are fewer tiles.",
            "`for tile in range(min(slots - 1, tiles)): load(tile).start()`, and in the loop "
            "`load(tile + slots - 1).start()` and `store(tile - slots).wait()`, each under its "
            "test.",
        ),
        example=WrongAnswer(
            "This answer keeps as many loads ahead as there are slots.",
            "ahead = slots - 1",
            "ahead = slots",
        ),
    ),
    _kernel(
        name="block_specs",
        title="Let Pallas write the loop",
        question=questions.first_row_fetched,
        cases=cases.ragged,
        judge=judges.block_specs,
        budget=budgets.whole_blocks,
        picture=pictures.blocks,
        hints=(
            "The grid says how many steps there are, and the index map says which block each gets.",
            "Round the number of steps up. The map returns a block's number, and not its first "
            "row.",
            "`grid = (pl.cdiv(x.shape[0], rows),)` and `lambda step: (step, 0)`.",
        ),
        example=WrongAnswer(
            "This answer's index map returns the tile's first row.", "(step, 0)", "(step * rows, 0)"
        ),
    ),
    _kernel(
        name="resident_weights",
        title="Keep the matrix unit fed",
        question=questions.overlap_gain,
        cases=cases.layers,
        budget=budgets.both_ways,
        hints=(
            "One of the two loads is the same in every turn. The other can be started a turn "
            "early.",
            "Move both lines about `weights` in front of the loop. Then give x the schedule that "
            "it had in `input_buffers`.",
            "`weights.start()`, `load(0).start()` and `weights.wait()` before the loop, and "
            "`load(tile + 1).start()` under `@pl.when(tile + 1 < tiles)` inside it.",
        ),
        example=WrongAnswer(
            "This answer starts the next load after the matmul, and not before it.",
            "        @pl.when(tile + 1 < tiles)\n        def load_next() -> None:\n"
            "            load(tile + 1).start()\n\n"
            "        @pl.when(tile >= 2)\n        def free_slot() -> None:\n"
            "            store(tile - 2).wait()\n\n"
            "        y_vmem[tile % 2] = x_vmem[tile % 2] @ w_vmem[...]\n",
            "        @pl.when(tile >= 2)\n        def free_slot() -> None:\n"
            "            store(tile - 2).wait()\n\n"
            "        y_vmem[tile % 2] = x_vmem[tile % 2] @ w_vmem[...]\n\n"
            "        @pl.when(tile + 1 < tiles)\n        def load_next() -> None:\n"
            "            load(tile + 1).start()\n\n",
        ),
    ),
)
