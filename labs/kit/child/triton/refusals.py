"""Plainer words for the compiler's refusals, where the kernel's source makes the cause certain."""

import ast
import inspect
import linecache
import re
from types import FunctionType

from labs.kit.child.triton.errors import Place

# By part of the compiler's own message, which these follow.
ADVICE = {
    "Loop-carried variable": "A variable keeps one shape and one dtype for the whole of a loop",
    "must be a power of 2": "Every side of a block must be a power of two",
    "__setitem__": "Part of a block cannot be changed. Make a new one, with `tl.where(test, a, b)`",
    "node type: Continue": "A kernel has no `continue`. Put the work under an `if`",
    "node type: Break": "A kernel has no `break`. Work out the loop's end beforehand",
    "multiple comparison": "Join comparisons with `&`, and put each in parentheses",
    "Boolean value of Tensor": "An `if` can test only one number, and this is a block. To choose "
    "entry by entry, use `tl.where(test, a, b)`",
    "must all be ints": "A loop's bounds must be integers, and one is a float",
    "is not string": 'In a kernel, `print` takes a label first: `print("x", x)`',
}


def explained(reason: str, function: FunctionType, source: str, place: Place) -> str:
    """`function` is the one that was being compiled, and `place` is a line of it."""
    reason = reason.rstrip(".! ").partition("! Please")[0]
    if found := re.match(r"Cannot access global variable (\w+)", reason):
        return _about_a_global(found[1], function)
    if found := re.fullmatch(r"(\w+) is not defined", reason):
        return _about_a_missing_name(found[1], source)
    if "constexpr" in reason and (names := _sizes_unknown_when_compiled(function, place)):
        return (
            f"{reason}. `{names[0]}` is not known until the kernel runs: only an argument that is "
            "marked `: tl.constexpr` can size a block"
        )
    advice = [text for part, text in ADVICE.items() if part in reason]
    return ". ".join([reason, *advice[:1]])


def _about_a_global(name: str, function: FunctionType) -> str:
    if inspect.isfunction(function.__globals__.get(name)):
        return f"`{name}` is a Python function. Put `@triton.jit` on it, for a kernel to call it"
    return (
        f"a kernel cannot read the global `{name}`. Pass it as an argument, or define it as "
        f"`{name} = tl.constexpr(...)`"
    )


def _about_a_missing_name(name: str, source: str) -> str:
    names = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)]
    if any(node.id == name and isinstance(node.ctx, ast.Store) for node in names):
        return (
            f"`{name}` is not defined here. A name that is first set in a loop, or in one branch "
            "of an `if`, ends there. Give it a value beforehand"
        )
    return f"`{name}` is not defined"


def _sizes_unknown_when_compiled(function: FunctionType, place: Place) -> list[str]:
    ranges = " ".join(re.findall(r"arange\(([^)]*)", linecache.getline(*place)))
    return [
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if "constexpr" not in str(parameter.annotation) and re.search(rf"\b{name}\b", ranges)
    ]
