"""What a notebook's cells say, whether or not they were run. Nothing in them is executed."""

import ast
import contextlib
import operator
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from labs.kit.storage.starters import SOURCE_BYTES

_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
}


@dataclass
class Cells:
    """What the cells would do if they were run from top to bottom."""

    files: dict[tuple[str, ...], str] = field(default_factory=dict)  # by (lab, filename)
    typed: dict[object, list[object]] = field(default_factory=lambda: defaultdict(list))
    names: dict[str, object] = field(default_factory=dict)  # those given a plain value
    setup: dict[str, object] = field(default_factory=dict)  # the arguments of `lab.setup`


def read(notebook: dict[str, Any]) -> Cells:
    cells = Cells()
    for cell in notebook["cells"]:
        if cell.get("cell_type") != "code":
            continue
        text = "".join(cell.get("source", "")).replace("\r\n", "\n").lstrip()
        first, _, body = text.partition("\n")
        if first.startswith("%%writefile"):
            key = PurePosixPath(first.split()[-1].strip("'\"").replace("\\", "/")).parts[-2:]
            appends = {"-a", "--append"} & set(first.split())
            earlier = cells.files.get(key, "") if appends else ""
            cells.files[key] = earlier + body.removesuffix("\n") + "\n"
        elif len(text) < SOURCE_BYTES:
            for node in _statements(re.sub(r"(?m)^[%!].*", "", text)):
                _follow(node, cells)
    return cells


def _statements(code: str) -> list[ast.stmt]:
    try:
        return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _follow(node: ast.stmt, cells: Cells) -> None:
    match node:
        case ast.Assign([ast.Name(name)], value):
            cells.names[name] = _value(value, cells.names)
        case ast.Expr(ast.Call(ast.Attribute(attr="predict" | "setup" as call), args, keywords)):
            order = ("question", "value") if call == "predict" else ("student", "course")
            nodes = dict(zip(order, args, strict=False)) | {str(k.arg): k.value for k in keywords}
            given = {name: _value(each, cells.names) for name, each in nodes.items()}
            if call == "setup":
                cells.setup |= given
            elif len(str(given.get("value"))) < 100:
                cells.typed[given.get("question")].append(given.get("value"))


def _value(node: ast.expr, names: dict[str, object]) -> object:
    """A literal, a name that holds one, or arithmetic on those. Anything else is None."""
    with contextlib.suppress(ArithmeticError, RecursionError):
        match node:
            case ast.Constant(str() | float() as value):
                return value
            case ast.Constant(int() as value):
                return value if value < 2**64 else None
            case ast.Name(name):
                return names.get(name)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                a = _value(left, names)
                b = _value(right, names)
                if isinstance(a, int | float) and isinstance(b, int | float):
                    return _ARITHMETIC[type(op)](float(a), float(b))  # floats cannot grow huge
    return None
