"""How is attention done without the score matrix?"""

from labs.kit.desk import Desk
from labs.kit.lab import Lab

LAB = Lab(
    package=__name__,
    number=6,
    part="One chip",
    question="How is attention done without the score matrix?",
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
