"""The tiles of a matmul, as its trace shows them."""

from labs.kit.child.triton_observed import Access
from labs.kit.exercise import Case, Seen

Cell = tuple[int, int]


def sizes(case: Case) -> tuple[int, int, int]:
    (m, k), n = case.inputs["a"].shape, case.inputs["b"].shape[1]
    return m, n, k


def number(launch: Seen, access: Access) -> int:
    """A program's place in the order in which a GPU hands them out: axis 0 runs fastest."""
    (x, y, z), (width, height, _) = access["program"], launch["grid"]
    return x + width * (y + height * z)


def tiles_by_program(launch: Seen, tile: dict[str, int]) -> dict[int, list[Cell]]:
    """The tiles of c that each program stored, in order."""
    stored: dict[int, list[Cell]] = {}
    for access in launch["accesses"]:
        if (access["kind"], access["tensor"]) == ("store", "c"):
            (top, _), (left, _) = access["box"]
            cell = top // tile["BLOCK_M"], left // tile["BLOCK_N"]
            cells = stored.setdefault(number(launch, access), [])
            cells += [] if cell in cells else [cell]
    return dict(sorted(stored.items()))
