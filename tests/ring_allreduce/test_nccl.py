"""What is right on gloo passes, and is told if it would hang on NCCL."""

from labs.kit import checking
from labs.kit.lab import find_lab
from tests.ring_allreduce.answers import BATCH, RECEIVE, START, WAIT


def test_only_the_unbatched_ring_gets_a_remark():
    lab = find_lab("ring_allreduce")
    exercise = lab.exercise("pass_along")
    solution = lab.solution(exercise)
    assert "right on gloo only" not in checking.check_code(lab, exercise, solution).counts
    result = checking.check_code(lab, exercise, solution.replace(BATCH, START + RECEIVE + WAIT))
    assert result.status == "passed"
    assert "batch_isend_irecv" in result.counts["right on gloo only"]
