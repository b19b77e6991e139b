import pytest

from labs.kit.judging.python_mistakes import caret_for_a_power
from labs.kit.report.values import brief


@pytest.mark.parametrize("code", ["x / 2^30", "x / (10^9)", "4 * length^2", "dim^0.5"])
def test_a_caret_that_was_meant_as_a_power_is_named(code):
    assert "`2**30`" in caret_for_a_power(code)


@pytest.mark.parametrize("code", ["rank ^ 1", "rank ^ 2**step", "2**30  # 2^30", "def ("])
def test_other_code_gets_no_such_advice(code):
    assert not caret_for_a_power(code)


def test_a_count_that_arrives_as_a_float_keeps_its_last_digit():
    assert (brief(257_639_041.0), brief(1 / 3)) == ("257,639,041", "0.333333")
