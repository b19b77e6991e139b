"""Read the text of Triton's IR: one operation to a line, with regions between braces."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import ml_dtypes
import numpy as np

from labs.kit.child.triton.errors import Place, Places, Unsupported

# The IR's integers have no sign: an operation says how it reads them.
DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
}
VALUE = r"%[\w.$-]+(?:#\d+)?"
STRING = r'"[^"]*"'  # a quote inside one is written \22


@dataclass(frozen=True)
class Type:
    shape: tuple[int, ...]  # empty for a scalar
    element: np.dtype  # for a pointer, of what it points to
    is_pointer: bool

    @classmethod
    def of(cls, text: str) -> "Type":
        """From `f32`, `tensor<16x8xf32>` or `tensor<16x!tt.ptr<f32>>`."""
        shape = tuple(int(side) for side in re.findall(r"(\d+)x", text))
        element = re.split("[x<]", text.strip("()>"))[-1].lstrip("su")
        if element not in DTYPES:
            raise Unsupported(f"The type `{element}`")
        return cls(shape, np.dtype(DTYPES[element]), "ptr<" in text)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int64) if self.is_pointer else self.element


@dataclass(eq=False)
class Block:
    arguments: list[str]
    operations: list["Operation"] = field(default_factory=list)


Region = dict[str, Block]  # by label
ENTRY = "^bb0"


@dataclass(eq=False)
class Operation:
    name: str  # such as "arith.addi"
    results: list[str]
    operands: list[str]
    text: str  # all that follows the name: operands, attributes and types
    places: Places = ()
    regions: list[Region] = field(default_factory=list)
    is_used: bool = False  # whether anything reads a result

    @cached_property
    def type(self) -> Type:
        """The last that it names: its result's, or for a load or store its pointer's."""
        return Type.of(self.text.split()[-1])

    @cached_property
    def pointee(self) -> np.dtype:
        """The type of what its pointers point to."""
        return Type.of(re.findall(r"ptr<(\w+)", self.text)[0]).element

    @cached_property
    def mode(self) -> str:
        """Its first word, such as a comparison's `slt`."""
        return self.text.split()[0].rstrip(",")

    def attribute(self, name: str) -> str | None:
        found = re.search(rf'\b{name} = "?([\w.-]+)', self.text)
        return found[1] if found else None

    def string(self) -> str:
        """Its first, such as an assertion's message."""
        return _unquoted(re.findall(STRING, self.text)[0])


@dataclass(frozen=True)
class Module:
    kernel: Operation
    functions: dict[str, Operation]  # by name, for the calls that were not inlined
    operations: list[Operation]  # all of them, however deep


def parse(text: str) -> Module:
    aliases = dict(re.findall(r"^(#loc\d*) = loc\((.*)\)$", text, re.MULTILINE))
    operations: list[Operation] = []
    unclosed: list[Operation] = []
    for whole in text.splitlines():
        line, location = _without_location(whole.strip())
        if not line or line.startswith(("#", "module")) or (line == "}" and not unclosed):
            continue
        if line.startswith("^"):
            label = re.split("[(:]", line)[0]
            unclosed[-1].regions[-1][label] = Block(re.findall(VALUE, line))
        elif line in ("} else {", "} do {"):
            unclosed[-1].regions.append({ENTRY: Block([])})
        elif line.startswith("}"):
            unclosed.pop().places = _places(location, aliases)
        else:
            operation = _operation(line)
            operation.places = _places(location, aliases)
            operations.append(operation)
            if unclosed:
                *_, block = unclosed[-1].regions[-1].values()
                block.operations.append(operation)
            if operation.regions:
                unclosed.append(operation)
    _mark_used(operations)
    functions = [operation for operation in operations if operation.name == "tt.func"]
    kernel = next(function for function in functions if function.mode == "public")
    return Module(kernel, {callee(function): function for function in functions}, operations)


def callee(operation: Operation) -> str:
    """The function that this defines or calls."""
    return re.findall(rf"@({STRING}|[^(]+)", operation.text)[0]


def _without_location(line: str) -> tuple[str, str]:
    found = re.fullmatch(r"(.*) loc\((#loc\d*|unknown)\)", line)
    return (found[1], found[2]) if found else (line, "")


def _operation(line: str) -> Operation:
    found = re.fullmatch(r'(?:(%[^=]*) = )?"?([\w.]+)"?(.*)', line)
    if found is None:
        raise Unsupported(f"This release of Triton's `{line[:60]}`")
    results = []
    for name, count in re.findall(rf"({VALUE})(?::(\d+))?", found[1] or ""):
        results += [f"{name}#{index}" for index in range(int(count))] if count else [name]
    text = found[3].strip()
    bare = re.sub(STRING, "", text)
    operation = Operation(found[2], results, re.findall(VALUE, bare), text)
    if text.endswith("{"):
        # A loop names its variables as `%i = %first`, and a function as `%x: i32`.
        arguments = re.findall(rf"({VALUE})(?: =|:)", bare)
        operation.operands = [name for name in operation.operands if name not in arguments]
        operation.regions.append({ENTRY: Block(arguments)})
    return operation


def _places(location: str, aliases: dict[str, str]) -> list[Place]:
    """A location is a line, or is made of others: a call's has the callee's first."""
    text = aliases.get(location, "")
    if found := re.match(rf"({STRING}):(\d+)", text):
        return [Place(_unquoted(found[1]), int(found[2]))]
    return [place for part in re.findall(r"#loc\d*", text) for place in _places(part, aliases)]


def _unquoted(string: str) -> str:
    escaped = string[1:-1].encode()
    plain = re.sub(rb"\\([0-9A-F]{2})", lambda code: bytes([int(code[1], 16)]), escaped)
    return plain.decode(errors="replace")


def _mark_used(operations: list[Operation]) -> None:
    """Regions reuse names, so an operand means the latest result of that name."""
    latest: dict[str, Operation] = {}
    for operation in operations:
        for name in operation.operands:
            if name in latest:
                latest[name].is_used = True
        latest |= dict.fromkeys(operation.results, operation)
