"""Why does a split layer give the same answer?"""

from labs.kit.lab import Lab
from labs.kit.launcher import run_ranks as run_ranks
from labs.kit.workspace import learners_functions

LAB = Lab(
    package=__name__,
    number=10,
    part="Many chips",
    question="Why does a split layer give the same answer?",
    needs=("torch",),
    runtime="Any runtime checks this chapter's exercises: the ranks run on its CPU.",
    runs_on_device=False,
)

globals().update(learners_functions(LAB))
