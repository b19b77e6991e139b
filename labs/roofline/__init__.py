"""How fast could this possibly run?"""

from labs.kit.lab import Lab
from labs.kit.workspace import learners_functions

LAB = Lab(
    package=__name__,
    number=2,
    part="Measure",
    question="How fast could this possibly run?",
    needs=("torch",),
    runtime="Any runtime checks this chapter's exercises; its benchmark uses a GPU if it can.",
)

globals().update(learners_functions(LAB))
