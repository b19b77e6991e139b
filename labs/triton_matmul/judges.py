"""Whether a kernel's values are right, and if not, which usual mistake they show."""

import math

import numpy as np

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.judging import kernel_traces
from labs.kit.judging.advice import with_advice
from labs.kit.judging.kernel_traces import (
    accesses,
    explain_language,
    explain_mask,
    line_of,
    programs,
    require_a_launch,
)
from labs.kit.quantities import BYTES, show
from labs.kit.tolerance import FLOAT32_SUM_ERROR, first_difference, wrong_entries
from labs.triton_matmul import tiles, traces
from labs.triton_matmul.tiles import Tile, cdiv
from labs.triton_matmul.traces import sizes

Suspects = dict[str, np.ndarray]  # a diagnosis, and the output that this mistake gives
_LAUNCHERS_OWN = (
    "A kernel cannot see its launcher's variables. There are `tiles_m * tiles_n` tiles, and "
    "`tl.num_programs(0)` programs."
)


def _operands(case: Case) -> tuple[np.ndarray, np.ndarray]:
    return case.inputs["a"].astype(np.float64), case.inputs["b"].astype(np.float64)


def _slack(case: Case) -> np.ndarray:
    a, b = _operands(case)
    return FLOAT32_SUM_ERROR * (np.abs(a) @ np.abs(b))


def launched_tile(seen: Seen) -> Tile:
    try:
        return Tile.from_options(seen["launches"][-1]["options"])
    except KeyError:
        raise Mistake("Keep the kernel's arguments BLOCK_M, BLOCK_N and BLOCK_K.") from None


def _require_every_tile(seen: Seen) -> None:
    """The kernel itself must read a and b, and write each element of c."""
    require_a_launch(seen)
    launch = seen["launches"][-1]
    writes, store = kernel_traces.writes(seen), line_of(seen, "store", "c")
    grid = tuple(launch["grid"][:2])
    if programs(launch) == 0:
        raise Mistake(f"Your grid is {grid}, so no program ran. `//` rounds down; use `cdiv`.")
    if not writes.any():
        raise Mistake("Your kernel stored nothing in `c`.")
    for name in "ab":
        if not accesses(seen, "load", name):
            copied = " It read a copy, which costs a pass over memory." * bool(
                accesses(seen, "load", "scratch")
            )
            raise Mistake(f"Your kernel never loaded from `{name}`.{copied}")
    missed, repeated = int((writes == 0).sum()), int((launch["writes"] > 1).sum())
    if missed and repeated:
        raise Mistake(
            f"Your programs overlap: {repeated:,} elements of `c` were written more than once, "
            f"and {missed:,} never. Each tile needs exactly one owner.",
            store,
        )
    if missed:
        row, column = np.argwhere(writes == 0)[0]
        needed = launched_tile(seen).count(*writes.shape)
        stored = len(accesses(seen, "store", "c"))
        why = "Is the store's mask too strict?"
        if stored < needed:
            why = f"There are {needed} tiles, and your grid of {grid} stored {stored}."
        raise Mistake(
            f"{missed:,} of the {writes.size:,} elements of `c` were never written, starting at "
            f"c[{row}, {column}]. {why}"
        )


def _compare(seen: Seen, want: np.ndarray, slack: np.ndarray, suspects: Suspects) -> None:
    got = seen["launches"][-1]["output"]
    wrong = wrong_entries(got, want, slack)
    if not wrong.any():
        return
    if np.isnan(got).any():
        raise Mistake(
            "`c` has NaN in it. A lane that a mask turns off holds an undefined value, and the "
            "dot adds it in. Give the load `other=0.0`.",
            line_of(seen, "load", "a") if np.isnan(got).all() else None,
        )
    for diagnosis, suspect in suspects.items():
        if not wrong_entries(got, suspect, slack).any():
            raise Mistake(diagnosis)
    raise Mistake(first_difference("c", got, want, wrong))


def _loop_mistakes(case: Case, seen: Seen) -> Suspects:
    (a, b), block = _operands(case), launched_tile(seen).k
    last, padding = (len(b) - 1) // block * block, -len(b) % block
    return {
        "`c` is all zeros.": np.zeros((len(a), b.shape[1])),
        "`c` holds the last step of the loop alone. Add each step to `acc`.": a[:, last:]
        @ b[last:],
        "The last block along k is missing from the sum.": a[:, :last] @ b[:last],
        "`c` holds the first step of the loop alone.": a[:, :block] @ b[:block],
        f"Every entry is {padding} too large: masked lanes hold 1, and only 0 adds nothing.": a @ b
        + padding,
    }


def product(case: Case, seen: Seen, suspects: Suspects | None = None) -> None:
    _require_every_tile(seen)
    a, b = _operands(case)
    _compare(seen, a @ b, _slack(case), _loop_mistakes(case, seen) | (suspects or {}))


def program_ids(case: Case, seen: Seen) -> None:
    stores = accesses(seen, "store", "c")
    corners = {(access["box"][0][0], access["box"][1][0]) for access in stores}
    for axis, name, block in ((0, "rows", "BLOCK_M"), (1, "cols", "BLOCK_N")):
        starts = sorted({corner[axis] for corner in corners})
        if starts == [0] and len(stores) > len(corners):
            raise Mistake(f"Every program has the same `{name}`. Move them by the program's id.")
        if len(starts) > 1 and starts[1] != case.inputs["tile"][block]:
            raise Mistake(
                f"Your tiles' `{name}` start at {starts}. An id counts tiles, and each tile is "
                f"{block} = {case.inputs['tile'][block]} elements further on."
            )
    tile = case.inputs["tile"]
    on_the_diagonal = all(
        top // tile["BLOCK_M"] == left // tile["BLOCK_N"] for top, left in corners
    )
    if on_the_diagonal and len(stores) > len(corners):
        raise Mistake(
            "Every tile that you store is on the diagonal, so `rows` and `cols` move with the same "
            "id. The place across is `tl.program_id(1)`."
        )
    product(case, seen)


def ragged_edges(case: Case, seen: Seen) -> None:
    _require_every_tile(seen)
    try:
        product(case, seen)
    except Mistake:
        _require_whole_blocks(case, seen)
        raise


def _require_whole_blocks(case: Case, seen: Seen) -> None:
    """A load that runs at every step, and still leaves some of its matrix unread."""
    (m, n, k), tile = sizes(case), launched_tile(seen)
    for name, sides, needed in (
        ("a", "mk", m * k * cdiv(n, tile.n)),
        ("b", "kn", k * n * cdiv(m, tile.m)),
    ):
        reaches_the_end = any(
            access["box"][sides.index("k")][1] == k for access in accesses(seen, "load", name)
        )
        if reaches_the_end and kernel_traces.elements(seen, "load", name) < needed:
            raise Mistake(
                f"This mask turns off lanes that are inside `{name}`. Test its rows against "
                f"`{sides[0]}`, and its columns against `{sides[1]}`.",
                line_of(seen, "load", name),
            )


def strides(case: Case, seen: Seen) -> None:
    (a, b), unusual = _operands(case), list(case.inputs["strides"])
    as_if = {
        "a": a.T.reshape(a.shape) @ b,
        "b": a @ b.T.reshape(b.shape),
        "c": (a @ b).reshape(b.shape[1], -1).T,
    }
    suspects = {
        f"Your kernel treats `{name}` as row-major, and here its strides are "
        f"{tuple(case.inputs['strides'][name])}.": as_if[name]
        for name in unusual
    }
    swapped = "You step along `{0}` with its two strides swapped: the row goes with `{0}_down`."
    suspects[swapped.format("a")] = _misread(a) @ b
    suspects[swapped.format("b")] = a @ _misread(b)
    product(case, seen, suspects)


def _misread(x: np.ndarray) -> np.ndarray:
    """A row-major matrix, read with its strides the wrong way round."""
    rows, columns = np.indices(x.shape)
    return x.ravel().take(rows + columns * x.shape[1], mode="clip")


def accumulator(case: Case, seen: Seen) -> None:
    _require_every_tile(seen)
    (a, b), got = _operands(case), seen["launches"][-1]["output"]
    error = float(np.abs(got - a @ b).max())
    imprecise = wrong_entries(got, a @ b, _slack(case)).any() and error < np.abs(a @ b).max() / 20
    rounding = np.abs((a @ b).astype(np.float16) - a @ b).max()
    found = f"Your error reaches {error:.2g}, where rounding once would give {rounding:.2g}."
    thrown_away = "`.to` returns a new tensor, and this line throws it away."
    if imprecise and seen["discarded_casts"]:
        raise Mistake(f"{found} {thrown_away}", seen["discarded_casts"][0])
    if imprecise:
        raise Mistake(f"{found} The sum, or each step's part of it, is being rounded to fp16.")
    product(case, seen)
    if seen["discarded_casts"]:
        raise Mistake(
            f"{thrown_away} It does no harm here, but assign the result or delete the line.",
            seen["discarded_casts"][0],
        )


def block_shapes(case: Case, seen: Seen) -> None:
    product(case, seen)
    tile = launched_tile(seen)
    if tile.warps not in (1, 2, 4, 8, 16, 32) or min(tile.m, tile.n, tile.k) < 16:
        raise Mistake("`num_warps` must be a power of two up to 32, and each block at least 16.")
    if tile.shared_bytes > tiles.SHARED_LIMIT:
        raise Mistake(
            f"{tile.stages} stages of {tile} need {show(tile.shared_bytes, BYTES)} of shared "
            f"memory, and an H100 gives a program {show(tiles.SHARED_LIMIT, BYTES)}."
        )
    if tile.m * tile.n >= tiles.REGISTERS_PER_SM:
        raise Mistake(
            f"A {tile.m}×{tile.n} accumulator takes {tile.m * tile.n:,} registers. An SM has "
            f"{tiles.REGISTERS_PER_SM:,} for everything, however many warps share them."
        )
    if tile.accumulators_per_thread > tiles.REGISTERS_PER_THREAD:
        raise Mistake(
            f"With {tile.warps} warps, each thread holds {tile.accumulators_per_thread} "
            f"accumulators, and it has {tiles.REGISTERS_PER_THREAD} registers. Add warps."
        )


def autotune(case: Case, seen: Seen) -> None:
    """Each trial is judged alone, on an output that was poisoned just before it."""
    for inputs, call in zip(case.inputs["calls"], seen["calls"], strict=True):
        if not call["launches"]:
            _require_every_tile(call)
        for launch in call["launches"]:
            alone = {"launches": [launch | {"tuning": False}]}
            try:
                product(Case(case.label, inputs), alone)
            except Mistake as mistake:
                raise Mistake(
                    f"With the {launched_tile(alone)} config: {mistake} An autotuner looks only "
                    "at the time, so it would favour a config that skips work.",
                    mistake.line,
                ) from None


def grouped_order(case: Case, seen: Seen) -> None:
    m, tile = sizes(case)[0], case.inputs["tile"]
    tiles_m, launches = cdiv(m, tile["BLOCK_M"]), seen["launches"]
    if launches and tiles_m > tile["GROUP"]:
        first, later = np.split(launches[-1]["writes"], [tile["GROUP"] * tile["BLOCK_M"]])
        if (first > 1).all() and not later.any():
            raise Mistake(
                "Every band lands on the first, and the later ones are never written. Add the "
                "band's first row to the tile's row within it."
            )
    if launches and tiles_m % tile["GROUP"]:
        whole = launches[-1]["writes"][: (tiles_m - tiles_m % tile["GROUP"]) * tile["BLOCK_M"]]
        if (whole == 1).all() and (launches[-1]["writes"] == 0).any():
            raise Mistake(
                f"The full bands are right, but the last has only {tiles_m % tile['GROUP']} rows "
                "of tiles, and some of them have no program. Use its real height, not GROUP."
            )
    product(case, seen)


def _gelu(x: np.ndarray) -> np.ndarray:
    return 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


def fused_epilogue(case: Case, seen: Seen) -> None:
    _require_every_tile(seen)
    (a, b), bias = _operands(case), case.inputs["bias"].astype(np.float64)
    ab, steps = a @ b, cdiv(len(b), case.inputs["tile"]["BLOCK_K"])
    suspects = {
        "`c` is plain a @ b. Assign the epilogue's result to what you store.": ab,
        "The bias is added, but gelu is not applied.": ab + bias,
        "The bias is missing.": _gelu(ab),
        "You add the bias after gelu. It goes in first.": _gelu(ab) + bias,
        "The bias and gelu are applied twice. Delete the second launch.": _gelu(
            _gelu(ab + bias) + bias
        ),
        "The bias is added at every step of the loop. Add it once, after.": _gelu(
            ab + steps * bias
        ),
        "The bias is added along rows. It has one value for each column.": _gelu(
            ab + np.resize(bias, len(a))[:, None]
        ),
    }
    # Two passes round the product to fp16 on the way, which is slow but not wrong.
    slack = _slack(case) + 2.0**-10 * (np.abs(ab) + np.abs(bias))
    _compare(seen, _gelu(ab + bias), slack, suspects)


def descriptors(case: Case, seen: Seen) -> None:
    tile = case.inputs["tile"]
    steps = {"a": ("BLOCK_M", "BLOCK_K"), "b": ("BLOCK_K", "BLOCK_N"), "c": ("BLOCK_M", "BLOCK_N")}
    for access in accesses(seen, "load", "a", "b") + accesses(seen, "store", "c"):
        corner, blocks = [low for low, _ in access["box"]], steps[access["tensor"]]
        if all(at % tile[block] == 0 for at, block in zip(corner, blocks, strict=True)):
            continue
        why = "The row comes first, and then the column."
        if any(0 < at < 16 for at in corner):
            why = "Offsets count elements, not tiles."
        raise Mistake(
            f"This block of `{access['tensor']}` starts at {corner}, which is not the corner of a "
            f"{tile[blocks[0]]}×{tile[blocks[1]]} block. {why}",
            access["line"],
        )
    product(case, seen)


def persistent(case: Case, seen: Seen) -> None:
    _require_every_tile(seen)
    (a, b), tile, launch = _operands(case), case.inputs["tile"], seen["launches"][-1]
    height, width = tile["BLOCK_M"], tile["BLOCK_N"]
    padded = np.pad(a @ b, [(0, -len(a) % height), (0, -b.shape[1] % width)])
    for cells in traces.tiles_by_program(launch, tile).values():
        running = np.zeros((height, width))
        for row, column in cells:
            block = padded[row * height :, column * width :][:height, :width]
            running += block
            block[:] = running
    carried = (
        "Each tile has its program's earlier tiles added in. Start `acc` from zero for each tile."
    )
    product(case, seen, {carried: padded[: len(a), : b.shape[1]]})


def explain(case: Case, failure: Failure) -> str | None:
    """Adds the likely cause to an out-of-bounds access, or to one of Triton's own errors."""
    if explained := explain_mask(failure):
        return explained
    if "tensor" in failure.facts:
        return f"{failure.message} {_stray_cause(case, failure.facts['tensor'])}".strip()
    known = {
        "block offset start must be 16-byte": "A block must start a multiple of 16 bytes along "
        "its row. Offsets count elements, not tiles.",
        "must be 16-byte aligned": "Each row must start on a multiple of 16 bytes.",
        "equal reduction dimensions": "The blocks do not fit together: a's is BLOCK_M×BLOCK_K, "
        "and b's is BLOCK_K×BLOCK_N.",
        "'float' object cannot be": "A grid takes whole numbers: use `triton.cdiv`, not `/`.",
        "name 'BLOCK_": 'Outside the kernel, the sizes are in a dict: `tile["BLOCK_M"]`.',
        "arange's arguments must be": "A block's size is fixed when the kernel is compiled, so it "
        "cannot be m, n or k. Take this tile's part, with a mask.",
        "invalid operands of type pointer": "A tensor arrives as a pointer. Add offsets to it, and "
        "`tl.load` the values.",
        "'dict' object has no attribute": "`tile` is a dict, and not a `Config`: "
        'write `tile["BLOCK_M"]`.',
        "load() got multiple values": "The corner is one list: `desc.load([row, column])`.",
        "name 'tiles' is not": _LAUNCHERS_OWN,
        "name 'sms' is not": _LAUNCHERS_OWN,
        "name 'programs' is not": _LAUNCHERS_OWN,
    }
    return with_advice(failure, known) or explain_language(failure)


def _stray_cause(case: Case, name: str) -> str:
    if "tile" not in case.inputs or name == "scratch":
        return ""
    if "strides" in case.inputs:
        return f"Element [i, j] of `{name}` is at i * {name}_down + j * {name}_across."
    lengths = dict(zip("mnk", sizes(case), strict=True))
    ragged = [
        side
        for side in {"a": "mk", "b": "kn", "c": "mn", "bias": "n"}[name]
        if lengths[side] % case.inputs["tile"][f"BLOCK_{side.upper()}"]
    ]
    if not ragged:
        return "A tile lies outside the matrix: check the grid, and which id goes with which side."
    tests = " and ".join(f"`< {side}`" for side in ragged)
    return f"The last tile overhangs the edge, so this access needs a mask that tests {tests}."
