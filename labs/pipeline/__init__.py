"""Where do bubbles come from?"""

from labs.kit.desk import Desk
from labs.kit.lab import Lab
from labs.kit.launcher import run_ranks
from labs.pipeline.costs import pipeline_cost

LAB = Lab(
    package=__name__,
    number=11,
    part="Many chips",
    question="Where do bubbles come from?",
    needs=("torch",),
    runtime="Any runtime checks this chapter's exercises: the ranks run on its CPU.",
    runs_on_device=False,
)

_desk = Desk(LAB)
setup, predict, check = _desk.setup, _desk.predict, _desk.check
hint, debug, walkthrough = _desk.hint, _desk.debug, _desk.walkthrough
benchmark, figure, submit = _desk.benchmark, _desk.figure, _desk.submit

__all__ = [
    "benchmark",
    "check",
    "debug",
    "figure",
    "hint",
    "pipeline_cost",
    "predict",
    "run_ranks",
    "setup",
    "submit",
    "walkthrough",
]
