"""How is attention done without the score matrix?"""

from labs.kit.lab import Lab
from labs.kit.workspace import learners_functions

LAB = Lab(
    package=__name__,
    number=6,
    part="One chip",
    question="How is attention done without the score matrix?",
    needs=("torch", "triton"),
    runtime="Any runtime checks this chapter's exercises; a T4 GPU also runs them compiled.",
)

globals().update(learners_functions(LAB))
