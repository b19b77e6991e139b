"""What the benchmark measures. Every kernel's values are checked before it is timed."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax

from labs.double_buffering import hlo, tpu
from labs.double_buffering.choosing import kernel_for, why_interpreted
from labs.double_buffering.libtpu import advice_if_too_old
from labs.double_buffering.solutions import input_buffers, serial, slots
from labs.kit.measure import methods
from labs.kit.measure.backend import Function, MisleadingBenchmark
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.five_ways import in_turns, one_by_one
from labs.kit.measure.jax_backend import JaxBackend, jitted_loop
from labs.kit.measure.methods import MakeInputs
from labs.kit.measure.records import Series

MIB, ROW_BYTES = 2**20, 128 * 4
SMALL, LARGE = 16 * MIB, 1024 * MIB
SLOTS = (1, 2, 3, 4, 6)
USUAL_ROWS = {"gpu": 32, "tpu": 512}
TILE_ROWS = {"gpu": (4, 8, 16, 32, 64, 96), "tpu": (64, 128, 256, 512, 1024, 2048, 4096)}
BLOCKS_PER_SM = (1, 2, 3, 4, 6)  # six of the serial kernel's blocks fill an SM's shared memory
Contender = tuple[Function, dict[str, Any]]  # with the settings that go in its series


@jax.jit
def xla(x: jax.Array) -> jax.Array:
    return 2 * x + 1


def maker(nbytes: int) -> MakeInputs:
    keys, shape = map(jax.random.key, itertools.count()), (nbytes // ROW_BYTES, 128)
    return lambda: (jax.random.uniform(next(keys), shape, minval=-1),)


def require_right(contenders: dict[str, Function], make_inputs: MakeInputs) -> None:
    for name, fn in contenders.items():
        # Each has its own input, so that it cannot be handed memory that holds the answer already.
        (x,) = make_inputs()
        with advice_if_too_old():
            y = fn(x)
        # Doubling is exact, so there is one rounding, and one right answer.
        if y.shape != x.shape or not (y == x + x + 1).all():
            raise MisleadingBenchmark(f"{name} does not give 2x + 1 for f32{list(x.shape)}.")


def pipeline(device: Any, rows: int, count: int, blocks_per_sm: int = 1) -> Contender:
    """The chapter's kernel with `count` slots. With one, it is serial."""
    settings = {"tile_bytes": rows * ROW_BYTES, "slots": count}
    if device.platform == "tpu":
        fn = serial.scale_shift if count == 1 else partial(slots.scale_shift, slots=count)
        return jax.jit(partial(fn, rows=rows)), settings
    from labs.double_buffering import hopper

    plan = hopper.Plan(rows, count, blocks_per_sm * device.core_count)
    return partial(hopper.scale_shift, plan=plan), settings | {"blocks_per_sm": blocks_per_sm}


def race(
    experiment: str, contenders: dict[str, Contender], nbytes: int, rounds: int
) -> Iterator[Series]:
    contenders = {"XLA": (xla, {})} | contenders
    fns, make_inputs = {name: fn for name, (fn, _) in contenders.items()}, maker(nbytes)
    require_right(fns, make_inputs)
    for name, times in methods.alternating(fns, make_inputs, rounds, 5, "device").items():
        yield times.series(experiment, name, bytes=nbytes, **contenders[name][1])


def pipelines(quick: bool) -> Run:
    device = jax.devices()[0]
    run = Run(JaxBackend(device))
    if reason := why_interpreted(device):
        print(f"{reason} An interpreted kernel has no time, so no pipeline is timed.", flush=True)
        return run
    rows = USUAL_ROWS[device.platform]
    races: dict[str, dict[str, Contender]] = {
        "slots": {f"{count} slots": pipeline(device, rows, count) for count in SLOTS},
        "tiles": {
            f"{count} slots of {size} rows": pipeline(device, size, count)
            for count in (1, 2)
            for size in TILE_ROWS[device.platform][:: 3 if quick else 1]
        },
        "chosen": {"scale_shift": (kernel_for(device), {})},
    }
    if device.platform == "tpu":
        races["slots"]["input only"] = jax.jit(partial(input_buffers.scale_shift, rows=rows)), {}
    else:
        races["blocks"] = {f"{n} blocks": pipeline(device, rows, 1, n) for n in BLOCKS_PER_SM}
    for name in progress(list(races), "pipelines"):
        rounds = 2 if quick else 20 if name == "chosen" else 6
        run.series += race(name, races[name], LARGE // 4 if quick else LARGE, rounds)
    return run


def contenders_on(device: Any) -> dict[str, Function]:
    if reason := why_interpreted(device):
        print(f"{reason} An interpreted kernel has no time, so only XLA is timed.", flush=True)
        return {"XLA": xla}
    found: dict[str, Function] = {"XLA": xla, "Pallas": kernel_for(device)}
    if device.platform == "tpu":
        found["Pallas, y in HBM"] = partial(tpu.scale_shift, y_in_hbm=True)
    return found


def programs(contenders: dict[str, Function]) -> dict[str, Any]:
    """Each as one call compiles it, and as the loop difference does."""
    return {name: jax.jit(fn) for name, fn in contenders.items()} | {
        f"{name}, looped": jitted_loop(fn, methods.SHORT_LOOP) for name, fn in contenders.items()
    }


def five_ways(quick: bool) -> Run:
    device = jax.devices()[0]
    backend, contenders = JaxBackend(device), contenders_on(device)
    run, is_short = Run(backend, extras={"programs": []}), quick or device.platform == "cpu"
    sizes, repeats = ([SMALL], 6) if is_short else ([SMALL, LARGE], 100)
    for nbytes in sizes:
        require_right(contenders, maker(nbytes))
    run.series += in_turns(contenders, maker, sizes, repeats)
    run.series += one_by_one(contenders, maker, sizes, repeats)
    for nbytes in sizes:
        make_inputs = maker(nbytes)
        pool = [make_inputs() for _ in range(max(2 * backend.cache_bytes // nbytes, 2))]
        for name, program in programs(contenders).items():
            compiled = program.lower(*pool[0]).compile()
            findings = hlo.read(compiled.as_text(), pool[0][0].shape)
            seconds = backend.seconds_by_operation(compiled, pool, repeats // 5 + 1)
            about = {"name": name, "bytes": nbytes, "seconds": seconds}
            run.extras["programs"].append(about | {"findings": findings._asdict()})
    return run
