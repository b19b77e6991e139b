"""`labs inspect`: run code that was written for a GPU on a CPU, and say what it costs.

`running.py` hands a file to `cuda.py` or `script/`. Each returns the `Findings` of
`findings.py`, which `report/` turns into tables, pictures and JSON.
"""

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labs.inspector.report.inspection import Inspection


def inspect(
    file: str | PathLike[str],
    args: str | Iterable[object] = (),
    *,
    ranks: int | None = None,
    chip: str = "H100",
) -> "Inspection":
    """Run a .py script or a whole .cu program, and show its faults and its costs."""
    from labs.inspector import running  # the child processes import this package too
    from labs.inspector.report.inspection import Inspection
    from labs.kit.errors import Interrupted

    request = running.request_for(file, args, ranks, chip)
    try:
        return Inspection(running.run(request)).show()
    except KeyboardInterrupt:
        raise Interrupted from None
