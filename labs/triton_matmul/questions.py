"""The Triton lab's predictions. The first value given to each `draw` is the book's."""

from labs.kit.measure.records import Record
from labs.kit.measure.stats import compare
from labs.kit.quantities import BYTES, COUNT, RATIO, SHARE, show
from labs.kit.questions import Derivable, Draw, Empirical
from labs.triton_matmul.tiles import SMS, Tile, busy_share, cdiv, launch_order, strips


def elements_loaded(draw: Draw) -> Derivable:
    m, n, k = draw(96, 64, 128, 160), draw(80, 48, 96, 112), draw(48, 32, 64)
    tile = Tile(32, 16, 16)
    count, each = tile.count(m, n), (32 + 16) * k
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


def wasted_share(draw: Draw) -> Derivable:
    m, n = draw(130, 140, 260, 300), draw(200, 150, 270, 400)
    rows, columns = cdiv(m, 128), cdiv(n, 128)
    covered = rows * columns * 128 * 128
    return Derivable(
        f"c is {m}×{n} and the tiles are 128×128. What share of the lanes in all the tiles fall "
        "outside c, and so compute nothing that is kept?",
        SHARE,
        1 - m * n / covered,
        f"{rows} × {columns} tiles cover {covered:,} lanes, and c has {m} × {n} = {m * n:,}. "
        f"1 − {m * n:,} / {covered:,} = {show(1 - m * n / covered, SHARE)}.",
        mistakes=[
            (m * n / covered, "That is the share inside c."),
            (1 - m / (rows * 128), "That counts the spare rows alone. Columns overhang too."),
            (1 - n / (columns * 128), "That counts the spare columns alone. Rows overhang too."),
        ],
    )


def element_offset(draw: Draw) -> Derivable:
    n, k = draw(300, 200, 500), draw(64, 32, 48, 96)
    i, j = draw(5, 3, 7, 9), draw(2, 4, 6, 8)
    return Derivable(
        f"`w` is a row-major tensor of shape ({n}, {k}), and `b = w.T`. How many elements past "
        f"the start of its memory is `b[{i}, {j}]`?",
        COUNT,
        i + j * k,
        f"`w` has strides ({k}, 1), so `b` has (1, {k}): {i} × 1 + {j} × {k} = {i + j * k}.",
        mistakes=[
            (i * n + j, "That would hold if `.T` had copied the data. It only swaps the strides."),
            (i * k + j, f"That is `w[{i}, {j}]`."),
            (i + j * n, f"A row of `w` has {k} elements, not {n}."),
        ],
    )


def stalled_sum(draw: Draw) -> Derivable:
    step, count = draw(1, 2, 4, 0.5, 0.25), draw(5000, 4000, 6000)
    stall = 2048 * step
    return Derivable(
        f"An fp16 variable starts at 0, and you add {step:g} to it {count:,} times. fp16 has 11 "
        "significant bits, and a tie rounds to the even neighbour. What is its final value?",
        COUNT,
        stall,
        f"Eleven bits count exactly up to 2¹¹ = 2,048 steps. After {stall:,g}, the next "
        f"fp16 number is {stall + 2 * step:,g}, so adding {step:g} is a tie, and rounds back down.",
        mistakes=[
            (step * count, "That is the exact sum. Can fp16 hold every value on the way?"),
            (stall / 2, "That is for 10 bits. The leading 1 is not stored, but it counts."),
            (65504, "That is the largest fp16 number. The sum stops growing long before it."),
        ],
    )


def shared_memory(draw: Draw) -> Derivable:
    tile = Tile(256, draw(256, 128), draw(64, 128), stages=draw(5, 6, 7))
    stage = tile.m * tile.k + tile.k * tile.n
    return Derivable(
        f"How much shared memory do {tile.stages} stages of a {tile} tile (BLOCK_M × BLOCK_N × "
        "BLOCK_K) need, in fp16?",
        BYTES,
        tile.shared_bytes,
        f"One stage is {tile.m} × {tile.k} + {tile.k} × {tile.n} = {stage:,} elements. "
        f"{tile.stages} × {stage:,} × 2 bytes = {show(tile.shared_bytes, BYTES)}.",
        mistakes=[
            (tile.shared_bytes / 2, "That is half. Count both a and b, at 2 bytes an element."),
            (tile.shared_bytes * 2, "That is for 4-byte elements. Only the accumulator is fp32."),
            (stage * 2, "That is one stage."),
            (tile.shared_bytes + 4 * tile.m * tile.n, "The accumulator lives in registers."),
        ],
    )


def configs_timed(draw: Draw) -> Derivable:
    configs, too_big, lengths = draw(12, 10, 16, 20), draw(4, 3, 5), draw(50, 30, 40, 64)
    fit = configs - too_big
    return Derivable(
        f"An autotuner has {configs} configs, of which {too_big} are pruned, and its key is "
        f"(m, n, k). A server calls it 1,000 times with n and k fixed and {lengths} different "
        "values of m. How many times does it benchmark a config?",
        COUNT,
        fit * lengths,
        f"Each new key benchmarks every config that is left: {lengths} × {fit} = {fit * lengths}.",
        mistakes=[
            (configs * lengths, "Pruned configs are never run."),
            (fit, "That is for one key, and each new m makes a new key."),
            (fit * 1000, "The winner is remembered for each key."),
        ],
    )


def blocks_fetched(draw: Draw) -> Derivable:
    side, group = draw((9, 3), (12, 3), (16, 4), (20, 4), (25, 5))
    wave = group * group
    by_row, grouped = (strips(launch_order(side, side, g)[:wave]) * side for g in (1, group))
    return Derivable(
        f"a, b and c are each {side} blocks high and {side} wide. A wave is {wave} programs, and "
        f"a block that one of them has fetched stays in the cache for the others. In row "
        f"order they fetch "
        f"{by_row} blocks. How many do they fetch if their tiles form a {group}×{group} square?",
        COUNT,
        grouped,
        f"They need {group} strips of a and {group} of b, each {side} blocks long: "
        f"{2 * group} × {side} = {grouped}.",
        mistakes=[
            (2 * group, f"That many strips, yes. Each is {side} blocks long."),
            (group * side, "That is a alone. They need b too."),
            (2 * wave * side, "That is with no sharing at all."),
        ],
    )


def fusion_gain(draw: Draw) -> Empirical:
    def measured(record: Record) -> float | None:
        runs = [record.select("fused", name=name) for name in ("torch", "ours")]
        return compare(runs[0][0].seconds, runs[1][0].seconds).ratio if all(runs) else None

    matmul_us, passes_us = 2 * 4096**3 / 700e6, 4 * 2 * 4096**2 / 3e6
    return Empirical(
        "At m = n = k = 4096 in 16 bits on an H100, how many times faster is one fused kernel "
        "than PyTorch's three for `gelu(a @ b + bias)`?",
        RATIO,
        (matmul_us + passes_us) / matmul_us,
        f"The matmul is 2 × 4096³ operations, {matmul_us:.0f} µs at 700 TFLOP/s. The two extra "
        f"kernels each read and write 32 MiB, {passes_us:.0f} µs at 3 TB/s. If the epilogue were "
        f"free, ({matmul_us:.0f} + {passes_us:.0f}) / {matmul_us:.0f} = "
        f"{(matmul_us + passes_us) / matmul_us:.2f}.",
        part="triton",
        measured=measured,
    )


def zeros_filled(draw: Draw) -> Derivable:
    m, k = draw(100, 105, 110, 120), draw(40, 56, 72)
    top, start = 96, k // 16 * 16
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


def sms_busy(draw: Draw) -> Derivable:
    side = draw(3072, 2304, 2560, 3328, 3584)
    count = Tile(128, 256, 64).count(side, side)
    waves = cdiv(count, SMS)
    return Derivable(
        f"c is {side}×{side}, the tiles are 128×256, and each of an H100's {SMS} SMs works on one "
        "tile at a time. On average over the whole kernel, what share of the SMs is busy?",
        SHARE,
        busy_share(count),
        f"{side // 128} × {side // 256} = {count} tiles take {waves} waves, which have room for "
        f"{waves * SMS}. {count} / {waves * SMS} = {show(busy_share(count), SHARE)}.",
        mistakes=[
            (1 - busy_share(count), "That is the share that is idle."),
            (count % SMS / SMS, "That is the last wave alone."),
            (1, "The last wave is not full, and takes as long as the others."),
        ],
    )
