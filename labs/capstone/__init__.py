"""Does it all hold on a real model?"""

from labs.capstone.clusters import Gpu as Gpu
from labs.capstone.planner import plan_training as plan_training
from labs.capstone.pretrained import load_model as load_model
from labs.kit.lab import Lab
from labs.kit.launcher import run_ranks as run_ranks
from labs.kit.workspace import learners_functions

LAB = Lab(
    package=__name__,
    number=12,
    part="Many chips",
    question="Does it all hold on a real model?",
    needs=("torch", "triton", "transformers"),
    runtime="Any runtime checks this chapter's exercises; its benchmark uses a GPU if it can.",
    runs_on_device=False,
)

globals().update(learners_functions(LAB))
