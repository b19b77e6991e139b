import os
import time
from functools import partial

import pytest

from labs.attention_masks.bench.turns import in_turns


def job(log, number, turn):
    def note(word):
        with log.open("a") as file:
            print(word, file=file)

    time.sleep(0.1 * number)  # so that a job with no barrier would be ahead of the others
    if number == 0 and log.name == "failing":
        raise ValueError("it did not compile")
    note("ready")
    with turn():
        note("in")
        time.sleep(0.05)
        note("out")
    return number, os.getpid()


def test_all_get_ready_before_any_turn_and_turns_do_not_overlap(tmp_path):
    numbers, pids = zip(
        *in_turns([partial(job, tmp_path / "log", n) for n in range(3)]), strict=True
    )
    assert numbers == (0, 1, 2) and len(set(pids)) == 3
    assert (tmp_path / "log").read_text().split() == 3 * ["ready"] + 3 * ["in", "out"]


def test_one_jobs_error_is_raised_and_the_others_do_not_wait_for_it(tmp_path):
    with pytest.raises(ValueError, match="did not compile"):
        in_turns([partial(job, tmp_path / "failing", n) for n in range(2)])
    assert "in" not in (tmp_path / "failing").read_text().split()
