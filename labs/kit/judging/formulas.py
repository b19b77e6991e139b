"""The verdict on an exercise whose code works out a number."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from labs.kit.child.formula import Returned
from labs.kit.exercise import Case, Mistake


class Expected(NamedTuple):
    value: float
    mistakes: Iterable[tuple[float, str]]  # what the usual mistakes give, each explained
    otherwise: str = ""  # what to think about, if it is none of those


def shown(value: float) -> str:
    return f"{value:,.0f}" if abs(value) > 1e6 or value % 1 == 0 else f"{value:.5g}"


def require(got: float, expected: Expected, of: str = "") -> None:
    """`of` says which number it is, if the code returns several."""
    # Tight enough to notice one norm among billions of parameters, yet allowing for float sums.
    if math.isclose(got, expected.value, rel_tol=1e-9):
        return
    of = f" for {of}" if of else ""
    if shown(got) == shown(expected.value):
        raise Mistake(
            f"You return {got!r}{of}, and it should be {expected.value!r}. Do not round it."
        )
    known = (text for value, text in expected.mistakes if math.isclose(got, value, rel_tol=1e-8))
    said = f"You return {shown(got)}{of}, and it should be {shown(expected.value)}."
    raise Mistake(f"{said} {next(known, expected.otherwise)}".strip())


def judge_number(case: Case, returned: Returned) -> None:
    """A judge for cases whose `expected` is an `Expected`."""
    require(returned["value"], case.expected)


def count_returned(case: Case, returned: Returned) -> dict[str, str]:
    return {"returned": shown(returned["value"])}
