"""Telling a learner's work from the file that they were given."""

import ast
import re
from functools import lru_cache

from labs.kit.child.cuda.sources import without_comments
from labs.kit.errors import UsageError
from labs.kit.exercise import Exercise
from labs.kit.lab import Lab

SOURCE_BYTES = 2**18


def is_starter(lab: Lab, exercise: Exercise, source: str) -> bool:
    """True if only comments and layout differ."""
    if len(source) > SOURCE_BYTES:
        raise UsageError(f"{exercise.filename} is over {SOURCE_BYTES // 1024} KiB long.")
    return _meaning(source, exercise.suffix) == _meaning(lab.starter(exercise), exercise.suffix)


@lru_cache(maxsize=64)  # a notebook's receipts repeat the same few files
def _meaning(source: str, suffix: str) -> str:
    if suffix == ".cu":
        return " ".join(re.findall(r"\w+|\S", without_comments(source)))
    try:
        return ast.dump(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return " ".join(source.split())
