"""For the exercises in plain PyTorch."""

from labs.flash_attention.exercises.shared.checks import explain_attention
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case
from labs.kit.judging.advice import with_advice

FLOAT32_SLACK = 1e-5

# Python and PyTorch have several ways to take a maximum, and they are easily mixed up.
ADVICE = {
    "return_types.max": "Along an axis, `max` returns both the values and their places. "
    "`amax` returns the values alone.",
    "Boolean value of Tensor": "Python's `max` and `if` make one choice for a whole tensor. "
    "`torch.maximum` takes the larger of each pair of entries.",
}


def explain_maximum(case: Case, failure: Failure) -> str | None:
    return with_advice(failure, ADVICE) or explain_attention(case, failure)
