"""The runtime's report of a fault, as a sentence with the thread, the block and the line."""

import math
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from labs.kit.child.cuda.building import Program
from labs.kit.child.outcome import Stop


@dataclass(frozen=True)
class Array:
    name: str
    bytes: int
    shape: tuple[int, ...] | None = None  # of a shared array, we know only the size
    itemsize: int = 1

    @property
    def is_shared(self) -> bool:
        return self.shape is None

    def location(self, offset: int, width: int) -> str:
        """Where an access of `width` bytes lands."""
        if not self.is_shared:
            wide = f"{width // self.itemsize} elements from " if width > self.itemsize else ""
            return f"{wide}`{self.name}[{offset // self.itemsize}]`"
        # An access to one number has the size of the array's elements.
        if width in (2, 4) and offset % width == 0:
            return f"element {offset // width:,} of `{self.name}`"
        return f"byte {offset:,} of `{self.name}`"

    def extent(self) -> str:
        if self.shape is None:
            return f"{self.bytes:,} bytes"
        sides = f"{'×'.join(map(str, self.shape))} = " if len(self.shape) > 1 else ""
        return f"{sides}{math.prod(self.shape):,} elements"


class Access(TypedDict):
    address: int  # of the instruction
    block: int
    thread: int
    step: int  # how far its thread had got
    store: int


class Fault(TypedDict):
    """As runtime/state.h writes it."""

    kind: str
    array: int  # negative if it is in none
    offset: int
    bytes: int
    detail: str
    by: Access
    other: Access  # the second party to a race, or to a barrier


def described(
    fault: Fault,
    program: Program,
    arrays: list[Array],
    grid: tuple[int, ...],
    block: tuple[int, ...],
) -> Stop:
    """Its facts are the `fault`'s kind, the `array`, and whether each side was a `store`."""
    if fault["kind"] == "race" and fault["by"]["step"] < fault["other"]["step"]:
        # Blame whichever comes later in the program.
        fault = {**fault, "by": fault["other"], "other": fault["by"]}
    by = fault["by"]
    other = fault["other"]
    lines = program.lines([by["address"], other["address"]])

    def who(access: Access) -> str:
        return f"thread {_index(access['thread'], block)} of block {_index(access['block'], grid)}"

    array = arrays[fault["array"]] if fault["array"] >= 0 else Array("", 0)
    there = _quoted(program, lines[other["address"]])
    return Stop(
        _sentence(fault, array, who(by), who(other), there),
        lines[by["address"]],
        fault=fault["kind"],
        array=array.name,
        shared=array.is_shared,
        store=bool(by["store"]),
        other_store=bool(other["store"]),
    )


def _quoted(program: Program, line: int | None) -> str:
    """A line's number would be one out in a notebook's cell, so the line is quoted instead."""
    source = program.source.read_text(encoding="utf-8").split("\n")
    if not line or line > len(source):
        return "elsewhere"
    return f"at `{source[line - 1].strip()}`"


def _index(flat: int, size: tuple[int, ...]) -> str:
    parts = [int(part) for part in np.unravel_index(flat, size, order="F")]
    return str(parts[0]) if len(parts) == 1 else str(tuple(parts))


def _sentence(fault: Fault, array: Array, who: str, other: str, there: str) -> str:
    does = "writes" if fault["by"]["store"] else "reads"
    width = fault["bytes"] if fault["kind"] == "bounds" or array.is_shared else 0
    access = f"{who} {does} {array.location(fault['offset'], width)}"
    match fault["kind"]:
        case "race":
            other_does = "writes" if fault["other"]["store"] else "reads"
            same_block = fault["by"]["block"] == fault["other"]["block"]
            why = "no barrier lies between them" if same_block else "blocks run in any order"
            same_line = fault["by"]["address"] == fault["other"]["address"]
            where = "on the same line" if same_line else there
            return f"A race: {access}, {other} {other_does} it {where}, and {why}."
        case "bounds":
            return f"Out of bounds: {access}, and `{array.name}` has {array.extent()}."
        case "index":
            shape = fault["detail"].strip("'").replace("emulator::", "")
            return f"Out of bounds: {who} uses index {fault['offset']} in an array of `{shape}`."
        case "misaligned":
            start = "" if array.is_shared else f" It starts at byte {fault['offset']:,}."
            return (
                f"Misaligned: {access}, in an access that must start at a multiple of "
                f"{fault['bytes']} bytes.{start}"
            )
        case "tile_stride":
            return (
                f"Misaligned: {who} gives `wmma` a stride of {fault['offset']} elements in "
                f"`{array.name}`, and it must come to a multiple of 16 bytes."
            )
        case "unwritten":
            return f"Unwritten shared memory: {access}, which no thread of its block has written."
        case "read_only":
            return f"A store to an input: {access}."
        case "stray":
            return (
                f"Out of bounds: {who} {does} memory that is in none of the kernel's arrays. Is an "
                "index far too large, or is an array `static` where it should be `__shared__`?"
            )
        case "returned":
            return f"A barrier that not all threads reach: {who} waits, and {other} has returned."
        case "other_barrier":
            return (
                f"A barrier that not all threads reach: {who} waits here, and {other} waits at "
                "another."
            )
        case "part_of_warp":
            return (
                f"All 32 threads of a warp must make a `wmma` call, and {who} makes it with fewer."
            )
        case "endless":
            return (
                f"A loop seems never to end: {who} was stopped after a quarter of a million steps."
            )
        case "stack":
            return f"Too many variables, or calls that never end: {who} has filled its stack."
        case "division":
            return f"A division by zero, by {who}."
        case "too_large":
            return "The kernel has more arrays, loads or stores in it than the emulator can follow."
    return f"The kernel crashed in {who}, at or just after this line."
