"""Budgets for global memory. Each raises `Mistake`, or says how it was met."""

from labs.kit.child.cuda.report import Report
from labs.kit.exercise import Case, Mistake
from labs.tiling import totals
from labs.tiling.exercises.shared.products import shape

ROW_OF_SECTORS = 5  # 32 neighbouring floats fill 4, or touch 5 if the row starts inside one


def few_sectors(case: Case, report: Report) -> str:
    worst = max(totals.sites(report, shared=False), key=lambda site: site["worst_cost"])
    if worst["worst_cost"] > ROW_OF_SECTORS:
        raise Mistake(
            f"One warp's {totals.describe(worst)} touches {worst['worst_cost']} sectors, and the "
            f"budget is {ROW_OF_SECTORS}. The lanes of a warp differ in `threadIdx.x`, so that "
            "should move along a row.",
            worst["line"],
        )
    return f"No request touches more than {ROW_OF_SECTORS} sectors."


def each_tile_once(case: Case, report: Report) -> str:
    loaded = totals.elements_loaded(report)
    allowed = case.expected.loads(*shape(case))
    if loaded > allowed:
        most = max(totals.sites(report, shared=False, store=False), key=lambda site: site["lanes"])
        raise Mistake(
            f"The kernel loads {loaded:,} elements from global memory, and the budget is "
            f"{allowed:,}. A block should load each element of its tiles only once.",
            most["line"],
        )
    return f"{loaded:,} elements are loaded from global memory, within the {allowed:,} allowed."
