"""What the exchange's check says beside its grade."""

from labs.experts import LAB
from labs.experts.exercises.exchange import EXERCISE
from labs.kit import checking


def test_a_gradient_that_is_sent_as_it_comes_is_right_on_gloo_only():
    source = LAB.solution(EXERCISE).replace("rows.contiguous()", "rows")
    result = checking.check_code(LAB, EXERCISE, source)
    assert result.status == "passed"
    assert "not contiguous" in result.counts["right on gloo only"]
