"""A GPU as a benchmark sees it: a queue that the host fills and the device drains.

Time here is a number that we add to, in microseconds, so a run goes the same way on every
machine. The costs are round figures of the right size, and are not measurements.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TypedDict

LAUNCH_US = 6.0  # the host's cost of putting one kernel in the queue
SYNC_US = 4.0  # from the last kernel ending to the host waking up
RECORD_US = 2.0  # the host's cost of putting an event in the queue
REPLAY_US = 12.0  # the host's cost of launching a whole graph
UPLOAD_US_PER_KERNEL = 5.0  # paid once, by a graph's first replay
CAPTURE_US_PER_KERNEL = 9.0


class Span(TypedDict):
    lane: str  # host or gpu
    what: str
    start: float
    end: float


@dataclass
class SimulatedGPU:
    cache_bytes: int = 0
    now: float = 0.0  # the host's clock
    busy_until: dict[str, float] = field(default_factory=lambda: defaultdict(float, main=0.0))
    stream: str = "main"  # the current one
    timeline: list[Span] = field(default_factory=list)
    capturing: list[float] | None = None  # the kernels of the graph being captured
    _cached: dict[int, int] = field(default_factory=dict)  # buffer → bytes, least recent first

    def host(self, what: str, microseconds: float = 0.0) -> None:
        """The host is occupied, and the device carries on meanwhile."""
        self._note("host", what, self.now, self.now + microseconds)
        self.now += microseconds

    def enqueue(self, what: str, microseconds: float, stream: str | None = None) -> float:
        """Work starts once it has been asked for and the work before it is done."""
        stream = stream or self.stream
        start = max(self.now, self.busy_until[stream])
        self.busy_until[stream] = start + microseconds
        self._note("gpu", what, start, start + microseconds)
        return self.busy_until[stream]

    def launch(self, what: str, microseconds: float, stream: str | None = None) -> None:
        if self.capturing is not None:
            self.host("capture", CAPTURE_US_PER_KERNEL)
            self.capturing.append(microseconds)
        else:
            self.host("launch", LAUNCH_US)
            self.enqueue(what, microseconds, stream)

    def wait_until(self, moment: float) -> None:
        self.host("wait", max(moment - self.now, 0) + SYNC_US)

    def hold_until(self, moment: float, stream: str) -> None:
        """The stream waits, and the host does not."""
        self.busy_until[stream] = max(self.busy_until[stream], moment)

    def synchronize(self) -> None:
        self.wait_until(max(self.busy_until.values()))

    def read_clock(self) -> float:
        """In seconds, like `time.perf_counter`."""
        self.host("clock")
        return self.now / 1e6

    def record_event(self, stream: str) -> float:
        """The device stamps an event with the time at which its queue reaches it."""
        self.host("record", RECORD_US)
        return self.enqueue("event", 0.0, stream)

    def replay(self, kernels: list[float], first_time: bool) -> None:
        if first_time:
            self.host("upload", UPLOAD_US_PER_KERNEL * len(kernels))
        self.host("replay", REPLAY_US)
        for microseconds in kernels:
            self.enqueue("kernel", microseconds)

    def touch(self, buffer: int, nbytes: int) -> bool:
        """Whether the buffer was in the cache. It is now, and the stalest ones have made room."""
        was_cached = self._cached.pop(buffer, None) is not None
        self._cached[buffer] = nbytes
        while self._cached and sum(self._cached.values()) > self.cache_bytes:
            del self._cached[next(iter(self._cached))]
        return was_cached

    def flush(self, microseconds: float) -> None:
        self._cached.clear()
        self.launch("flush", microseconds)

    def _note(self, lane: str, what: str, start: float, end: float) -> None:
        self.timeline.append({"lane": lane, "what": what, "start": start, "end": end})
