"""Mistakes in Python itself, which can spoil the answer to any exercise."""

import ast
import re

# `rank ^ 1` and `rank ^ 2**step` are meant as they stand.
_LIKE_A_POWER = re.compile(r"\b(2|10|1000|1024) \^ (?!1$)|\^ (0\.5|2|3)\b(?! \*\*)")
_NO_GPU = re.compile(
    "0 active drivers|not compiled with CUDA|no NVIDIA driver|No CUDA GPUs are available"
)


def asks_for_a_gpu(message: str) -> str:
    """Advice if the error comes of looking for a GPU, and otherwise nothing."""
    if not _NO_GPU.search(message):
        return ""
    return (
        "A check has no GPU and no driver, so delete what asks for one. Where you need a device, "
        "take it from a tensor that you are given, as in `device=x.device`."
    )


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
