"""What can go wrong with a launch, and where."""

from collections.abc import Sequence
from typing import NamedTuple


class Place(NamedTuple):
    file: str
    line: int


Places = Sequence[Place]  # a line, and then the calls that led to it


def line_in(file: str, places: Places) -> int | None:
    return next((place.line for place in places if place.file == file), None)


class KernelError(Exception):
    """The launch would fail on a GPU too."""

    def __init__(self, kind: str, message: str, places: Places = ()) -> None:
        super().__init__(message)
        self.kind = kind  # "compile_error", "deadlock" or "exception"
        self.places = places


class Unsupported(Exception):
    """Something that a GPU can do and the emulator cannot."""

    def __init__(self, what: str, places: Places = ()) -> None:
        super().__init__(f"{what} cannot be run without a GPU.")
        self.places = places
