"""How do eight GPUs share one document?"""

from typing import TYPE_CHECKING

from labs.kit.lab import Lab, on_first_use
from labs.kit.launcher import run_ranks as run_ranks
from labs.kit.workspace import learners_functions

if TYPE_CHECKING:
    from labs.context_parallel.ring.api import ring_attention as ring_attention
    from labs.context_parallel.ring.sharding import shard as shard
    from labs.context_parallel.ring.sharding import unshard as unshard

LAB = Lab(
    package=__name__,
    number=17,
    part="Larger models",
    question="How do eight GPUs share one document?",
    needs=("torch",),
    runtime="Any runtime checks this chapter's exercises: the ranks run on its CPU.",
    runs_on_device=False,
)

globals().update(learners_functions(LAB))

# The lab's other functions need neither torch nor Triton.
__getattr__ = on_first_use(
    __name__, ring_attention="ring.api", shard="ring.sharding", unshard="ring.sharding"
)
