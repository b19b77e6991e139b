"""How is a copy hidden behind compute?"""

from labs.double_buffering.dispatch import scale_shift as scale_shift
from labs.kit.lab import Lab
from labs.kit.workspace import learners_functions

LAB = Lab(
    package=__name__,
    number=5,
    part="One chip",
    question="How is a copy hidden behind compute?",
    needs=("jax",),
    runtime="Any runtime checks this chapter's exercises; a TPU also runs and times them.",
    accelerator="TPU",
)

globals().update(learners_functions(LAB))
