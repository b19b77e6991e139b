"""`scale_shift` on the device here, and each kernel as far as it can go without its own."""

import importlib
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.experimental.pallas import tpu as pltpu

from labs.double_buffering import dispatch, hopper, limits, scale_shift, tpu
from labs.double_buffering.bench import experiments, on_device
from labs.double_buffering.hopper import Plan
from labs.kit.exercise import Mistake
from labs.kit.measure.backend import MisleadingBenchmark

T4 = SimpleNamespace(platform="gpu", compute_capability="7.5", device_kind="Tesla T4")
H100 = SimpleNamespace(platform="gpu", compute_capability="9.0", core_count=132)


def random(*shape):
    return np.asarray(np.random.default_rng(0).standard_normal(shape), np.float32)


def lowered(function, platform, *shapes):
    arrays = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    return jax.jit(function).trace(*arrays).lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.parametrize(
    "shape",
    [(1, 128), (7, 128), (4096, 128), (8201, 128), (0, 128), (), (5,), (9, 200), (2, 3, 128)],
)
def test_any_shape_gives_exactly_2x_plus_1(shape):
    x = random(*shape)
    np.testing.assert_array_equal(scale_shift(x), 2 * x + 1, strict=True)


def test_it_works_under_jit():
    x = random(9, 128)
    np.testing.assert_array_equal(jax.jit(lambda x: scale_shift(-x))(x), 1 - 2 * x)


@pytest.mark.parametrize(
    ("x", "said"),
    [([1.0], "not list"), (np.ones((8, 128)), "not float64"), (np.ones(3, np.int32), "not int32")],
)
def test_bad_input_is_refused(x, said):
    with pytest.raises(TypeError, match=said):
        scale_shift(x)


def test_a_t4_uses_the_interpreter_and_says_why():
    with pytest.warns(UserWarning, match="copy engine.*Tesla T4.*interpreter"):
        kernel = dispatch.kernel_for(T4)
    np.testing.assert_array_equal(kernel(random(9, 128)), 2 * random(9, 128) + 1)


def test_a_tpu_and_a_hopper_get_their_own_kernels():
    assert dispatch.kernel_for(SimpleNamespace(platform="tpu")) is tpu.scale_shift
    assert dispatch.kernel_for(H100).func is hopper.scale_shift


def test_the_tpu_kernel_is_right_in_the_tpu_interpreter():
    x = random(2 * tpu.TILE_ROWS + 3, 128)
    with pltpu.force_tpu_interpret_mode():
        np.testing.assert_array_equal(tpu.scale_shift(x), 2 * x + 1)


@pytest.mark.parametrize("exercise", on_device.CALLS)
def test_each_solution_lowers_for_a_tpu(exercise):
    solution = importlib.import_module(f"labs.double_buffering.solutions.{exercise}")
    text = lowered(on_device.call_of(solution, exercise), "tpu", *on_device.CALLS[exercise][0])
    assert "tpu_custom_call" in text


@pytest.mark.parametrize("y_in_hbm", [False, True])
@pytest.mark.parametrize("rows", [1, 4099, 32768])
def test_the_tpu_kernel_lowers(rows, y_in_hbm):
    assert "tpu_custom_call" in lowered(
        partial(tpu.scale_shift, y_in_hbm=y_in_hbm), "tpu", (rows, 128)
    )


@pytest.mark.parametrize("rows", [1, 2**21 + 5])
@pytest.mark.parametrize(
    "plan", [hopper.CHOSEN, Plan(32, 1, 132), Plan(96, 2, 132), Plan(4, 6, 264)]
)
def test_the_hopper_kernel_lowers(plan, rows):
    assert "mosaic_gpu" in lowered(partial(hopper.scale_shift, plan=plan), "cuda", (rows, 128))


@pytest.mark.skipif(
    jax.__version_info__ < (0, 11, 2),
    reason="the GPU interpreter came with JAX 0.11, and in 0.11.1 fails an assertion of its own",
)
@pytest.mark.parametrize(
    ("rows", "plan"),
    [(3, hopper.CHOSEN), (40, Plan(8, 1, 2)), (69, Plan(8, 2, 2)), (69, Plan(8, 6, 2))],
)
def test_the_hopper_kernel_has_no_race_in_the_gpu_interpreter(rows, plan, capfd):
    x = random(rows, 128)
    with plgpu.force_gpu_interpret_mode(plgpu.InterpretGPUParams(detect_races=True)):
        np.testing.assert_array_equal(hopper.scale_shift(x, plan), 2 * x + 1)
    assert "RACE" not in capfd.readouterr().out


def test_the_benchmark_refuses_a_kernel_with_one_wrong_entry():
    kernels = {
        "XLA": experiments.xla,
        "faulty": lambda x: experiments.xla(x).at[-1, -1].add(1e-3),
    }
    with pytest.raises(MisleadingBenchmark, match="faulty does not give"):
        experiments.require_right(kernels, experiments.input_maker(2**16))


@pytest.mark.parametrize(
    "block", [(8, 128), (6, 128), (4, 64), (8, 64), (20, 128), (8, 200), (12, 200)]
)
def test_the_check_refuses_the_blocks_that_lowering_for_a_tpu_does(block):
    shape = (20, 200)
    spec = pl.BlockSpec(block, lambda step: (0, 0))
    out = jax.ShapeDtypeStruct(shape, np.float32)
    kernel = pl.pallas_call(tpu.kernel, out, in_specs=[spec], out_specs=spec, grid=(1,))
    event = {"kind": "block", "source": {"buffer": "x", "box": [[0, side] for side in block]}}
    trace = {"events": [event], "buffers": {"x": {"space": "hbm", "shape": shape}}}
    try:
        lowered(kernel, "tpu", shape)
    except ValueError as error:
        assert "divisible by 8 and 128" in str(error)
        with pytest.raises(Mistake, match="compiler refuses"):
            limits.require_within(trace)
    else:
        limits.require_within(trace)
