"""g++'s first error, reworded for someone who knows Python and is new to CUDA C++."""

import difflib
import re
from pathlib import Path

from labs.kit.child.cuda.sources import INCLUDE, without_comments
from labs.kit.child.outcome import Stop

LAUNCHER = "<launcher>"
COVERED = (
    "It covers shared memory, `__syncthreads`, `float4`, `__half`, `wmma`, templates and device "
    "functions."
)
_CUDA_NAME = re.compile(r"__\w+|atomic\w+|cuda\w+|cooperative_groups|\w*half2\w*|asm|dim3")
# Each pattern is sought in g++'s message, which has the learner's line after it.
_USUAL_MISTAKES = {
    r"invalid preprocessing directive|stray `#`": "A comment in C++ starts with `//`, and not `#`.",
    r"expected `\(`.*\n.*:\s*$": "C++ writes `if (condition) { ... }`, with brackets and no colon.",
    r"expected.*before `if`\n.*=.*\bif\b.*\belse\b": "C++ writes `u if p else v` as `p ? u : v`.",
    r"invalid types .* for array subscript": "This has one index too many. A pointer has no shape, "
    "so entry [i][j] of a matrix is at `[i * columns + j]`.",
    r"left operand of comma operator has no effect": "In C++, `[i, j]` means just `[j]`. Write "
    "`[i][j]` for an array with two sides, and `[i * columns + j]` for a pointer.",
    r"statement .*\n\s*__syncthreads\s*;": "This names the barrier without calling it. Write "
    "`__syncthreads();`.",
    r"empty body in an `if`": "The `;` straight after this `if (...)` ends it, so what follows "
    "always runs.",
}


def first_line(source: Path, text: str) -> int | None:
    found = re.search(rf"{re.escape(source.name)}:(\d+)", text)
    return int(found[1]) if found else None


def compiler_error(source: Path, errors: str) -> Stop | None:
    """The first error alone, since the rest usually follow from it. None if it is the launch's."""
    found = re.search(r"(?m)^(.*?)(?::\d+)*: (?:fatal )?error: (.*)", errors)
    if found is None:
        return Stop(f"g++ stopped: {errors.strip()[-300:]}")
    if found[1] == LAUNCHER:
        if "at end of input" in errors:
            return Stop("Your file does not compile: a `{` is never closed.")
        return None
    line = first_line(source, found[0]) or first_line(source, errors)
    said = re.sub(r" \[-[\w=-]+\]$| \{aka '[^']*'\}", "", found[2]).replace('"', "'")
    said = re.sub(r"'([^']+)'", r"`\1`", said).removeprefix("static assertion failed: ")
    lines = without_comments(source.read_text(encoding="utf-8")).split("\n")[: line or 0]
    if advice := _unknown_name(said) or _usual_mistake(said, lines):
        return Stop(advice, line)
    return Stop(f"Your file does not compile: {said.rstrip('.?')}.{_unfinished(said, lines)}", line)


def _usual_mistake(said: str, lines: list[str]) -> str | None:
    """`lines` ends with the one that g++ blames."""
    text = f"{said}\n{lines[-1] if lines else ''}"
    for pattern, advice in _USUAL_MISTAKES.items():
        if re.search(pattern, text):
            return advice
    return None


def _unfinished(said: str, lines: list[str]) -> str:
    """g++ notices a missing semicolon only when it reaches the next statement."""
    earlier = [line.strip() for line in lines[:-1] if line.strip()]
    if said.startswith("expected") and earlier and re.fullmatch(r"[^#].*[\w)\]]", earlier[-1]):
        return f" Should the line before, `{earlier[-1]}`, end with `;`?"
    return ""


def _unknown_name(said: str) -> str | None:
    unknown = "not declared|not been declared|does not name a type|poisoned|not a member"
    if not re.search(f"{unknown}|no arguments to", said):
        return None
    name = re.findall(r"`([^`]*)`", said)[0]
    is_cudas = _CUDA_NAME.fullmatch(name) or name in ("half", "nvcuda", "wmma")
    for header in sorted(INCLUDE.glob("*.h")):
        code = without_comments(header.read_text(encoding="utf-8"))
        if is_cudas and header.name != "cuda_runtime.h" and re.search(rf"\b{name}\b", code):
            using = " and `using namespace nvcuda;`" if header.name == "mma.h" else ""
            return f"`{name}` needs `#include <{header.name}>`{using}."
    if not _CUDA_NAME.fullmatch(name):
        return None
    known = ("__syncthreads", "__shared__", "__half2float", "__float2half", "__restrict__")
    if meant := difflib.get_close_matches(name, known, n=1, cutoff=0.9):
        return f"Your file does not compile: there is no `{name}`. Did you mean `{meant[0]}`?"
    return f"The emulator cannot run `{name}`, and no exercise needs it. {COVERED}"
