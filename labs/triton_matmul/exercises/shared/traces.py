"""The tiles of a matmul, as its trace shows them."""

from labs.kit.child.triton.observed import Access, Launch, Trace
from labs.kit.exercise import Case, Mistake
from labs.kit.judging.kernel_traces import elements, programs, writes
from labs.triton_matmul.tiles import Tile

Cell = tuple[int, int]  # a tile's row and column


def launched_tile(launch: Launch) -> Tile:
    try:
        return Tile.from_options(launch["options"])
    except KeyError:
        raise Mistake("Keep the kernel's arguments BLOCK_M, BLOCK_N and BLOCK_K.") from None


def program_number(launch: Launch, access: Access) -> int:
    """A program's place in the order in which a GPU hands them out: axis 0 runs fastest."""
    x, y, z = access["program"]
    width, height, _ = launch["grid"]
    return x + width * (y + height * z)


def tiles_by_program(launch: Launch, tile: dict[str, int]) -> dict[int, list[Cell]]:
    """The tiles of c that each program stored, in order."""
    stored: dict[int, list[Cell]] = {}
    for access in launch["accesses"]:
        if access["kind"] == "store" and access["tensor"] == "c":
            (top, _), (left, _) = access["box"]
            cell = top // tile["BLOCK_M"], left // tile["BLOCK_N"]
            cells = stored.setdefault(program_number(launch, access), [])
            if cell not in cells:
                cells.append(cell)
    return dict(sorted(stored.items()))


def require_no_repeats(trace: Trace) -> None:
    repeats = int(writes(trace).max())
    if repeats > 1:
        raise Mistake(f"Some tiles are computed {repeats} times over. Each needs one owner.")


def traffic(case: Case, trace: Trace) -> dict[str, str]:
    return {
        "programs": str(sum(map(programs, trace["launches"]))),
        "elements loaded": f"{elements(trace, 'load'):,}",
        "stored": f"{elements(trace, 'store'):,}",
    }
