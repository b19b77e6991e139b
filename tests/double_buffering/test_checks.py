"""The checker listens to a private part of JAX, so these also run on other versions of it."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.experimental.pallas import tpu as pltpu

from labs.double_buffering import LAB
from labs.kit import checking
from tests.double_buffering.answers import ANSWERS, PLANTED

BOTH = LAB.exercise("both_buffers")


def check(name, answer):
    exercise = LAB.exercise(name)
    (chosen,) = (each for each in ANSWERS[name] if each.name == answer)
    source = chosen.source(LAB.solution(exercise))
    return chosen, source.splitlines(), checking.check_code(LAB, exercise, source)


@pytest.mark.parametrize("name", ["both_buffers", "block_specs", "resident_weights"])
def test_a_right_kernel_passes_and_all_its_copies_are_seen(name):
    exercise = LAB.exercise(name)
    result = checking.check_code(LAB, exercise, LAB.solution(exercise))
    assert result.status == "passed", result.message
    assert result.counts["copies"] == {"both_buffers": "12", "block_specs": "10"}.get(name, "11")
    assert result.picture().kind == ("Counted" if name == "block_specs" else "Modelled")


@pytest.mark.parametrize(
    ("name", "answer", "blamed"),
    [
        ("both_buffers", "no input wait", "2 * x_vmem"),
        ("both_buffers", "wait after use", "2 * x_vmem"),
        ("both_buffers", "input slot reused", "2 * x_vmem"),
        ("both_buffers", "output slot reused early", "2 * x_vmem"),
        ("both_buffers", "no final wait", "store(tile).start()"),
        ("both_buffers", "no guard", "store(tile - 2).wait()"),
        ("input_buffers", "a semaphore for each tile", "load(tile + 1).start()"),
        ("one_copy", "reads HBM", "2 * x_hbm"),
        ("block_specs", "off by one", "pallas_call"),
    ],
)
def test_a_bug_is_named_and_its_line_is_blamed(name, answer, blamed):
    chosen, lines, result = check(name, answer)
    assert chosen.diagnosis in result.message
    assert blamed in lines[result.lost.line - 1]


def jax_objects(source, mode, capfd):
    """By JAX's own race detector, which prints in some versions and raises in others."""
    namespace = {}
    x = np.random.default_rng(0).standard_normal((32, 128), np.float32)
    exec(source, namespace)
    params = pltpu.InterpretParams(detect_races=True, dma_execution_mode=mode)
    try:
        with pltpu.force_tpu_interpret_mode(params):
            y = np.asarray(namespace["scale_shift"](x, 8))
    except jax.errors.JaxRuntimeError:
        return True
    finally:
        jax._src.dispatch.runtime_tokens.clear()
        pltpu.reset_tpu_interpret_mode_state()
    return "RACE" in capfd.readouterr().out or not np.array_equal(y, 2 * x + 1)


@pytest.mark.parametrize(
    "answer", [ANSWERS["both_buffers"][0], *PLANTED], ids=lambda each: each.name
)
def test_jaxs_race_detector_agrees_in_one_of_its_two_modes(answer, capfd):
    source = answer.source(LAB.solution(BOTH))
    objects = any(jax_objects(source, mode, capfd) for mode in ("on_wait", "eager"))
    assert objects == (answer.diagnosis is not None)


def test_the_fork_server_opens_no_device():
    script = (
        "from labs.double_buffering import harness; harness.preload()\n"
        "from jax._src import xla_bridge; print(xla_bridge.backends_are_initialized())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "False\n"
