"""Advice for the errors that JAX raises at the usual mistakes."""

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case
from labs.kit.judging.advice import advice_for

_TRACED = (
    "Python cannot test, count or slice with a value that is known only on the chip, such as "
    "`tile`. Use `@pl.when` for `if`, `pl.loop` for `for`, and `pl.ds(start, size)` for a slice."
)
_ON_THE_COPY = (
    "`start()` and `wait()` belong to the copy that `make_async_copy` returns, and not to its "
    "semaphore or its buffer."
)
_WHEN = (
    "`@pl.when(condition)` goes on a function with no arguments, and calls it for you. The "
    "function can use `tile` as it is."
)
KNOWN_CRASHES = {
    "TracerBoolConversionError": _TRACED,
    "TracerIntegerConversionError": _TRACED,
    "Invalid shape for `swap`": "The two sides of this assignment have different shapes. If a "
    "buffer has slots, choose one.",
    "must be Refs": "A copy takes `Ref`s, and this one was given an array. `ref[...]` reads a "
    "`Ref`, and `ref.at[...]` is part of one. To fill one, write `ref[...] =`, and not `ref =`.",
    "Out of bound slice": "Out of bounds: this goes past the end of an array. There is no tile "
    "after the last one, and there may be fewer tiles than slots.",
    "has no attribute wait": _ON_THE_COPY,
    "has no attribute start": _ON_THE_COPY,
    "arguments should be callable": _WHEN,
    "to match block_shape": "An index map returns a block's number along every axis of the "
    "array: one down, and one across.",
}


def explain(case: Case, failure: Failure) -> str | None:
    said = f"{failure.kind} {failure.message}"
    if "turn.<locals>." in said and "required positional argument" in said:
        return _WHEN
    return advice_for(said, KNOWN_CRASHES)
