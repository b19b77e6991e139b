"""Where do bubbles come from?"""

from labs.kit.lab import Lab
from labs.kit.launcher import run_ranks as run_ranks
from labs.kit.workspace import learners_functions
from labs.pipeline.costs import pipeline_cost as pipeline_cost

LAB = Lab(
    package=__name__,
    number=11,
    part="Many chips",
    question="Where do bubbles come from?",
    needs=("torch",),
    runtime="Any runtime checks this chapter's exercises: the ranks run on its CPU.",
    runs_on_device=False,
)

globals().update(learners_functions(LAB))
