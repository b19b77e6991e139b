"""Does it all hold on a real model?"""

from labs.capstone.pretrained import load_model
from labs.kit.desk import Desk
from labs.kit.lab import Lab
from labs.kit.launcher import run_ranks

LAB = Lab(
    package=__name__,
    number=12,
    part="Many chips",
    question="Does it all hold on a real model?",
    needs=("torch", "triton", "transformers"),
    runtime="Any runtime checks this chapter's exercises; its benchmark uses a GPU if it can.",
    runs_on_device=False,
)

_desk = Desk(LAB)
setup, predict, check = _desk.setup, _desk.predict, _desk.check
hint, debug, walkthrough = _desk.hint, _desk.debug, _desk.walkthrough
benchmark, figure, submit = _desk.benchmark, _desk.figure, _desk.submit
answer = _desk.answer

__all__ = [
    "answer",
    "benchmark",
    "check",
    "debug",
    "figure",
    "hint",
    "load_model",
    "predict",
    "run_ranks",
    "setup",
    "submit",
    "walkthrough",
]
