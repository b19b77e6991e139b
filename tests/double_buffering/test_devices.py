"""What the lab does with each kind of runtime. No test here has a real TPU."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
from jax.experimental.pallas import tpu as pltpu

from labs.double_buffering import LAB, dispatch
from labs.double_buffering.bench import experiments, on_device
from labs.double_buffering.solutions import both_buffers, resident_weights
from labs.kit import checking, machine, runtime
from labs.kit.child.outcome import Stop
from labs.kit.errors import UsageError
from labs.kit.machine import has_tpu
from labs.kit.storage import starting
from labs.kit.storage.workfolder import WorkFolder


@pytest.mark.parametrize(
    ("vendor", "device", "found"),
    [("0x1ae0", "0x0063", True), ("0x1ae0", "0x0042", False), ("0x10de", "0x0063", False)],
)
def test_a_tpu_is_told_from_a_network_card(tmp_path, vendor, device, found):
    (tmp_path / "slot").mkdir()
    (tmp_path / "slot/vendor").write_text(f"{vendor}\n")
    (tmp_path / "slot/device").write_text(f"{device}\n")
    assert has_tpu(tmp_path) == found


def checked(tmp_path):
    work = WorkFolder(tmp_path, LAB)
    starting.start(work, solved=True)
    return checking.check(work, LAB.exercise("one_copy"))


def test_a_gpu_runtime_is_told_why_it_interprets(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "has_gpu", lambda: True)
    assert "run in the interpreter" in " ".join(runtime.prepare(LAB))
    assert not checked(tmp_path).device


def test_a_tpu_that_jax_cannot_use_leaves_the_grade_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "has_tpu", lambda: True)
    result = checked(tmp_path)
    assert result.status == "passed"
    assert "did not run on this TPU" in result.device and "jax[tpu]" in result.device


@pytest.mark.parametrize(
    ("answer", "exercise", "shapes", "said"),
    [
        (both_buffers, "both_buffers", [(16, 128)], "right for f32[16, 128], and takes"),
        (resident_weights, "resident_weights", [(16, 128), (128, 128)], "right for"),
        (both_buffers, "both_buffers", [(20, 128)], "values are wrong"),
    ],
)
def test_the_run_on_a_tpu_checks_values_before_it_times(
    answer, exercise, shapes, said, monkeypatch
):
    """The interpreter stands in for the chip."""
    monkeypatch.setitem(on_device.CALLS, exercise, (shapes, (8,)))
    monkeypatch.setattr(
        on_device.methods, "device_clock", lambda *_: on_device.methods.Samples("", "", [1])
    )
    with pltpu.force_tpu_interpret_mode():
        assert said in on_device.summary(answer, exercise)


def test_an_exercise_with_no_sizes_for_a_tpu_says_so():
    assert "not run on a device" in on_device.summary(both_buffers, "new")


@pytest.mark.parametrize("kind", [jax.errors.JaxRuntimeError, ValueError])
def test_an_old_tpu_compiler_gets_advice_wherever_a_kernel_is_compiled(kind, monkeypatch):
    """The error is worded as users have reported it."""

    def refused(*arguments):
        raise kind(
            "INTERNAL: Failed to deserialize the Mosaic module: Unsupported version: "
            "expected <= 7 but got 8"
        )

    advice = r"libtpu, is too old.*pip install -U.*expected <= 7 but got 8"
    monkeypatch.setattr(dispatch, "kernel_for", lambda device: refused)
    with pytest.raises(Stop, match=advice):
        on_device.summary(SimpleNamespace(scale_shift=refused), "one_copy")
    with pytest.raises(UsageError, match=advice):
        experiments.require_right({"Pallas": refused}, experiments.input_maker(512))
    with pytest.raises(UsageError, match=advice):
        dispatch.scale_shift(np.ones(3, np.float32))


def test_a_kernel_that_does_not_fit_in_vmem_gets_advice():
    def refused(x):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Ran out of memory in space vmem.")

    with pytest.raises(UsageError, match="do not fit in VMEM"):
        on_device.compile_for_tpu(refused, np.ones(3))
