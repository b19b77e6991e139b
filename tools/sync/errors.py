"""An error that says where in an author's file it is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from labs.kit.errors import UsageError


@dataclass(frozen=True)
class Location:
    path: Path
    line: int

    def after(self, text: str) -> "Location":
        """Where we are once `text`, which starts here, has been read."""
        return Location(self.path, self.line + text.count("\n"))

    def error(self, message: object) -> UsageError:
        return UsageError(f"{os.path.relpath(self.path)}:{self.line}: {message}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Puts this file and line before any error of usage that the block raises."""
        try:
            yield
        except UsageError as error:
            raise self.error(error) from None
