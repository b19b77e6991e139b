"""Where did the rest of the step go?"""

from typing import TYPE_CHECKING

from labs.kit.lab import Lab, on_first_use
from labs.kit.workspace import learners_functions

if TYPE_CHECKING:
    from labs.fusion.patching.api import patch as patch

LAB = Lab(
    package=__name__,
    number=13,
    part="Faster steps",
    question="Where did the rest of the step go?",
    needs=("torch", "triton"),
    runtime="Any runtime checks this chapter's exercises; a T4 GPU also runs them compiled.",
)

globals().update(learners_functions(LAB))

# It brings in transformers, and kernels that are answers.
__getattr__ = on_first_use(__name__, patch="patching.api")
