"""For the questions that a benchmark's record answers."""

from labs.kit.measure.records import Record

ASKED_LENGTH = 4096  # the benchmark has it on every GPU


def time_ratio(record: Record, slower: tuple[str, bool], faster: tuple[str, bool]) -> float | None:
    """Each of the two is a contender's name, and whether it is the backward pass."""
    slow, fast = (
        record.select("lengths", name=name, backward=backward, length=ASKED_LENGTH)
        for name, backward in (slower, faster)
    )
    return slow[0].median / fast[0].median if slow and fast else None
