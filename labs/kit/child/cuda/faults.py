"""The runtime's report of a fault, as a sentence with the thread, the block and the line."""

import math
import re
from dataclasses import dataclass

import numpy as np

from labs.kit.child.cuda import refusals
from labs.kit.child.cuda.building import Program
from labs.kit.child.cuda.running import Record
from labs.kit.child.outcome import Stop

# These happen at a call, and not at the access that the thread made last.
_AT_A_CALL = {"crash", "abort", "unlaunched", "launch_bounds", "large_shared", "local_atomic"}
_AT_A_CALL |= {"shuffle_width"}


@dataclass(frozen=True)
class Array:
    name: str
    shape: tuple[int, ...] | None = None  # of most, we know only the size
    itemsize: int = 1

    def location(self, offset: int, width: int) -> str:
        """Where an access of `width` bytes lands."""
        if self.shape is not None:
            wide = f"{width // self.itemsize} elements from " if width > self.itemsize else ""
            return f"{wide}`{self.name}[{offset // self.itemsize}]`"
        # An access to one number has the size of the array's elements.
        if width in (2, 4) and offset % width == 0:
            return f"element {offset // width:,} of `{self.name}`"
        return f"byte {offset:,} of `{self.name}`"

    def extent(self, size: int) -> str:
        if self.shape is None:
            return f"{size:,} bytes"
        sides = f"{'×'.join(map(str, self.shape))} = " if len(self.shape) > 1 else ""
        return f"{sides}{math.prod(self.shape):,} elements"


def described(fault: Record, program: Program, arrays: list[Array]) -> Stop:
    """`fault` is as runtime/report.h writes it, and `arrays` are in the order of their labels.

    The facts are the `fault`'s kind, the `array`, and whether each side was a `store`.
    """
    if fault["record"] == "refusal":
        return Stop(refusals.sentence(fault), program.line(fault["calls"]), not_covered=True)
    if fault["kind"] == "race" and fault["by"]["step"] < fault["other"]["step"]:
        # Blame whichever comes later in the program.
        fault = {**fault, "by": fault["other"], "other": fault["by"]}
    by = fault["by"]
    is_at_an_access = fault["on_device"] and fault["kind"] not in _AT_A_CALL
    line = program.line([by["address"]] * is_at_an_access + fault["calls"])
    array = arrays[fault["array"]] if fault["array"] >= 0 else _allocated(fault, program)
    sentence = _of_the_host(fault, array) or _of_a_warp(fault) or _of_memory(fault, array, program)
    sentence = sentence or _of_a_thread(fault)
    if is_at_an_access and (place := program.place_in_a_header(by["address"])):
        sentence += f" That is in {place}."
    return Stop(
        sentence,
        line,
        fault=fault["kind"],
        array=array.name,
        shared=fault["space"] == "shared" or fault["kind"] == "index",  # a pointer has no sides
        store=bool(by["store"]),
        other_store=bool(fault["other"]["store"]),
    )


def _allocated(fault: Record, program: Program) -> Array:
    """It goes by the pointer that its allocation filled in."""
    line = program.line(fault["origin"])
    names = re.findall(r"alloc\w*\s*\([^&;,]*&\s*([\w.\[\]]+)", _code_at(program, line), re.I)
    return Array(
        "` or `".join(names) or (f"the array from line {line}" if line else "a host array")
    )


def _code_at(program: Program, line: int | None) -> str:
    source = program.source.read_text(encoding="utf-8", errors="replace").split("\n")
    return source[line - 1].strip() if line and line <= len(source) else ""


def _who(fault: Record, party: str = "by") -> str:
    if not fault["on_device"]:
        return "the host"
    thread = _index(fault[party]["thread"], fault["block"])
    return f"thread {thread} of block {_index(fault[party]['block'], fault['grid'])}"


def _index(flat: int, size: list[int]) -> str:
    parts = [int(part) for part in np.unravel_index(flat, size, order="F")]
    axes = max((axis for axis, side in enumerate(size) if side > 1), default=0) + 1
    return str(parts[0]) if axes == 1 else str(tuple(parts[:axes]))


def _sides(size: list[int]) -> str:
    return "×".join(map(str, size)).removesuffix("×1").removesuffix("×1")


def _of_memory(fault: Record, array: Array, program: Program) -> str | None:
    who = _who(fault)
    does = "writes" if fault["by"]["store"] and fault["kind"] != "unwritten" else "reads"
    width = fault["bytes"] if fault["kind"] == "bounds" or array.shape is None else 0
    access = f"{who} {does} {array.location(fault['offset'], width)}"
    match fault["kind"]:
        case "race":
            other = fault["other"]
            same_block = fault["by"]["block"] == other["block"]
            why = "no barrier lies between them" if same_block else "blocks run in any order"
            if same_block and "volatile" in program.source.read_text(errors="replace"):
                why += ". `volatile` is none: since Volta, even a warp's lanes need `__syncwarp()`"
            # A line's number would be one out in a notebook's cell, so the line is quoted instead.
            there = _code_at(program, program.line([other["address"]]))
            where = f"at `{there}`" if there else "elsewhere"
            if fault["by"]["address"] == other["address"]:
                where = "on the same line"
            other_does = "writes" if other["store"] else "reads"
            return f"A race: {access}, {_who(fault, 'other')} {other_does} it {where}, and {why}."
        case "bounds":
            extent = array.extent(fault["array_bytes"])
            return f"Out of bounds: {access}, and `{array.name}` has {extent}."
        case "index":
            shape = fault["detail"].strip("'").replace("emulator::", "")
            return f"Out of bounds: {who} uses index {fault['offset']} in an array of `{shape}`."
        case "misaligned":
            return (
                f"Misaligned: {who} {does} from byte {fault['offset']:,} of `{array.name}`, in an "
                f"access that must start at a multiple of {fault['bytes']} bytes."
            )
        case "tile_stride":
            return (
                f"Misaligned: {who} gives `wmma` a stride of {fault['offset']} elements in "
                f"`{array.name}`, and it must come to a multiple of 16 bytes."
            )
        case "unwritten" if fault["space"] == "shared":
            return (
                f"Unwritten shared memory: {access}, which none of its block's "
                f"{_sides(fault['block'])} threads has written."
            )
        case "unwritten":
            return f"Unwritten memory: {access}, which nothing has set. `cudaMalloc` does not zero."
        case "read_only":
            what = "constant memory" if fault["space"] == "constant" else "an input"
            return f"A store to {what}: {access}."
        case "freed":
            return f"Use after free: {access}."
        case "null":
            return f"A null pointer: {who} {does} through it."
        case "stray":
            return (
                f"Out of bounds: {who} {does} memory that is in none of the GPU's arrays. Is it "
                "the host's, is an index far too large, or is an array `static` and not "
                "`__shared__`?"
            )
        case "device_pointer":
            return f"A pointer into the GPU's memory: {access}. Copy it back with `cudaMemcpy`."
        case "unsynchronised":
            return f"A race: {access} while the GPU may still be at work on it. Synchronise first."
    return None


def _of_a_warp(fault: Record) -> str | None:
    who = _who(fault)
    match fault["kind"]:
        case "returned":
            return (
                f"A barrier that not all threads reach: {who} waits, and {_who(fault, 'other')} "
                "has returned."
            )
        case "other_barrier":
            return (
                f"A barrier that not all threads reach: {who} waits here, and "
                f"{_who(fault, 'other')} waits at another."
            )
        case "part_of_warp":
            return (
                f"All 32 threads of a warp must make a `wmma` call, and {who} makes it with fewer."
            )
        case "lane_elsewhere":
            return (
                f"A deadlock: {who} waits here for the lanes of mask {fault['offset']:#010x}, and "
                f"{_who(fault, 'other')} is one of them, and waits elsewhere."
            )
        case "not_in_mask":
            return f"The mask {fault['offset']:#010x} leaves out {who}, which makes the call."
        case "absent_lane":
            return (
                f"An undefined value: {who} shuffles from a lane that takes no part, and uses it."
            )
        case "shuffle_width":
            return f"A shuffle's width must be a power of two up to 32, and is {fault['offset']}."
    return None


def _of_the_host(fault: Record, array: Array) -> str | None:
    call = f"`{fault['detail']}`"
    end = "destination" if fault["by"]["store"] else "source"
    refused = "A GPU would refuse this launch"
    match fault["kind"]:
        case "empty_launch":
            return f"{refused}: it has {_sides(fault['grid'])} blocks of {_sides(fault['block'])}."
        case "large_block":
            sides = _sides(fault["block"])
            return f"{refused}: a block has {sides} threads. The most is 1,024, and 64 along z."
        case "large_grid":
            return f"{refused}: the grid is {_sides(fault['grid'])}, and y and z end at 65,535."
        case "large_shared":
            return (
                f"{refused}: a block needs {fault['offset']:,} bytes of shared memory, and may "
                f"have {fault['bytes']:,}."
            )
        case "launch_bounds":
            return (
                f"{refused}: a block has {fault['offset']} threads, and `__launch_bounds__` "
                f"promises at most {fault['bytes']}."
            )
        case "unlaunched":
            return f"{call} is a kernel. It must be launched from the host, with `<<<...>>>`."
        case "device_call":
            return "The host calls a function that only a kernel can."
        case "copy_null":
            return f"The {end} of {call} is a null pointer."
        case "copy_freed":
            return f"Use after free: the {end} of {call} is `{array.name}`."
        case "copy_bounds":
            return (
                f"Out of bounds: {call} is given {fault['bytes']:,} bytes, and its {end} has "
                f"{fault['array_bytes'] - fault['offset']:,}."
            )
        case "copy_direction":
            side = "GPU" if fault["space"] else "host"
            return f"The {end} of {call} is on the {side}, and the call says that it is not."
        case "copy_symbol":
            return f"The host has no address for `{array.name}`. Use `cudaMemcpyToSymbol`."
        case "not_a_symbol":
            return f"{call} takes a `__device__` or `__constant__` variable, with no `&` before it."
        case "bad_free":
            why = "has been freed already" if fault["space"] == "freed" else "is not its to free"
            return f"The pointer that {call} is given {why}."
        case "host_free":
            return f"`{array.name}` came from CUDA, so CUDA must free it."
        case "huge_allocation":
            return f"No GPU has room for {fault['offset']:,} bytes. Is the size negative?"
    return None


def _of_a_thread(fault: Record) -> str:
    who = _who(fault)
    match fault["kind"]:
        case "endless":
            return (
                f"A loop seems never to end: {who} was stopped after a quarter of a million steps."
            )
        case "stack":
            return f"Too many variables, or calls that never end: {who} has filled its stack."
        case "division":
            return f"A division by zero, by {who}."
        case "assertion":
            return f"An assertion failed in {who}: `{fault['detail']}`."
        case "local_atomic":
            return f"An atomic needs global or shared memory, and {who} gives it its own variable."
        case "abort":
            return "The program aborted, as it does when an exception is not caught."
    return f"A crash in {who}, at or just after this line."
