"""How do 60 lines of Python catch cuBLAS?"""

from labs.kit.lab import Lab
from labs.kit.workspace import learners_functions

LAB = Lab(
    package=__name__,
    number=4,
    part="One chip",
    question="How do 60 lines of Python catch cuBLAS?",
    needs=("torch", "triton"),
    runtime="Any runtime checks this chapter's exercises; a T4 GPU also runs them compiled.",
)

globals().update(learners_functions(LAB))
