"""The picture of a learner's own plan."""

from __future__ import annotations

from labs.capstone import planning
from labs.capstone.figures import plan_scatter
from labs.capstone.observed import PlanFields
from labs.capstone.planning import Job, Plan
from labs.kit.exercise import Case
from labs.kit.figures.chart import (
    Chart,
)


def among_all_plans(case: Case, fields: PlanFields) -> Chart | None:
    job = Job(**case.inputs)
    plan = Plan(**fields)
    if planning.obstacle(job, plan):
        return None
    size, seconds = plan_scatter.gib_and_seconds(job, plan)
    return Chart(
        "Modelled",
        f"Every plan for {case.label}. Those to the left of the dashed line fit.",
        f"This plan needs {size:.0f} GiB, and takes {seconds:.1f} seconds for a step.",
        3.4,
        lambda figure: plan_scatter.draw(figure.subplots(), job, plan, "this plan"),
    )
