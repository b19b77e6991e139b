"""Mistakes in Python itself, which can spoil the answer to any exercise."""

import ast
import re

# `rank ^ 1` and `rank ^ 2**step` are meant as they stand.
_LIKE_A_POWER = re.compile(r"\b(2|10|1000|1024) \^ (?!1$)|\^ (0\.5|2|3)\b(?! \*\*)")


def caret_for_a_power(source: str) -> str:
    """Advice if the code has something like `2^30` or `length^2`, and otherwise nothing."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""
    carets = (node for node in nodes if isinstance(getattr(node, "op", None), ast.BitXor))
    if any(_LIKE_A_POWER.search(ast.unparse(node)) for node in carets):
        return "In Python, a power is written `2**30`. `^` is another operator."
    return ""
