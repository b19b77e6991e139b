"""What does shared memory buy?"""

from labs.kit.lab import Lab
from labs.kit.workspace import learners_functions
from labs.tiling.product import matmul as matmul

LAB = Lab(
    package=__name__,
    number=3,
    part="One chip",
    question="What does shared memory buy?",
    needs=(),
    runtime="Any runtime checks this chapter's exercises; a T4 GPU also runs and times them.",
    emulates_cuda=True,
)

globals().update(learners_functions(LAB))
