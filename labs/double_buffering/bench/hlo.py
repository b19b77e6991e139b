"""Reads a compiled program's text for three things that can make a comparison unfair."""

import re
from typing import NamedTuple

# `ROOT %name = f32[8,128]{1,0:T(8,128)S(1)} opcode(...), attributes`; the type may be a tuple.
_INSTRUCTION = re.compile(r"\s*(ROOT )?%?(\S+) = (.*?) ([a-z][\w-]*)\(")
HOST_MEMORY = 5  # S(0) is HBM, and the other memory spaces are on the chip


class Findings(NamedTuple):
    prefetches: bool  # an input is copied to the chip ahead of the program that reads it
    on_chip: list[str]  # the instructions that leave a whole array there
    root: str  # the kind of instruction that makes the result

    def __str__(self) -> str:
        prefetch = "an input is prefetched across programs" if self.prefetches else "no prefetch"
        placement = "no whole array is on the chip"
        if self.on_chip:
            placement = f"a whole array is on the chip in {', '.join(self.on_chip[:3])}"
        root = "hidden copy" if self.root in ("copy", "copy-done") else self.root
        return f"{prefetch}; {placement}; the root is a {root}"


def read(text: str, shape: tuple[int, ...]) -> Findings:
    """`shape` is that of the arrays which matter, as against tiles and counters."""
    placed = re.compile(rf"\[{','.join(map(str, shape))}\]\{{[^}}]*S\((\d+)\)")
    on_chip = []
    root = None
    in_entry = False
    for line in text.splitlines():
        in_entry = line.startswith("ENTRY") or (in_entry and not line.startswith("}"))
        if instruction := _INSTRUCTION.match(line):
            is_root, name, result, kind = instruction.groups()
            spaces = set(map(int, placed.findall(result))) - {0, HOST_MEMORY}
            if spaces and kind not in ("parameter", "tuple", "get-tuple-element"):
                on_chip.append(name)
            if is_root and in_entry:
                root = kind
    if root is None:
        raise ValueError("This is not the text of a compiled program: it has no ENTRY with a ROOT.")
    return Findings("cross_program_prefetch" in text, on_chip, root)
