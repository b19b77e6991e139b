"""The tiling lab's predictions. The first value given to each `draw` is the book's."""

import math

from labs.kit.measure.records import Record
from labs.kit.quantities import COUNT, RATIO, SHARE, show
from labs.kit.questions import Derivable, Draw, Empirical
from labs.tiling import occupancy
from labs.tiling.launches import RUNGS


def loads_made(draw: Draw) -> Derivable:
    m, n, k = draw(200, 100, 300, 400), draw(300, 150, 250, 500), draw(50, 40, 60, 80)
    return Derivable(
        f"a is {m}×{k} and b is {k}×{n}. Each thread computes one entry of c, by itself. How many "
        "elements do all the threads load between them?",
        COUNT,
        2 * m * n * k,
        f"Each of the {m} × {n} = {m * n:,} threads loads a row and a column, 2 × {k} elements. "
        f"That is {2 * m * n * k:,} loads, of only {k * (m + n):,} different numbers.",
        mistakes=[
            (k * (m + n), "That loads each element once, but threads do not share their loads."),
            (m * n * k, "That is the number of multiplications. Each has two operands."),
        ],
    )


def sectors_fetched(draw: Draw) -> Derivable:
    stride = draw(3, 2, 4, 5, 6, 7)
    return Derivable(
        f"`x` is an array of floats that starts at the beginning of a sector. Lane j of a warp "
        f"loads `x[{stride} * j]`. How many 32-byte sectors does that one request touch?",
        COUNT,
        4 * stride,
        f"The lanes are {stride} × 4 = {4 * stride} bytes apart, which is too close to skip a "
        f"sector. They span 32 × {4 * stride} = {128 * stride} bytes, or {4 * stride} sectors, and "
        f"use only 1/{stride} of what is fetched.",
        mistakes=[
            (4, "That is for neighbouring floats. The gaps between these are fetched too."),
            (32, "That is one for each lane, but lanes that fall in the same sector share it."),
            (128 * stride, "That is the span in bytes."),
        ],
    )


def warp_additions(draw: Draw) -> Derivable:
    threads = draw(256, 64, 128, 512, 1024)
    rounds = int(math.log2(threads))
    warps = [max((threads >> level) // 32, 1) for level in range(1, rounds + 1)]
    return Derivable(
        f"A block adds up {threads:,} numbers with this tree. A warp spends one instruction on an "
        "addition whether 32 of its lanes take part or only one, and none if no lane does. How "
        "many additions do the block's warps issue in all?",
        COUNT,
        sum(warps),
        f"The rounds have {threads // 2}, {threads // 4}, ... and at last 1 active threads, which "
        f"lie in {' + '.join(map(str, warps))} = {sum(warps)} warps.",
        mistakes=[
            (threads - 1, "That counts each thread's additions. A warp does up to 32 at once."),
            (rounds * threads // 32, "A warp with no active lane skips the addition."),
            (threads // 32 - 1, "The last five rounds fill less than a warp, and still cost one."),
            *([(rounds, "That is the number of rounds.")] if rounds != sum(warps) else []),
        ],
    )


def tiled_loads(draw: Draw) -> Derivable:
    m, n, k = draw(64, 96, 128, 160), draw(96, 48, 80, 112), draw(48, 32, 64, 80)
    launch = RUNGS["shared_tiles"]
    blocks, loads = launch.blocks(m, n), launch.loads(m, n, k)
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


def passes_needed(draw: Draw) -> Derivable:
    width = draw(40, 34, 36, 38, 44, 48, 56)
    passes = math.gcd(width, 32)
    return Derivable(
        f"A kernel declares `__shared__ float tile[32][{width}]`, and lane j of a warp reads "
        "`tile[j][0]`. How many passes does that request take?",
        COUNT,
        passes,
        f"Lane j asks bank {width} j mod 32, which comes back to 0 after {32 // passes} lanes. So "
        f"{32 // passes} banks have {passes} words each to deliver. In general it is the greatest "
        "common divisor of the stride and 32.",
        mistakes=[
            (1, "Padding is not enough in itself. Write down the banks of the first few lanes."),
            (32, "That is if all the lanes ask one bank, as they do when a row has 32 floats."),
            (32 // passes, "That is how many banks are asked. How many words has each to deliver?"),
        ],
    )


def multiply_adds_per_load(draw: Draw) -> Derivable:
    rows, cols = draw(8, 4, 12, 16), draw(4, 2, 6, 10)
    answer = rows * cols / (rows + cols)
    return Derivable(
        f"A thread owns {rows} rows by {cols} columns of c. How many multiply-adds does it do for "
        "each value that it reads from shared memory? (With one entry, it was 0.5.)",
        COUNT,
        answer,
        f"For each i it reads {rows} + {cols} = {rows + cols} values, and does {rows} × {cols} = "
        f"{rows * cols} multiply-adds: {show(answer, COUNT)} for each.",
        mistakes=[
            (rows * cols, "That is all the multiply-adds for one i. Divide by the values read."),
            (2 * answer, "That counts the multiplication and the addition apart."),
            (1 / answer, "That is the values for each multiply-add."),
        ],
    )


def aligned_rows(draw: Draw) -> Derivable:
    rows, cols = draw(768, 256, 512, 1024), draw(50257, 1022, 1023, 30522)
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


def occupancy_reached(draw: Draw) -> Derivable:
    registers, kib = draw(80, 48, 64, 128, 168), draw(16, 8, 40)
    fits = occupancy.blocks_that_fit(256, registers, kib * 1024)
    share = occupancy.share(256, registers, kib * 1024)
    return Derivable(
        f"A block has 256 threads with {registers} registers each, and {kib} KiB of shared memory. "
        "What is the occupancy of an H100's SM?",
        SHARE,
        share,
        f"The registers allow ⌊65,536 / (256 × {registers})⌋ = {fits['registers']}, and the shared "
        f"memory ⌊228 / {kib}⌋ = {fits['shared memory']} blocks. So the SM holds "
        f"{min(fits.values())} × 8 warps, of a possible 64: {show(share, SHARE)}.",
        mistakes=[
            (1, "The SM has room for 64 warps only if their registers fit too."),
            (share / 8, "That divides blocks by warps. A block has 8 warps."),
        ],
    )


def _half_gain(record: Record) -> float | None:
    full, half = (record.select("ladder", name=name) for name in ("shared_tiles", "half_tiles"))
    return full[0].median / half[0].median if full and half else None


def half_gain(draw: Draw) -> Empirical:
    return Empirical(
        "Exercise 4's kernel is changed to fp16, so it moves half as many bytes. On large "
        "matrices, how many times as fast does it become?",
        RATIO,
        1,
        "That kernel was limited by its passes through the banks, and a request takes a pass "
        "whether each lane asks for four bytes or two.",
        "ladder",
        _half_gain,
    )


def mma_calls(draw: Draw) -> Derivable:
    k = draw(4096, 1024, 2048, 3072, 8192)
    calls = 64 * k // 16
    return Derivable(
        f"One block computes a 128×128 tile of c, with k = {k:,}. How many calls of `mma_sync` do "
        "its eight warps make between them? A warp's call counts once.",
        COUNT,
        calls,
        f"The tile is 8 × 8 fragments, and each takes {k:,} / 16 = {k // 16} products: "
        f"{calls:,} calls. With ordinary multiply-adds, the warps would issue "
        f"128 × 128 × {k:,} / 32 = {512 * k:,} instructions, 128 times as many.",
        mistakes=[
            (calls // 8, "That is one warp's share."),
            (calls * 32, "The 32 lanes of a warp make one call together."),
            (calls * 16, "Each call also covers 16 values along k."),
        ],
    )
