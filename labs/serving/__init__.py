"""Why does a server with free memory turn users away?"""

from typing import TYPE_CHECKING

from labs.kit.lab import Lab, on_first_use
from labs.kit.workspace import learners_functions

if TYPE_CHECKING:
    from labs.serving.engine.api import Engine as Engine

LAB = Lab(
    package=__name__,
    number=16,
    part="Serving",
    question="Why does a server with free memory turn users away?",
    needs=(),
    runtime="Any runtime checks this chapter's exercises; its benchmark uses a GPU if it can.",
    runs_on_device=False,
)

globals().update(learners_functions(LAB))

# The engine loads PyTorch, which no check needs.
__getattr__ = on_first_use(__name__, Engine="engine.api")
