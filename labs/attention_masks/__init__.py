"""What does a mask cost, and when does it pay?"""

from labs.kit.lab import Lab
from labs.kit.workspace import learners_functions

LAB = Lab(
    package=__name__,
    number=7,
    part="One chip",
    question="What does a mask cost, and when does it pay?",
    needs=("torch", "triton"),
    runtime="Any runtime checks this chapter's exercises; a T4 GPU also runs them compiled.",
)

globals().update(learners_functions(LAB))
