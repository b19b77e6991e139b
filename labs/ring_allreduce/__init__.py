"""What does summing across ranks cost?"""

from labs.kit.lab import Lab
from labs.kit.launcher import run_ranks as run_ranks
from labs.kit.workspace import learners_functions
from labs.ring_allreduce.costs import ring_cost as ring_cost

LAB = Lab(
    package=__name__,
    number=9,
    part="Many chips",
    question="What does summing across ranks cost?",
    needs=("torch",),
    runtime="Any runtime checks this chapter's exercises: the ranks run on its CPU.",
    runs_on_device=False,
)

globals().update(learners_functions(LAB))
