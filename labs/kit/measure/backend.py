"""What the timing methods need from a framework."""

import platform
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from labs.kit.measure.nested import leaves

Inputs = tuple[Any, ...]
Function = Callable[..., Any]


class MisleadingBenchmark(RuntimeError):
    """The function would get a time that is not the time of its work."""


class Probe(NamedTuple):
    """The outputs of a call on old inputs, and of the next, which finds new ones in their place."""

    before: list[Any]
    timed: list[Any]  # the second call's, when a timer would have stopped
    finished: list[Any]  # the second call's again, once the whole device is idle


class Backend(Protocol):
    device_name: str
    platform: str  # cpu, gpu or tpu
    versions: dict[str, str]  # of whatever lies between the framework and the device
    cache_bytes: int
    flushes_cache: bool  # if not, `device_seconds` needs a pool of inputs to find the cache cold
    device_clock_how: str
    loop_how: str

    def wait(self, result: Any) -> None:
        """Return once the device has finished `result`."""

    def evict(self) -> None:
        """Push every input out of the cache, and wait until that is done."""

    def device_seconds(self, fn: Function, pool: Sequence[Inputs], calls: int) -> list[float]:
        """The time of each call by the device's own clock, with cold caches."""

    def looped(self, fn: Function, inputs: Inputs, calls: int) -> Callable[[], Any]:
        """Something that makes `calls` calls for the price of one launch."""

    def probe(self, fn: Function, old: Inputs, new: Inputs) -> Probe:
        """Two calls in a row. The caller's own inputs are left as they were."""

    def settled(self, fn: Function, old: Inputs, new: Inputs) -> list[Any]:
        """What the probe's second call should give, from a private copy on an idle device."""

    def distance(self, these: list[Any], those: list[Any]) -> float:
        """The mean absolute difference between two lists of outputs."""


def backend_for(inputs: Inputs) -> Backend:
    """The first array decides the framework, so that no other is imported."""
    for value in leaves(inputs):
        frameworks = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
        if "torch" in frameworks and hasattr(type(value), "nbytes"):  # a module is not an array
            from labs.kit.measure.torch_backend import TorchBackend, tensors

            platforms = {each.device: each.device.type for each in tensors(inputs)}
            return TorchBackend(_device_to_time(platforms))
        if frameworks & {"jax", "jaxlib"} and hasattr(type(value), "nbytes"):
            from labs.kit.measure.jax_backend import JaxBackend, devices_of

            devices = devices_of(inputs)
            return JaxBackend(_device_to_time({device: device.platform for device in devices}))
    raise TypeError(
        "`make_inputs` must return a tuple with a torch tensor or a JAX array in it, by itself or "
        "inside dicts, lists, tuples or dataclasses."
    )


def _device_to_time(platforms: dict[Any, str]) -> Any:
    """The accelerator, if there is one: a CPU's timer would not wait for it."""
    accelerators = [device for device, name in platforms.items() if name != "cpu"]
    if len(accelerators) > 1:
        names = " and ".join(sorted(map(str, accelerators)))
        raise ValueError(f"A timing is of one device, and these arrays are on {names}.")
    return next(iter(accelerators or platforms))


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = found[1] if found else platform.processor() or platform.machine()
    name = re.sub(r"\((R|TM)\)| CPU| Processor| @.*| \d+-Core", "", name, flags=re.IGNORECASE)
    return f"{name} CPU"


def cpu_cache_bytes() -> int:
    """The largest cache, where Linux tells; otherwise a generous guess."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(size.read_text().strip("K\n")) * 1024 for size in sizes), default=64 * 2**20)
