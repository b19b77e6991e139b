"""Does the model fit?"""

from labs.kit.lab import Lab
from labs.kit.workspace import learners_functions
from labs.memory.parameters import count_parameters as count_parameters

LAB = Lab(
    package=__name__,
    number=8,
    part="Many chips",
    question="Does the model fit?",
    needs=(),
    runtime="Any runtime checks this chapter's exercises; its benchmark uses a GPU if it can.",
    runs_on_device=False,
)

globals().update(learners_functions(LAB))
