"""Errors that mean "you asked for something that cannot be done, and here is why"."""

import difflib
import math
import sys
from collections.abc import Callable, Iterable
from numbers import Integral, Real

STOPPED = "Stopped before it had finished. Your work is safe: run it again when you are ready."


class UsageError(ValueError):
    """Shown as its message alone: a traceback through the kit would only be noise."""

    def _render_traceback_(self) -> list[str]:
        """IPython prints these lines in place of a traceback."""
        return [str(self)]


class BenchmarkFailed(UsageError):
    """A benchmark stopped, for instance because a result was wrong."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, or a notebook's stop button. It still stops "Run all", but with no traceback."""

    def _render_traceback_(self) -> list[str]:
        return [STOPPED]


def unknown(kind: str, name: object, known: Iterable[str]) -> UsageError:
    """The error for a mistyped name, with the nearest real one."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return UsageError(f"There is no {kind} {name!r}.{guess} Choose from: {', '.join(names)}.")


def require_counts(**counts: object) -> None:
    for name, count in counts.items():
        if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 1:
            raise UsageError(f"{name} must be a whole number of 1 or more, not {count!r}.")


def require_amounts(*, zero: bool = True, **amounts: object) -> None:
    for name, amount in amounts.items():
        number = float(amount) if isinstance(amount, Real) else math.nan
        if isinstance(amount, bool) or not 0 <= number < math.inf or (number == 0 and not zero):
            least = "of 0 or more" if zero else "above 0"
            raise UsageError(f"{name} must be a finite number {least}, not {amount!r}.")


def run_command(main: Callable[..., None]) -> None:
    """For a lab's worked example: wrong usage is a message and exit code 2, with no traceback."""
    import typer

    try:
        typer.run(main)
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
