"""The script that is being watched: which of its lines is running, and what we say about it."""

import functools
import inspect
import linecache
import os
import re
import sys
from types import FrameType
from typing import NoReturn

from labs.inspector.findings import CannotRun, Findings, Launch, Request

MOST_LAUNCHES = 300_000
CPU_TIMES = (
    "The script times itself. Any time or speed that it prints is this CPU's, under inspection, "
    "and says nothing about a GPU or a TPU."
)
STREAMS_IN_ORDER = (
    "Streams run in the order of the script's calls, so a race between them is missed."
)

_real_path = functools.cache(os.path.realpath)


class Program:
    def __init__(self, request: Request, findings: Findings) -> None:
        self.request = request
        self.findings = findings
        self.path = os.path.realpath(request.file)
        self.refusal: CannotRun | None = None

    def owns(self, filename: str) -> bool:
        return _real_path(filename) == self.path

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, "".join(linecache.getlines(self.path))) is not None

    def frame(self) -> FrameType | None:
        """The innermost call that is in the user's file."""
        frame: FrameType | None = sys._getframe()
        while frame is not None and not self.owns(frame.f_code.co_filename):
            frame = frame.f_back
        return frame

    def line(self) -> int | None:
        frame = self.frame()
        return frame.f_lineno if frame else None

    def source(self) -> str:
        """The expression that is running in the user's file."""
        frame = self.frame()
        if frame is None:
            return "A call"
        place = inspect.getframeinfo(frame, context=0).positions
        assert place is not None and place.lineno is not None
        text = linecache.getline(frame.f_code.co_filename, place.lineno).encode()
        end = place.end_col_offset if place.end_lineno == place.lineno else None
        return text[place.col_offset : end].decode().strip()

    def note(self, text: str) -> None:
        if text not in self.findings.notes:
            self.findings.notes.append(text)

    def launched(self, launch: Launch) -> None:
        launches = self.findings.launches
        launches.append(launch)
        self.request.progress(f"line {launch.line}, launch {len(launches):,}", None)
        if len(launches) > MOST_LAUNCHES:
            self.refuse(
                f"The script was stopped after {MOST_LAUNCHES:,} launches. Two or three steps of "
                "a loop cost what the rest do, so run only those."
            )

    def refuse(self, message: str, line: int | None = None) -> NoReturn:
        """It is remembered, so that an `except` in the script cannot hide what went uncounted."""
        self.refusal = self.refusal or CannotRun(message, line or self.line())
        raise self.refusal
