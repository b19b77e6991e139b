"""What a check says of the learner's timer once it has run on a GPU."""

import pytest

from labs.timing.harness import reading_in_words


def test_a_time_is_given_with_its_device():
    assert reading_in_words(12e-6, "a T4").endswith("at 12 µs on a T4.")


@pytest.mark.parametrize("seconds", [-3e-6, 0.0, float("nan")])
def test_what_cannot_be_a_time_is_not_shown_as_one(seconds):
    said = reading_in_words(seconds, "a T4")
    assert "no measurement" in said and "µs" not in said
