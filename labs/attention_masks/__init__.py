"""What does a mask cost, and when does it pay?"""

from labs.kit.desk import Desk
from labs.kit.lab import Lab

LAB = Lab(
    package=__name__,
    number=7,
    part="One chip",
    question="What does a mask cost, and when does it pay?",
    needs=("torch", "triton"),
    runtime="Any runtime checks this chapter's exercises; a T4 GPU also runs them compiled.",
)

_desk = Desk(LAB)
setup, predict, check = _desk.setup, _desk.predict, _desk.check
hint, debug, walkthrough = _desk.hint, _desk.debug, _desk.walkthrough
benchmark, figure, submit = _desk.benchmark, _desk.figure, _desk.submit

__all__ = [
    "benchmark",
    "check",
    "debug",
    "figure",
    "hint",
    "predict",
    "setup",
    "submit",
    "walkthrough",
]
