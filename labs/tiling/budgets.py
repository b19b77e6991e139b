"""What each exercise may spend. Each raises `Mistake`, or says how the budget was met."""

from labs.kit.exercise import Case, Mistake, Seen
from labs.tiling import counts
from labs.tiling.launches import cdiv

ROW_OF_SECTORS = 5  # 32 neighbouring floats fill 4, or touch 5 if the row starts inside one
TREE_BARRIERS, TREE_REQUESTS = 9, 64  # for each block; the starter's tree makes 54 requests


def few_sectors(case: Case, seen: Seen) -> str:
    worst = max(counts.sites(seen, shared=False), key=lambda site: site["worst_cost"])
    if worst["worst_cost"] > ROW_OF_SECTORS:
        raise Mistake(
            f"One warp's {counts.describe(worst)} touches {worst['worst_cost']} sectors, and the "
            f"budget is {ROW_OF_SECTORS}. The lanes of a warp differ in `threadIdx.x`, so that "
            "should move along a row.",
            worst["line"],
        )
    return f"No request touches more than {ROW_OF_SECTORS} sectors."


def a_tree(case: Case, seen: Seen) -> str:
    blocks = len(seen["outputs"]["sums"])
    barriers, requests = seen["barriers"] / blocks, counts.total(seen, "requests") / blocks
    if requests > TREE_REQUESTS:
        raise Mistake(
            f"A block's warps make {requests:.0f} requests to memory, and the budget is "
            f"{TREE_REQUESTS}. Keep the tree, with its active threads side by side."
        )
    if barriers > TREE_BARRIERS:
        raise Mistake(
            f"A block stops at {barriers:g} barriers, and {TREE_BARRIERS} are enough. Within one "
            "round, nobody writes what another thread reads."
        )
    return f"Each block stops at {barriers:g} barriers."


def each_tile_once(case: Case, seen: Seen) -> str:
    loaded, allowed = counts.elements_loaded(seen), case.expected.loads(*counts.shape(case))
    if loaded > allowed:
        most = max(counts.sites(seen, shared=False, store=False), key=lambda site: site["lanes"])
        raise Mistake(
            f"The kernel loads {loaded:,} elements from global memory, and the budget is "
            f"{allowed:,}. A block should load each element of its tiles only once.",
            most["line"],
        )
    return f"{loaded:,} elements are loaded from global memory, within the {allowed:,} allowed."


def no_conflicts(case: Case, seen: Seen) -> str:
    few_sectors(case, seen)
    for site in counts.sites(seen, shared=True):
        if site["conflicts"]:
            raise Mistake(
                f"One warp's {counts.describe(site)} takes {site['worst_cost']} passes, because "
                "that many lanes ask one bank for different words. The budget is one pass.",
                site["line"],
            )
    return "There are no bank conflicts, and every global access is coalesced."


def values_in_registers(case: Case, seen: Seen) -> str:
    each_tile_once(case, seen)
    launch, (m, n, k) = case.expected, counts.shape(case)
    turns = launch.blocks(m, n) * launch.threads[0] * cdiv(k, launch.step) * launch.step
    values = counts.shared_bytes_loaded(seen) / 4 / turns
    if values > 16:
        most = max(counts.sites(seen, shared=True, store=False), key=lambda site: site["lanes"])
        raise Mistake(
            f"For each i, a thread reads {values:.0f} values from shared memory, and 16 are "
            "enough. Read each into a variable once, before the loops that use it.",
            most["line"],
        )
    return (
        f"For each i, a thread reads {values:.0f} values from shared memory for 64 multiply-adds."
    )


def wide_loads(case: Case, seen: Seen) -> str:
    each_tile_once(case, seen)
    _, n, k = counts.shape(case)
    for site in counts.sites(seen, shared=False, store=False):
        if site["bytes"] < 16 and n % 4 == k % 4 == 0:
            raise Mistake(
                f"This {counts.describe(site)} is {site['bytes']} bytes wide, although every group "
                "of four is whole and aligned here. Load it as one `float4`. An index counts "
                "floats, and 16 bytes are four of them.",
                site["line"],
            )
    return "When the rows allow it, every load from global memory is 16 bytes wide."


def loads_in_flight(case: Case, seen: Seen) -> str:
    each_tile_once(case, seen)
    launch, (m, n, k) = case.expected, counts.shape(case)
    steps, barriers = cdiv(k, launch.step), seen["barriers"] // launch.blocks(m, n)
    if barriers > steps + 1:
        raise Mistake(
            f"A block stops at {barriers} barriers in {steps} steps. With two buffers, one in each "
            "step is enough, and one more before the loop."
        )
    # A load is hidden if the thread goes on to multiply before it stores what it asked for.
    hidden = seen["timeline"].replace("|", "").count("Ll")
    if hidden < steps - 2:
        raise Mistake(
            "Nothing is multiplied between a fetch and its stash, so the thread just waits for the "
            "load. Fetch first, then multiply, and stash last."
        )
    return (
        f"{barriers} barriers in {steps} steps, and {hidden} fetches are hidden behind a multiply."
    )


def fragments_reused(case: Case, seen: Seen) -> str:
    each_tile_once(case, seen)
    launch, (m, n, k), calls = case.expected, counts.shape(case), seen["tensor_core_calls"]
    needed = cdiv(m, 16) * cdiv(n, 16) * cdiv(k, 16)
    if calls < needed:
        raise Mistake(
            f"The product takes {needed} calls of `mma_sync`, and the kernel makes {calls}."
        )
    allowed = launch.blocks(m, n) * cdiv(k, launch.step) * 8 * 2 * 6  # warps, halves of a step
    fragments = counts.total(seen, "requests", shared=True, store=False, bytes=16)
    if fragments > allowed:
        raise Mistake(
            f"The warps load {fragments} fragments, and {allowed} are enough. Load four of a and "
            "two of b, and use them for all eight products."
        )
    return f"{fragments} fragments are loaded for {calls} calls of `mma_sync`."
