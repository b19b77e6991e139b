"""Work out arithmetic on numbers that carry units. Nothing is run as code.

Every step is on floats, so none can take long: `9^9^9` overflows at once.
"""

import math
import operator
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Amount(NamedTuple):
    """A number, and the powers of its units: a bandwidth has `bytes=1, seconds=-1`."""

    value: float
    bytes: float = 0
    seconds: float = 0

    @property
    def dimension(self) -> tuple[float, float]:
        return self.bytes, self.seconds


class Suffix(NamedTuple):
    """What multiplies the number before it: a unit, a percent sign, or a word like "million"."""

    worth: Amount


class Unclear(Exception):
    """The text has no one value. The message is a sentence that says why."""


Token = Amount | Suffix | str  # a string is an operator, a bracket or a function's name
PLAIN = (0, 0)
FUNCTIONS: dict[str, Callable[[float], float]] = {
    "ceil": lambda x: math.ceil(round(x, 9)),  # 0.1 * 30 is a hair over 3
    "floor": lambda x: math.floor(round(x, 9)),
    "sqrt": math.sqrt,
    "exp": math.exp,
    "ln": math.log,
    "log2": math.log2,
}
TOO_LARGE = "It is too large: a number must be finite."
TWO_NUMBERS = "It has two numbers with no operator between them. Give one."


def evaluate(tokens: Iterable[Token]) -> Amount:
    rest = deque(tokens)
    try:
        result = _sum(rest)
    except OverflowError:
        raise Unclear(TOO_LARGE) from None
    except ZeroDivisionError:
        raise Unclear("It divides by zero.") from None
    except ValueError:
        raise Unclear("A power or a function in it has no real value.") from None
    if rest:
        raise Unclear("Its brackets do not match." if rest[0] == ")" else TWO_NUMBERS)
    return result


def _sum(rest: deque[Token]) -> Amount:
    total = _product(rest)
    while sign := _take(rest, "+", "-"):
        term = _product(rest)
        if term.dimension != total.dimension:
            raise Unclear("It adds amounts of different kinds. Give every term its unit.")
        combine = operator.add if sign == "+" else operator.sub
        total = _finite(combine(total.value, term.value), *total.dimension)
    return total


def _product(rest: deque[Token]) -> Amount:
    product = _with_suffixes(rest)
    while sign := _take(rest, "*", "/", "//"):
        factor = _with_suffixes(rest)
        product = _times(product, factor) if sign == "*" else _over(product, factor)
        if sign == "//":
            product = _apply("floor", product)
    return product


def _with_suffixes(rest: deque[Token]) -> Amount:
    amount = _power(rest)
    while rest and isinstance(suffix := rest[0], Suffix):
        amount = _times(amount, suffix.worth)
        rest.popleft()
    return amount


def _power(rest: deque[Token]) -> Amount:
    if _take(rest, "-"):
        return _times(Amount(-1), _power(rest))
    base = _operand(rest)
    if not _take(rest, "^"):
        return base
    exponent = _plain(_power(rest))
    return _finite(math.pow(base.value, exponent), base.bytes * exponent, base.seconds * exponent)


def _operand(rest: deque[Token]) -> Amount:
    if name := _take(rest, *FUNCTIONS):
        return _apply(name, _operand(rest))
    if _take(rest, "("):
        inside = _sum(rest)
        if not _take(rest, ")"):
            raise Unclear(TWO_NUMBERS if rest else "Its brackets do not match.")
        return inside
    token = rest.popleft() if rest else None
    if not isinstance(token, Amount):
        raise Unclear("An operator or a unit in it has no number.")
    return _finite(*token)


def _take(rest: deque[Token], *wanted: str) -> str | None:
    return str(rest.popleft()) if rest and rest[0] in wanted else None


def _apply(function: str, amount: Amount) -> Amount:
    return _finite(float(FUNCTIONS[function](_plain(amount))))


def _times(a: Amount, b: Amount) -> Amount:
    return _finite(a.value * b.value, a.bytes + b.bytes, a.seconds + b.seconds)


def _over(a: Amount, b: Amount) -> Amount:
    return _finite(a.value / b.value, a.bytes - b.bytes, a.seconds - b.seconds)


def _plain(amount: Amount) -> float:
    if amount.dimension != PLAIN:
        raise Unclear("An exponent, or what a function takes, can have no unit.")
    return amount.value


def _finite(value: float, bytes: float = 0, seconds: float = 0) -> Amount:
    if not math.isfinite(value):
        raise OverflowError
    return Amount(value, bytes, seconds)
