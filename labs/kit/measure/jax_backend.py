"""Timing JAX, on a CPU, GPU or TPU."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from numbers import Number
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from labs.kit.measure.backend import Function, Inputs, Probe, cpu_cache_bytes, cpu_name
from labs.kit.measure.nested import leaves

ACCELERATOR_CACHE_BYTES = 64 * 2**20  # JAX does not report it; this covers an H200's L2
Span = tuple[float, float]  # start and end, in nanoseconds


class JaxBackend:
    flushes_cache = False
    device_clock_how = "the time that the JAX profiler shows the device busy, on rotating inputs"
    loop_how = "a jitted fori_loop, whose own step is included"

    def __init__(self, device: Any) -> None:
        self.device = device
        self.platform = str(device.platform)
        self.versions = {"runtime": " ".join(device.client.platform_version.split())}
        on_cpu = self.platform == "cpu"
        self.device_name = cpu_name() if on_cpu else str(device.device_kind)
        self.cache_bytes = cpu_cache_bytes() if on_cpu else ACCELERATOR_CACHE_BYTES

    def wait(self, result: Any) -> None:
        jax.block_until_ready(leaves(result))  # JAX itself does not look inside a dataclass

    def evict(self) -> None:
        junk = jnp.zeros(self.cache_bytes // 4, jnp.int32, device=self.device)
        self.wait(junk + 1)

    def device_seconds(self, fn: Function, pool: Sequence[Inputs], calls: int) -> list[float]:
        self.evict()  # an earlier turn has used the same few inputs of the pool
        return seconds_per_call(operations(self._profile(fn, pool, calls), self.platform), calls)

    def seconds_by_operation(
        self, fn: Function, pool: Sequence[Inputs], calls: int
    ) -> dict[str, float]:
        """Each operation's mean time in a call. A loop's may include its body's."""
        self.wait(fn(*pool[0]))
        seconds: dict[str, float] = {}
        for event in _events(self._profile(fn, pool, calls), self.platform):
            name = event.name.partition(" = ")[0].removeprefix("%")  # a TPU gives the whole line
            seconds[name] = seconds.get(name, 0) + event.duration_ns / 1e9 / calls
        return seconds

    def _profile(self, fn: Function, pool: Sequence[Inputs], calls: int) -> Any:
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0  # tracing Python would slow the calls, to no purpose
        with tempfile.TemporaryDirectory() as folder:
            with jax.profiler.trace(folder, profiler_options=options):
                for call in range(calls):
                    self.wait(fn(*pool[call % len(pool)]))
            trace = next(Path(folder).rglob("*.xplane.pb"))
            return jax.profiler.ProfileData.from_file(str(trace))

    def looped(self, fn: Function, inputs: Inputs, calls: int) -> Callable[[], Any]:
        loop = jitted_loop(fn, calls)
        return lambda: loop(*inputs)

    def probe(self, fn: Function, old: Inputs, new: Inputs) -> Probe:
        before = self.settled(fn, old, old)
        timed = self.settled(fn, old, new)
        return Probe(before, timed, timed)  # JAX never shows an array before it is ready

    def settled(self, fn: Function, old: Inputs, new: Inputs) -> list[Any]:
        copies = jax.tree.map(lambda x: x.copy() if isinstance(x, jax.Array) else x, new)
        outputs = jax.tree.leaves(leaves(fn(*copies)))
        return [_numbers(x) for x in outputs if isinstance(x, jax.Array | np.ndarray | Number)]

    def distance(self, these: list[Any], those: list[Any]) -> float:
        if [each.shape for each in these] != [each.shape for each in those]:
            return math.inf
        pairs = [(a, b) for a, b in zip(these, those, strict=True) if a.size]
        # −∞ is how a mask hides a score, and −∞ minus −∞ would be NaN.
        return sum(float(jnp.where(a == b, 0, jnp.abs(a - b)).mean()) for a, b in pairs)


def devices_of(nested: Any) -> set[Any]:
    arrays = [leaf for leaf in jax.tree.leaves(leaves(nested)) if isinstance(leaf, jax.Array)]
    if any(array.is_deleted() for array in arrays):
        raise ValueError(
            "The function donates an input, and a timing calls it on that input again. Leave out "
            "`donate_argnums`, or keep the donated state outside `make_inputs`."
        )
    return {device for array in arrays for device in array.devices()}


def _numbers(output: Any) -> jax.Array:
    """As values that can be subtracted. A step with dropout may return its next random key."""
    if isinstance(output, jax.Array) and jnp.issubdtype(output.dtype, jax.dtypes.prng_key):
        output = jax.random.key_data(output)
    return jnp.array(output, jnp.complex64 if jnp.iscomplexobj(output) else jnp.float32)


def jitted_loop(fn: Function, calls: int) -> Any:
    """A real loop, because XLA would merge unrolled copies of one computation into one."""

    def step(_: int, carried: tuple[Inputs, Any]) -> tuple[Inputs, Any]:
        # Behind the barrier the inputs look new, so the call cannot be hoisted out of the loop.
        inputs, _ = jax.lax.optimization_barrier(carried)
        return inputs, fn(*inputs)

    return jax.jit(lambda *inputs: jax.lax.fori_loop(1, calls, step, (inputs, fn(*inputs)))[1])


def _events(profile: Any, platform: str) -> Iterator[Any]:
    """The operations that the device ran. Every platform files these in its own place."""
    prefix = "XLA Ops" if platform == "tpu" else "Stream"
    for plane in profile.planes:
        for line in plane.lines:
            if platform == "cpu":
                yield from (event for event in line.events if "hlo_op" in dict(event.stats))
            elif plane.name.startswith("/device:") and line.name.startswith(prefix):
                yield from line.events


def operations(profile: Any, platform: str) -> list[Span]:
    events = _events(profile, platform)
    return sorted((event.start_ns, event.start_ns + event.duration_ns) for event in events)


def seconds_per_call(spans: list[Span], calls: int) -> list[float]:
    """Every call runs the same operations, so the spans split evenly."""
    each, left_over = divmod(len(spans), calls)
    if each == 0 or left_over:
        raise RuntimeError(
            f"The profiler saw {len(spans)} device operations in {calls} calls, so it cannot say "
            "which belong to which. Is the function compiled, and is nothing else on the device?"
        )
    return [_busy(spans[first : first + each]) / 1e9 for first in range(0, len(spans), each)]


def _busy(spans: list[Span]) -> float:
    """Time covered by at least one span: a loop's span contains those of its body."""
    total = reached = 0.0
    for start, end in spans:
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total
