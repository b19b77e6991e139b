"""What comes back from a child."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

KILLED = (
    "The system killed the check before it had finished, which it does when the machine runs "
    "short of memory. Close other notebooks, and check again."
)


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    is_learners: bool


class Stop(Exception):
    """Raised inside a child to end the case with a message written for the learner.

    `facts` reach the exercise's `explain`, which may know what usually causes this. `frames` are
    the traceback, if the trouble was in another process.
    """

    def __init__(
        self, message: str, line: int | None = None, frames: Sequence[Any] = (), **facts: Any
    ) -> None:
        super().__init__(message)
        self.line = line
        self.frames = frames
        self.facts = facts

    def with_places(self) -> str:
        """For a person who has no report to point at the line."""
        kit = str(Path(__file__).parents[1])
        frames = [
            frame for frame in map(Frame._make, self.frames) if not frame.file.startswith(kit)
        ]
        places = [f"  {frame.file}, line {frame.line}, in {frame.function}" for frame in frames]
        return "\n".join([str(self), *places])


@dataclass(frozen=True)
class Failure:
    """Why the learner's code did not finish."""

    kind: str  # an exception's name, or timeout, memory, output, crash, killed or exit
    message: str
    frames: list[Frame] = field(default_factory=list)  # outermost first
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def line(self) -> int | None:
        """The innermost line of the learner's own file."""
        return next((frame.line for frame in reversed(self.frames) if frame.is_learners), None)


@dataclass(frozen=True)
class Outcome:
    loaded: bool  # whether the file got as far as being imported
    observed: list[Any]  # one for each case that finished
    failure: Failure | None
    output: str
