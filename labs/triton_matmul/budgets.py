"""What a right kernel may spend. Each raises Mistake, or says how the budget was met."""

from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.judging.kernel_traces import accesses, elements, programs, writes
from labs.kit.quantities import BYTES, show
from labs.triton_matmul.judges import launched_tile
from labs.triton_matmul.tiles import Tile, cdiv, strips
from labs.triton_matmul.traces import sizes, tiles_by_program

LARGEST_THAT_FITS = Tile(128, 256, 64)
STARTERS_CONFIGS = (
    Tile(64, 64, 32, warps=4, stages=3),
    Tile(128, 128, 32, warps=4, stages=4),
    Tile(128, 128, 64, warps=8, stages=3),
    Tile(128, 256, 64, warps=8, stages=4),
    Tile(256, 256, 64, warps=8, stages=5),
)


def few_loads(case: Case, seen: Seen) -> str:
    tile, loaded = launched_tile(seen), elements(seen, "load")
    allowed = LARGEST_THAT_FITS.loads(*sizes(case))
    if tile.stages < 3:
        raise Mistake(f"`num_stages` is {tile.stages}, too few to hide the loads. Keep at least 3.")
    if loaded > allowed:
        raise Mistake(
            f"Tiles of {tile} load {loaded:,} elements, and a tile that fits gets by on "
            f"{allowed:,}. Loads fall with BLOCK_M and BLOCK_N, and not with BLOCK_K."
        )
    return f"{loaded:,} elements loaded, of {allowed:,} allowed."


def trials(call: Seen) -> list[Tile]:
    return [launched_tile({"launches": [each]}) for each in call["launches"] if each["tuning"]]


def no_wasted_trials(case: Case, seen: Seen) -> str:
    limit, met = case.inputs["shared_limit"], list[tuple[int, int, int]]()
    fitting = [tile for tile in STARTERS_CONFIGS if tile.shared_bytes <= limit]
    for inputs, call in zip(case.inputs["calls"], seen["calls"], strict=True):
        shape, tried = sizes(Case("", inputs)), trials(call)
        if shape in met and tried:
            raise Mistake(f"(m, n, k) = {shape} was tuned twice. Build the autotuner only once.")
        if met and shape not in met and not tried:
            changed = [side for side, a, b in zip("mnk", shape, met[0], strict=True) if a != b]
            raise Mistake(
                f"(m, n, k) = {shape} reused the choice made for {met[0]}, because "
                f"`{changed[0]}` is not in the key. Its names must match the kernel's exactly."
            )
        for tile in tried:
            if tile.shared_bytes > limit:
                raise Mistake(
                    f"The {tile} config was tried, and it needs {show(tile.shared_bytes, BYTES)}. "
                    "A GPU would spend seconds compiling it, only to refuse it."
                )
        ran = tried or [launched_tile(call)]
        for tile in fitting:
            if shape not in met and tile not in ran:
                needs = show(tile.shared_bytes, BYTES)
                raise Mistake(f"The {tile} config was left out, but its {needs} do fit.")
        met.append(shape)
    return f"All {len(fitting)} configs that fit were tried, once for each shape, and no others."


def wave_strips(case: Case, seen: Seen) -> list[int]:
    """For each wave of GROUP² programs, how many strips of a and b it reads."""
    tile = case.inputs["tile"]
    stored = tiles_by_program(seen["launches"][-1], tile).values()
    order, wave = [cell for cells in stored for cell in cells], tile["GROUP"] ** 2
    return [strips(order[first : first + wave]) for first in range(0, len(order), wave)]


def few_strips(case: Case, seen: Seen) -> str:
    tile, (m, n, _) = case.inputs["tile"], sizes(case)
    group, counts = tile["GROUP"], wave_strips(case, seen)
    _require_no_repeats(seen)
    # Where the bands do not divide into waves, later waves straddle two of them.
    even = cdiv(m, tile["BLOCK_M"]) % group == 0 and cdiv(n, tile["BLOCK_N"]) % group == 0
    worst = max(counts) if even else counts[0]
    if worst > 2 * group:
        raise Mistake(
            f"A wave of {group**2} programs reads {worst} strips of `a` and `b`. Arranged as a "
            f"{group}×{group} square they need {2 * group}: go down a band before going across."
        )
    return f"A wave of {group**2} programs reads {worst} strips, of {2 * group} allowed."


def output_bytes(seen: Seen) -> int:
    moved = accesses(seen, "load", "c", "scratch") + accesses(seen, "store")
    return sum(access["bytes"] for access in moved)


def one_pass(case: Case, seen: Seen) -> str:
    (m, n, _), moved = sizes(case), output_bytes(seen)
    if moved > 2 * m * n:
        again = accesses(seen, "load", "c", "scratch")
        raise Mistake(
            f"The output crosses to or from memory {moved / (2 * m * n):.3g} times, {moved:,} "
            "bytes in all. Once is enough: finish each tile before you store it.",
            again[0]["line"] if again else None,
        )
    return f"The output is written once and never read: {moved:,} bytes."


def no_pointers(case: Case, seen: Seen) -> str:
    everything = accesses(seen, "load") + accesses(seen, "store")
    for access in everything:
        if not access["descriptor"]:
            raise Mistake(
                f"This {access['kind']} of `{access['tensor']}` goes through pointers, "
                f"{access['count']} addresses for one block. Use a descriptor.",
                access["line"],
            )
    return f"All {len(everything)} loads and stores go through descriptors."


def _require_no_repeats(seen: Seen) -> None:
    repeats = int(writes(seen).max())
    if repeats > 1:
        raise Mistake(f"Some tiles are computed {repeats} times over. Each needs one owner.")


def one_program_per_sm(case: Case, seen: Seen) -> str:
    sms, launched = case.inputs["sms"], sum(map(programs, seen["launches"]))
    if launched > sms:
        raise Mistake(f"You launch {launched} programs for {sms} SMs. Launch at most one on each.")
    _require_no_repeats(seen)
    shares = list(map(len, tiles_by_program(seen["launches"][-1], case.inputs["tile"]).values()))
    fair = cdiv(sum(shares), sms)
    if max(shares) > fair:
        raise Mistake(
            f"Your busiest program does {max(shares)} of the {sum(shares)} tiles, and the rest "
            f"wait for it. Shared among {sms} SMs, none needs more than {fair}."
        )
    return f"{launched} programs share {sum(shares)} tiles, at most {fair} each."
