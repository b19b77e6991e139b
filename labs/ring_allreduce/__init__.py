"""What does summing across ranks cost?"""

from labs.kit.desk import Desk
from labs.kit.lab import Lab
from labs.kit.launcher import run_ranks
from labs.ring_allreduce.costs import ring_cost

LAB = Lab(
    package=__name__,
    number=9,
    part="Many chips",
    question="What does summing across ranks cost?",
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
    "predict",
    "ring_cost",
    "run_ranks",
    "setup",
    "submit",
    "walkthrough",
]
