"""Why do five ways of timing give five answers?"""

from labs.kit.lab import Lab
from labs.kit.workspace import learners_functions

LAB = Lab(
    package=__name__,
    number=1,
    part="Measure",
    question="Why do five ways of timing give five answers?",
    needs=("torch",),
    runtime="Any runtime checks this chapter's exercises; a T4 GPU suits its benchmark best.",
)

globals().update(learners_functions(LAB))
